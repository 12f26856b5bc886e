//! Leases, and the acknowledgement rule that rests on them.

use linkstone_domain::{DomainAdded, Time};
use linkstone_event_store::{Enforcement, Eviction};
use linkstone_sql::sql;

use super::*;

on_every_back_end!(
    a_lease_never_gets_shorter_and_ends_by_itself,
    only_a_silent_node_can_be_evicted,
    a_change_is_enforced_once_every_node_has_applied_it,
    a_silent_node_is_not_waited_for,
    an_event_waits_until_no_node_is_too_old_for_it,
    a_position_from_before_a_rewind_confirms_nothing,
);

const HOUR: Duration = Duration::from_secs(3600);
const NODES: [Uuid; 2] = [Uuid::from_u128(1), Uuid::from_u128(2)];

async fn report(store: &EventStore, node: usize, applied: Mark, lasts: Duration) {
    let epoch = store.settings.epoch().await.unwrap();
    store.leases.record(NODES[node], &format!("node-{node}"), epoch, applied, lasts).await.unwrap();
}

async fn fall_silent(stores: &Stores, node: usize) {
    let backdate = sql("UPDATE leases SET renewed_at = renewed_at - 60000 WHERE id = $1").bind(NODES[node]);
    stores.db().await.execute(backdate).await.unwrap();
}

/// The marks of a creation and of its disable.
async fn a_disabled_link(store: &EventStore) -> [Mark; 2] {
    commit(&store.log, to("promo", 0, &[created("promo", Uuid::new_v4()), disabled()])).await;
    let events = all_events(&store.log).await;
    [events[0].mark(), events[1].mark()]
}

async fn pending_for(store: &EventStore, node: usize) -> Option<Time> {
    let leases = store.leases.live().await.unwrap();
    Some(leases.iter().find(|lease| lease.id == NODES[node]).unwrap().ends_at)
}

async fn at_a_glance(store: &EventStore, change: Mark) -> Option<Time> {
    store.enforcement(change.position, Duration::from_millis(50)).await.unwrap().pending_until()
}

async fn a_lease_never_gets_shorter_and_ends_by_itself(stores: &Stores) {
    let (store, applied) = (stores.open().await, Mark { position: 7, event_id: Uuid::new_v4() });
    report(&store, 0, Mark::START, HOUR).await;
    let taken = store.leases.live().await.unwrap().remove(0);
    assert!(taken.ends_at >= taken.renewed_at + HOUR);
    report(&store, 0, applied, Duration::ZERO).await;
    report(&store, 1, applied, Duration::ZERO).await;
    until(async || store.leases.live().await.unwrap().len() == 1).await;

    let live = store.leases.live().await.unwrap();
    assert_eq!((live.len(), live[0].applied, live[0].ends_at), (1, applied, taken.ends_at));
    store.leases.prune_ended().await.unwrap();
    assert_eq!(store.leases.clear().await.unwrap(), [NODES[0]]);
    assert_eq!(store.leases.live().await.unwrap(), []);
}

async fn only_a_silent_node_can_be_evicted(stores: &Stores) {
    let store = stores.open().await;
    report(&store, 0, Mark::START, HOUR).await;
    assert_eq!(store.leases.evict(NODES[0]).await.unwrap(), Eviction::StillRenewing);
    fall_silent(stores, 0).await;
    assert_eq!(store.leases.evict(NODES[0]).await.unwrap(), Eviction::Evicted);
    assert_eq!(store.leases.evict(NODES[0]).await.unwrap(), Eviction::Unknown);
}

async fn a_change_is_enforced_once_every_node_has_applied_it(stores: &Stores) {
    let store = stores.open().await;
    let [before, change] = a_disabled_link(&store).await;
    assert_eq!(at_a_glance(&store, change).await, None);

    report(&store, 0, before, HOUR).await;
    report(&store, 1, before, 2 * HOUR).await;
    assert_eq!(at_a_glance(&store, change).await, pending_for(&store, 1).await);
    report(&store, 1, change, 2 * HOUR).await;
    assert_eq!(at_a_glance(&store, change).await, pending_for(&store, 0).await);

    let late = async {
        // This look takes as long as several of the polls that the wait below makes.
        assert_eq!(at_a_glance(&store, change).await, pending_for(&store, 0).await);
        report(&store, 0, change, HOUR).await;
    };
    let (waited, ()) = tokio::join!(store.enforcement(change.position, PATIENCE), late);
    assert_eq!(waited.unwrap(), Enforcement::Enforced);
}

async fn a_silent_node_is_not_waited_for(stores: &Stores) {
    let store = stores.open().await;
    let [before, change] = a_disabled_link(&store).await;
    report(&store, 0, before, HOUR).await;
    fall_silent(stores, 0).await;
    let answer = in_time(store.enforcement(change.position, HOUR)).await.unwrap();
    assert_eq!(answer.pending_until(), pending_for(&store, 0).await);

    store.leases.release(NODES[0]).await.unwrap();
    assert_eq!(at_a_glance(&store, change).await, None);
}

async fn a_position_from_before_a_rewind_confirms_nothing(stores: &Stores) {
    let store = stores.open().await;
    let [_, change] = a_disabled_link(&store).await;
    report(&store, 0, Mark { event_id: Uuid::new_v4(), ..change }, HOUR).await;
    assert_eq!(at_a_glance(&store, change).await, pending_for(&store, 0).await);

    report(&store, 0, change, HOUR).await;
    let ended = store.settings.epoch().await.unwrap();
    store.settings.end_epoch(ended).await.unwrap();
    assert_eq!(at_a_glance(&store, change).await, pending_for(&store, 0).await);

    report(&store, 0, change, HOUR).await;
    // A second witness of the same rewind starts no third epoch.
    store.settings.end_epoch(ended).await.unwrap();
    assert_eq!(at_a_glance(&store, change).await, None);
}

async fn an_event_waits_until_no_node_is_too_old_for_it(stores: &Stores) {
    let store = stores.open().await;
    a_disabled_link(&store).await;
    report(&store, 0, Mark::START, HOUR).await;
    report(&store, 1, Mark::START, HOUR).await;
    let as_previous_release = sql("UPDATE leases SET understands = 3 WHERE id = $1").bind(NODES[1]);
    stores.db().await.execute(as_previous_release).await.unwrap();

    commit(&store.log, to("promo", 2, &[retitled("Every release reads this")])).await;
    let domain = DomainAdded { host: "go.example".parse().ok(), alias_case: Default::default() };
    let add_domain = async || store.log.add_domain(domain.clone(), now(), &alice()).await;
    let refusal = add_domain().await.unwrap_err().to_string();
    assert!(refusal.contains("node-1") && refusal.contains(&NODES[1].to_string()), "{refusal}");

    store.leases.release(NODES[1]).await.unwrap();
    add_domain().await.unwrap();
}
