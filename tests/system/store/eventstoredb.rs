//! The EventStoreDB back end under the faults that only the test server can give.

use linkstone_event_store::{Claim, Error};
use linkstone_tests::{EventStoreServer, Fault, Proxy};

use super::{claims::*, *};

/// A store of its own on a server.
async fn open_at(url: &str) -> (Stores, LinkLog) {
    let stores = Stores::sqlite();
    let log = stores.open_with(Some(url)).await.unwrap().log;
    (stores, log)
}

/// Stops a create between its claim and its append.
async fn crash_during(server: &EventStoreServer, log: &LinkLog, claim: &Claim) {
    server.swallow_appends(true);
    tokio::select! {
        outcome = log.append(create_as_claimed(claim)) => panic!("{outcome:?}"),
        () = until(async || server.appends_swallowed() > 0) => server.swallow_appends(false),
    }
}

#[tokio::test]
async fn a_claim_left_by_a_crash_is_finished_by_one_retry() {
    let (server, claim) = (EventStoreServer::start(), claim_on("generated"));
    let (_stores, log) = open_at(&server.url()).await;
    crash_during(&server, &log, &claim).await;
    assert_eq!(recorded(&log, &claim).await.as_ref(), Some(&claim));
    assert!(log.history_by_id(claim.link_id).await.unwrap().is_none());
    assert_eq!(log.append(create_as_claimed(&claim_on("another"))).await.unwrap(), Appended::KeyTaken);

    let retries = (0..20).map(|_| log.append(create_as_claimed(&claim)));
    assert_eq!(accepted(&futures_util::future::try_join_all(retries).await.unwrap()), 1);
    assert!(log.history_by_id(claim.link_id).await.unwrap().is_some());
    assert_eq!(all_events(&log).await.len(), 1);
}

#[tokio::test]
async fn a_claim_whose_alias_went_to_another_link_is_released() {
    let (server, claim) = (EventStoreServer::start(), claim_on("generated"));
    let (_stores, log) = open_at(&server.url()).await;
    crash_during(&server, &log, &claim).await;
    commit(&log, create("generated")).await;
    assert!(log.history_by_id(claim.link_id).await.unwrap().is_none());
    assert_eq!(log.append(create_as_claimed(&claim)).await.unwrap(), Appended::Conflict);

    // One retry moves on to another alias, and a slower one that read the old claim cannot undo that.
    let moved = Claim { alias: alias("regenerated"), ..claim.clone() };
    commit(&log, create_as_claimed(&moved)).await;
    assert_eq!(log.append(create_as_claimed(&claim)).await.unwrap(), Appended::KeyTaken);
    assert_eq!(log.history_by_id(claim.link_id).await.unwrap().unwrap().0, key("regenerated"));
}

#[tokio::test]
async fn an_append_whose_answer_is_lost_succeeds_once() {
    let server = EventStoreServer::start();
    let proxy = Proxy::to(server.address());
    let (_stores, log) = open_at(&EventStoreServer::url_at(proxy.address())).await;
    proxy.lose_reply_to(b"example.com");
    let position = commit(&log, create("promo")).await;
    assert_eq!(all_events(&log).await.iter().map(|event| event.position).collect::<Vec<_>>(), [position]);
}

