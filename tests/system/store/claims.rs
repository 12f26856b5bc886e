//! What every back end promises of idempotency keys.

use linkstone_event_store::Claim;

use super::*;

on_every_back_end!(
    a_key_is_recorded_with_its_link_and_is_its_owners_alone,
    a_refused_create_does_not_use_up_its_key,
    racing_creates_under_one_key_give_one_link,
    racing_retries_of_one_claim_give_one_link,
    a_batch_hands_out_a_key_once,
    one_clash_among_many_creations_stops_only_itself,
    keys_are_kept_for_a_day,
);

/// What a request under the key `order-1` is given before it appends.
pub(super) fn claim_on(text: &str) -> Claim {
    Claim {
        owner: alice().owner,
        key: "order-1".into(),
        fingerprint: vec![0, 1, 255],
        link_id: Uuid::new_v4(),
        alias: alias(text),
        created_at: now(),
    }
}

pub(super) fn create_as_claimed(claim: &Claim) -> Append {
    let alias = claim.alias.as_str();
    let events = [created(alias, claim.link_id)];
    Append::of_claimed_link(&key(alias), &events, now(), &alice()).with_claim(Some(claim.clone()))
}

pub(super) async fn recorded(log: &LinkLog, claim: &Claim) -> Option<Claim> {
    log.claim(&claim.owner, &claim.key).await.unwrap()
}

async fn a_key_is_recorded_with_its_link_and_is_its_owners_alone(stores: &Stores) {
    let (log, first) = (stores.log().await, claim_on("first"));
    assert_eq!(recorded(&log, &first).await, None);
    commit(&log, create_as_claimed(&first)).await;

    for again in [claim_on("second"), claim_on("first"), first.clone()] {
        assert_eq!(log.append(create_as_claimed(&again)).await.unwrap(), Appended::KeyTaken);
    }
    assert_eq!(recorded(&log, &first).await.as_ref(), Some(&first));
    assert!(log.history_by_id(first.link_id).await.unwrap().is_some());
    commit(&log, create_as_claimed(&Claim { owner: "bob".into(), ..claim_on("second") })).await;
}

async fn a_refused_create_does_not_use_up_its_key(stores: &Stores) {
    let (log, refused) = (stores.log().await, claim_on("taken"));
    commit(&log, create("taken")).await;
    assert_eq!(log.append(create_as_claimed(&refused)).await.unwrap(), Appended::Conflict);
    assert_eq!(recorded(&log, &refused).await, None);

    let next = Claim { alias: alias("free"), ..refused };
    commit(&log, create_as_claimed(&next)).await;
    assert_eq!(recorded(&log, &next).await, Some(next));
}

async fn racing_creates_under_one_key_give_one_link(stores: &Stores) {
    let claims: Vec<_> = (0..50).map(|n| claim_on(&format!("generated{n}"))).collect();
    one_link_comes_of(stores, &claims).await;
}

async fn racing_retries_of_one_claim_give_one_link(stores: &Stores) {
    one_link_comes_of(stores, &vec![claim_on("promo"); 50]).await;
}

/// Exactly one append is told that it made the link, which is what makes one answer a 201 and the others 200.
async fn one_link_comes_of(stores: &Stores, claims: &[Claim]) {
    let outcomes = race(stores, claims.iter().map(create_as_claimed)).await;
    assert_eq!(accepted(&outcomes), 1);
    assert!(!outcomes.contains(&Appended::Conflict));

    let log = stores.log().await;
    let winner = &claims[outcomes.iter().position(|outcome| *outcome != Appended::KeyTaken).unwrap()];
    assert_eq!(recorded(&log, winner).await.as_ref(), Some(winner));
    assert!(log.history_by_id(winner.link_id).await.unwrap().is_some());
    assert_eq!(all_events(&log).await.len(), 1);
}

async fn a_batch_hands_out_a_key_once(stores: &Stores) {
    let log = stores.log().await;
    commit(&log, create("taken")).await;
    let claims = ["taken", "first", "second"].map(claim_on);
    let outcomes = log.append_all(claims.iter().map(create_as_claimed).collect()).await.unwrap();
    assert!(
        matches!(outcomes[..], [Appended::Conflict, Appended::At(_), Appended::KeyTaken]),
        "{outcomes:?}"
    );
    assert_eq!(recorded(&log, &claims[1]).await.as_ref(), Some(&claims[1]));
}

async fn one_clash_among_many_creations_stops_only_itself(stores: &Stores) {
    let first = claim_on("first");
    commit(&stores.log().await, create_as_claimed(&first)).await;
    let under_new_key =
        |alias: &str| create_as_claimed(&Claim { key: Uuid::new_v4().to_string(), ..claim_on(alias) });
    let clashes = [
        (under_new_key("first"), Appended::Conflict),
        (create_as_claimed(&claim_on("second")), Appended::KeyTaken),
    ];

    for (round, (clash, refusal)) in clashes.into_iter().enumerate() {
        for size in [10, 300] {
            let mut batch =
                Vec::from_iter((0..size).map(|n| under_new_key(&format!("new-{round}-{size}-{n}"))));
            batch.insert(5, clash.clone());
            // A new process each time: one that has just met a clash expects the next.
            let outcomes = stores.log().await.append_all(batch).await.unwrap();
            assert_eq!((outcomes[5], accepted(&outcomes)), (refusal, size));
        }
    }
    let log = stores.log().await;
    assert_eq!((all_events(&log).await.len(), recorded(&log, &first).await), (621, Some(first)));
}

async fn keys_are_kept_for_a_day(stores: &Stores) {
    const DAY: Duration = Duration::from_secs(24 * 3600);
    let (log, claim) = (stores.log().await, claim_on("promo"));
    commit(&log, create_as_claimed(&claim)).await;

    log.prune_claims(claim.created_at + DAY).await.unwrap();
    assert!(recorded(&log, &claim).await.is_some());
    log.prune_claims(claim.created_at + DAY + Duration::from_millis(1)).await.unwrap();
    assert_eq!(recorded(&log, &claim).await, None);
    assert!(log.history_by_id(claim.link_id).await.unwrap().is_some());
    commit(&log, create_as_claimed(&claim_on("next"))).await;
}