#[tokio::test]
async fn a_subscription_that_ends_or_breaks_resumes_without_a_gap() {
    let server = EventStoreServer::start();
    let proxy = Proxy::to(server.address());
    let (stores, listener) = open_at(&EventStoreServer::url_at(proxy.address())).await;
    let writer = stores.open_with(Some(&server.url())).await.unwrap().log;
    commit(&writer, create("promo")).await;
    let (mut hints, mut mark, mut version) = (listener.change_hints(), Mark::START, 0);

    // The listener reads only when it is given a hint.
    let mut hears_of_a_change = async |meanwhile: &dyn Fn()| {
        hints.mark_unchanged();
        version += 1;
        let position = commit(&writer, to("promo", version, &[disabled()])).await;
        meanwhile();
        while mark.position < position {
            hints.changed().await.unwrap();
            if let Ok(read) = listener.changes(mark, 10).await {
                assert!(read.changes.iter().all(|change| change.position == position));
                mark = read.through;
            }
        }
    };
    let subscriptions = async |count| until(async || server.subscriptions() == count).await;
    let scenario = in_time(async {
        subscriptions(1).await;
        hears_of_a_change(&|| ()).await;

        server.end_subscriptions(true);
        subscriptions(0).await;
        hears_of_a_change(&|| server.end_subscriptions(false)).await;

        subscriptions(1).await;
        proxy.inject(Fault::Cut);
        subscriptions(0).await;
        hears_of_a_change(&|| proxy.heal()).await;

        subscriptions(1).await;
        hears_of_a_change(&|| ()).await;
    });
    tokio::select! {
        () = scenario => {}
        never = listener.relay_hints() => match never {},
    }
}

#[tokio::test]
async fn marks_outlive_the_events_of_others_and_reads_stay_short() {
    let server = EventStoreServer::start();
    server.write_foreign("orders-1", 2000);
    let (_stores, log) = open_at(&server.url()).await;
    commit(&log, create("promo")).await;
    assert_eq!(all_events(&log).await.len(), 1);
    assert!(server.events_read() < 100, "what came before the namespace is not read");

    server.write_foreign("linkstone2-link-/promo", 2000);
    let position = commit(&log, to("promo", 1, &[disabled()])).await;
    server.write_foreign("$stats", 2000);
    let head = log.head().await.unwrap();
    assert_eq!((log.head().await.unwrap(), server.events_in("linkstone-bookmarks")), (head, 1));
    let read = log.changes(Mark::START, 10).await.unwrap();
    assert_eq!((read.changes.len(), read.changes[0].position, read.through), (1, position, head));

    server.scavenge_all_but("linkstone-");
    assert!(log.holds(&[head]).await.unwrap());
    assert_eq!(log.read(Mark::START, 10).await.unwrap().through, head);
}

#[tokio::test]
async fn recent_changes_stop_short_of_a_long_log_and_say_so() {
    let server = EventStoreServer::start();
    let (_stores, log) = open_at(&server.url()).await;
    commit(&log, create("promo")).await;
    let old = commit(&log, to("promo", 1, &[disabled()])).await;
    server.write_foreign("orders-1", 30_000);
    let new = commit(&log, to("promo", 2, &[disabled()])).await;

    let recent = log.recent_changes(100).await.unwrap();
    assert_eq!(recent.changes.iter().map(|change| change.position).collect::<Vec<_>>(), [new]);
    assert!((old..new).contains(&recent.after) && server.events_read() < 20_000);
}

#[tokio::test]
async fn a_restored_server_is_seen_to_be_rewound() {
    let server = EventStoreServer::start();
    let (_stores, log) = open_at(&server.url()).await;
    let first = commit(&log, create("a")).await;
    commit(&log, create("b")).await;
    let lost = log.head().await.unwrap();
    server.lose_from(first);
    for alias in ["a-longer-one", "another"] {
        assert!(matches!(log.changes(lost, 10).await, Err(Error::Rewound(_))));
        commit(&log, create(alias)).await;
    }
    assert!(!log.holds(&[lost]).await.unwrap());
}

#[tokio::test]
async fn an_event_that_linkstone_did_not_write_spoils_its_link_only() {
    let server = EventStoreServer::start();
    let (_stores, log) = open_at(&server.url()).await;
    log.append_all(vec![create("good"), create("spoilt")]).await.unwrap();
    server.write_foreign("linkstone-link-/spoilt", 1);

    let mut histories = log.histories([&key("good"), &key("spoilt")]).await.unwrap();
    assert!(matches!(histories.take(&key("spoilt")).await, Err(Error::BadEvent { .. })));
    assert_eq!(histories.take(&key("good")).await.unwrap().events.len(), 1);
    assert_eq!(log.changes(Mark::START, 10).await.unwrap().changes[0].key, Some(key("spoilt")));
}

#[tokio::test]
async fn requests_go_to_the_leader_with_the_password() {
    let (leader, follower) = (EventStoreServer::start(), EventStoreServer::start());
    follower.follow(&leader);
    leader.require_authorization("Basic b3BzOnBAc3M=");
    let url = |password| follower.url().replace("://", &format!("://ops:{password}@"));

    let refused = Stores::sqlite().open_with(Some(&url("wrong"))).await.err().unwrap().to_string();
    assert!(refused.contains("denies access") && !refused.contains("wrong"), "{refused}");
    let (_stores, log) = open_at(&url("p%40ss")).await;
    commit(&log, create("promo")).await;
    assert_eq!((all_events(&log).await.len(), leader.events_in("linkstone-link-/promo")), (1, 1));
}

#[tokio::test]
async fn a_cluster_is_discovered_with_the_password() {
    let [leader, first, second] = [(); 3].map(|()| EventStoreServer::start());
    [&first, &second].into_iter().for_each(|node| node.follow(&leader));
    [&leader, &first, &second].into_iter().for_each(|node| node.require_authorization("Basic b3BzOnBAc3M="));
    let seeds = format!("{},{}", first.address(), second.address());

    let wrong = format!("esdb://ops:wrong@{seeds}?tls=false");
    let refused = Stores::sqlite().open_with(Some(&wrong)).await.err().unwrap().to_string();
    assert!(refused.contains("gossip") && !refused.contains("wrong"), "{refused}");
    for (namespace, start) in [
        ("seeds", format!("esdb://ops:p%40ss@{seeds}")),
        ("dns", format!("esdb+discover://ops:p%40ss@{}", first.address())),
    ] {
        let (_stores, log) = open_at(&format!("{start}?tls=false&namespace={namespace}")).await;
        commit(&log, create("promo")).await;
        assert_eq!(leader.events_in(&format!("{namespace}-link-/promo")), 1);
    }
}

#[tokio::test]
async fn a_position_inside_a_record_is_a_rewind_and_no_outage() {
    let server = EventStoreServer::start();
    let (_stores, log) = open_at(&server.url()).await;
    commit(&log, create("promo")).await;
    let head = log.head().await.unwrap();
    let inside = Mark { position: head.position + 1, ..head };
    assert!(matches!(log.changes(inside, 10).await, Err(Error::Rewound(_))));
    assert!(!log.holds(&[inside]).await.unwrap() && log.holds(&[head]).await.unwrap());
}

#[tokio::test]
async fn a_store_opens_with_its_own_streams_only() {
    let (server, id) = (EventStoreServer::start(), Uuid::new_v4());
    let (url, elsewhere) = (server.url(), format!("{}&namespace=other", server.url()));
    let (first, log) = open_at(&url).await;
    commit(&log, to("promo", 0, &[created("promo", id)])).await;
    assert!(matches!(first.open_with(None).await, Err(OpenError::StreamsInEventStoreDb)));
    assert!(matches!(first.open_with(Some(&elsewhere)).await, Err(OpenError::StreamsMissing)));

    // A refusal commits a new store to nothing.
    let second = Stores::sqlite();
    assert!(matches!(second.open_with(Some(&url)).await, Err(OpenError::StreamsTaken)));
    second.open_with(None).await.unwrap();
    assert!(matches!(second.open_with(Some(&elsewhere)).await, Err(OpenError::StreamsInSql)));
    assert_eq!(all_events(&open_at(&elsewhere).await.1).await, []);

    let (heir, log) = open_at(&format!("{url}&takeOver=true")).await;
    assert!(log.history_by_id(id).await.unwrap().is_some());
    heir.open_with(Some(&url)).await.unwrap();
    assert!(matches!(first.open_with(Some(&url)).await, Err(OpenError::StreamsTaken)));
}
