//! What every back end promises of streams and of their order. Positions are compared and never counted, and the head
//! may lie beyond the last event of a link.

use futures_util::future::join_all;
use linkstone_domain::{DomainAdded, Host};
use linkstone_event_store::{Change, Error};

use super::*;

on_every_back_end!(
    an_empty_log_can_be_read,
    events_come_back_as_they_went_in,
    an_append_needs_the_version_that_it_was_decided_on,
    an_append_sent_twice_is_written_once,
    one_of_many_racing_appends_wins,
    a_batch_has_an_outcome_for_each_append,
    a_reader_skips_nothing_under_concurrent_writers,
    histories_are_complete_through_their_mark_and_stop_there,
    pages_of_any_size_give_the_same_events,
    changes_are_the_events_that_affect_redirects,
    recent_changes_say_how_far_back_they_are_complete,
    a_mark_that_the_log_does_not_hold_is_a_rewind,
    a_link_is_found_by_its_id,
    a_domain_is_added_once,
    appends_are_signalled,
);

async fn an_empty_log_can_be_read(stores: &Stores) {
    let log = stores.log().await;
    let head = log.head().await.unwrap();
    assert!(log.holds(&[Mark::START, head]).await.unwrap());
    assert_eq!(all_events(&log).await, []);
    assert_eq!(log.history(&key("promo")).await.unwrap().link().unwrap(), None);
    for read in [log.changes(Mark::START, 10).await.unwrap(), log.recent_changes(10).await.unwrap()] {
        assert_eq!((read.changes, read.after, read.reached_head), (vec![], 0, true));
        assert!(read.through >= head);
    }
}

async fn events_come_back_as_they_went_in(stores: &Stores) {
    let (log, at) = (stores.log().await, now());
    // Names that a back end might fold, split or reserve.
    let aliases = ["promo", "Promo", "promo-2", "a/b.c+d&e~f", "größe", "短い"];
    for (alias, actor) in aliases.into_iter().zip([alice(), Actor::system("import")].iter().cycle()) {
        let events = [created(alias, Uuid::new_v4()), retitled("'; -- \"🎉\" \\"), disabled()];
        let last = commit(&log, Append::new(&key(alias), 0, &events, at, actor)).await;

        let history = log.history(&key(alias)).await.unwrap().events;
        assert_eq!(history.iter().map(|recorded| recorded.event.clone()).collect::<Vec<_>>(), events);
        let stored: Vec<_> = history.into_iter().map(|recorded| recorded.stored).collect();
        for (event, version) in stored.iter().zip(1..) {
            assert_eq!((event.key(), event.version), (Some(key(alias)), version));
            assert_eq!((event.at, &event.actor, event.affects_redirects), (at, actor, version == 3));
        }
        assert_eq!(stored[2].position, last);
        assert!(all_events(&log).await.ends_with(&stored));
    }
}

async fn an_append_needs_the_version_that_it_was_decided_on(stores: &Stores) {
    let log = stores.log().await;
    assert_eq!(log.append(to("promo", 1, &[disabled()])).await.unwrap(), Appended::Conflict);
    commit(&log, create("promo")).await;
    commit(&log, to("promo", 1, &[retitled("a"), retitled("b")])).await;

    assert_eq!(log.append(create("promo")).await.unwrap(), Appended::Conflict);
    for wrong in [1, 2, 4] {
        assert_eq!(log.append(to("promo", wrong, &[disabled()])).await.unwrap(), Appended::Conflict);
    }
    commit(&log, to("promo", 3, &[disabled()])).await;
    assert_eq!(all_events(&log).await.len(), 4);
}

async fn an_append_sent_twice_is_written_once(stores: &Stores) {
    let log = stores.log().await;
    for append in [create("promo"), to("promo", 1, &[disabled()])] {
        let position = commit(&log, append.clone()).await;
        assert!([Appended::Conflict, Appended::At(position)].contains(&log.append(append).await.unwrap()));
    }
    assert_eq!(all_events(&log).await.len(), 2);
}

async fn one_of_many_racing_appends_wins(stores: &Stores) {
    assert_eq!(accepted(&race(stores, (0..50).map(|_| create("promo"))).await), 1);
    let changes = (0..50).map(|n| to("promo", 1, &[retitled(&n.to_string()), disabled()]));
    let outcomes = race(stores, changes).await;
    assert_eq!(accepted(&outcomes), 1);

    let winner = outcomes.iter().position(|outcome| *outcome != Appended::Conflict).unwrap();
    let link = stores.log().await.history(&key("promo")).await.unwrap().link().unwrap().unwrap();
    assert_eq!((link.version, link.title), (3, Title::parse(&winner.to_string()).unwrap()));
}

async fn a_batch_has_an_outcome_for_each_append(stores: &Stores) {
    let log = stores.log().await;
    commit(&log, create("taken")).await;
    let mut batch = vec![create("new"), create("taken"), create("new"), to("new", 1, &[disabled()])];
    batch.extend((0..600).map(|n| create(&format!("bulk{n}"))));

    let outcomes = log.append_all(batch).await.unwrap();
    assert_eq!(outcomes[1..3], [Appended::Conflict; 2]);
    assert_eq!((outcomes.len(), accepted(&outcomes)), (604, 602));
    let events = all_events(&log).await;
    for (n, alias, version) in [(0, "new", 1), (3, "new", 2), (4, "bulk0", 1), (603, "bulk599", 1)] {
        let event = events.iter().find(|event| Some(event.position) == outcomes[n].position()).unwrap();
        assert_eq!((event.key(), event.version), (Some(key(alias)), version));
    }
    assert_eq!(log.append_all(vec![]).await.unwrap(), []);
}

async fn a_reader_skips_nothing_under_concurrent_writers(stores: &Stores) {
    const WRITERS: usize = 12;
    const LINKS_EACH: usize = 10;
    let logs = [stores.log().await, stores.log().await, stores.log().await];
    let write = async |writer: usize| {
        for alias in (0..LINKS_EACH).map(|n| format!("w{writer}n{n}")) {
            commit(&logs[writer % 3], create(&alias)).await;
            commit(&logs[writer % 3], to(&alias, 1, &[disabled()])).await;
        }
    };
    let follow_changes = in_time(async {
        let (mut seen, mut mark) = (Vec::new(), Mark::START);
        while seen.len() < WRITERS * LINKS_EACH {
            let read = logs[1].changes(mark, 5).await.unwrap();
            seen.extend(read.changes.iter().map(|change| change.position));
            mark = read.through;
        }
        seen
    });
    let (_, followed, changes) = tokio::join!(
        join_all((0..WRITERS).map(write)),
        follow(&logs[0], WRITERS * LINKS_EACH * 2),
        follow_changes
    );

    assert!(followed.is_sorted_by(|a, b| a.position < b.position));
    assert_eq!(followed, all_events(&logs[0]).await);
    let disables = followed.iter().filter(|event| event.version == 2);
    assert_eq!(changes, disables.map(|event| event.position).collect::<Vec<_>>());
}

async fn histories_are_complete_through_their_mark_and_stop_there(stores: &Stores) {
    let (writer, reader) = (stores.log().await, stores.log().await);
    writer.append_all(vec![create("a"), create("b")]).await.unwrap();
    let write = async {
        for (version, alias) in (1..=20).flat_map(|version| [(version, "a"), (version, "b")]) {
            let position = commit(&writer, to(alias, version, &[retitled("x")])).await;
            assert!(reader.histories([]).await.unwrap().as_of.position >= position);
        }
    };
    let read = async {
        let mut snapshots = Vec::new();
        for _ in 0..40 {
            snapshots.push(reader.histories([&key("a"), &key("b"), &key("a")]).await.unwrap());
        }
        snapshots
    };
    for mut snapshot in tokio::join!(write, read).1 {
        assert!(reader.holds(&[snapshot.as_of]).await.unwrap());
        for key in [key("a"), key("b")] {
            let expected = reader.history(&key).await.unwrap().through(snapshot.as_of.position);
            assert_eq!(snapshot.take(&key).await.unwrap(), expected);
        }
    }
}

async fn pages_of_any_size_give_the_same_events(stores: &Stores) {
    let log = stores.log().await;
    for alias in ["a", "b", "c"] {
        commit(&log, to(alias, 0, &[created(alias, Uuid::new_v4()), retitled("x"), disabled()])).await;
    }
    let (head, events) = (log.head().await.unwrap(), all_events(&log).await);
    assert_eq!(events.len(), 9);
    for limit in [1, 2, 4, 9, 10] {
        let mut mark = Mark::START;
        for expected in events.chunks(limit).chain([&[][..]]) {
            let page = log.read(mark, limit).await.unwrap();
            assert_eq!(page.events, expected);
            mark = page.through;
        }
        assert!(mark >= head);
    }
}

/// Three disables among events that no redirect node needs.
async fn three_changes(log: &LinkLog) -> Vec<Change> {
    let mut changes = Vec::new();
    for alias in ["a", "b", "c"] {
        commit(log, create(alias)).await;
        let position = commit(log, to(alias, 1, &[disabled()])).await;
        changes.push(Change { key: Some(key(alias)), position });
        commit(log, to(alias, 2, &[retitled("x"), retitled("y")])).await;
    }
    changes
}

async fn changes_are_the_events_that_affect_redirects(stores: &Stores) {
    let log = stores.log().await;
    let changes = three_changes(&log).await;
    let head = log.head().await.unwrap();

    let first = log.changes(Mark::START, 2).await.unwrap();
    assert_eq!((&first.changes[..], first.after, first.reached_head), (&changes[..2], 0, false));
    let second = log.changes(first.through, 2).await.unwrap();
    assert_eq!((&second.changes[..], second.after), (&changes[2..], first.through.position));
    assert!(second.reached_head && second.through >= head);

    let idle = log.changes(second.through, 2).await.unwrap();
    assert!(idle.changes.is_empty() && idle.reached_head && idle.through >= second.through);
    let position = commit(&log, create("d")).await;
    let past_a_creation = log.changes(idle.through, 2).await.unwrap();
    assert!(past_a_creation.changes.is_empty() && past_a_creation.through.position >= position);
    assert!(log.holds(&[first.through, second.through, past_a_creation.through]).await.unwrap());
}

async fn recent_changes_say_how_far_back_they_are_complete(stores: &Stores) {
    let log = stores.log().await;
    let changes = three_changes(&log).await;
    let head = log.head().await.unwrap();
    for (limit, left_out) in [(10, 0), (3, 0), (2, 1), (1, 2)] {
        let recent = log.recent_changes(limit).await.unwrap();
        assert_eq!(recent.changes, changes[left_out..]);
        assert_eq!(recent.after, changes[..left_out].last().map_or(0, |change| change.position));
        assert!(recent.reached_head && recent.through >= head);
        assert_eq!(log.changes(recent.through, 10).await.unwrap().changes, []);
    }
}

async fn a_mark_that_the_log_does_not_hold_is_a_rewind(stores: &Stores) {
    let log = stores.log().await;
    three_changes(&log).await;
    let held: Vec<_> = all_events(&log).await.iter().map(StoredEvent::mark).collect();
    assert!(log.holds(&held).await.unwrap());

    let another_event_there = Mark { event_id: Uuid::new_v4(), ..held[1] };
    let the_event_elsewhere = Mark { position: held[1].position + 1, ..held[1] };
    let beyond_the_end = Mark { position: 1 << 50, ..held[1] };
    for lost in [another_event_there, the_event_elsewhere, beyond_the_end] {
        assert!(!log.holds(&[held[0], lost]).await.unwrap());
        assert!(matches!(log.read(lost, 10).await, Err(Error::Rewound(at)) if at == lost.position));
        assert!(matches!(log.changes(lost, 10).await, Err(Error::Rewound(at)) if at == lost.position));
    }
}

async fn a_link_is_found_by_its_id(stores: &Stores) {
    let log = stores.log().await;
    let found = async |id| log.history_by_id(id).await.unwrap().map(|(key, found)| (key, found.events.len()));
    let (winner, loser) = (Uuid::new_v4(), Uuid::new_v4());
    commit(&log, to("promo", 0, &[created("promo", winner), disabled()])).await;
    assert_eq!(log.append(to("promo", 0, &[created("promo", loser)])).await.unwrap(), Appended::Conflict);
    assert_eq!(found(winner).await, Some((key("promo"), 2)));
    assert_eq!(found(loser).await, None);

    // A create whose generated alias was taken may try again with the same id.
    commit(&log, to("other", 0, &[created("other", loser)])).await;
    assert_eq!(found(loser).await, Some((key("other"), 1)));
}

async fn a_domain_is_added_once(stores: &Stores) {
    let logs = [stores.log().await, stores.log().await];
    let hosts: [Option<Host>; 3] = [None, "go.example".parse().ok(), "to.example".parse().ok()];
    let add = async |n: usize| {
        let (host, alias_case) =
            (hosts[n % 3].clone(), [AliasCase::Sensitive, AliasCase::Insensitive][n % 2]);
        let added = logs[n % 2].add_domain(DomainAdded { host, alias_case }, now(), &alice()).await;
        added.unwrap().0.alias_case(hosts[n % 3].as_ref()).unwrap()
    };
    let told = join_all((0..6).map(add)).await;

    let domains = logs[0].domains().await.unwrap();
    for (told, host) in told.into_iter().zip(hosts.iter().cycle()) {
        assert_eq!(domains.alias_case(host.as_ref()), Some(told));
    }
    let changes = logs[0].changes(Mark::START, 10).await.unwrap().changes;
    assert_eq!(changes.into_iter().map(|change| change.key).collect::<Vec<_>>(), [None, None, None]);
}

async fn appends_are_signalled(stores: &Stores) {
    let log = stores.log().await;
    let (commits, hints) = (log.local_commits(), log.change_hints());
    let position = commit(&log, create("promo")).await;
    log.append(create("promo")).await.unwrap();
    let signalled = *commits.borrow();
    assert_eq!((signalled.count, signalled.last), (1, position));
    assert!(!hints.has_changed().unwrap());

    commit(&log, to("promo", 1, &[disabled()])).await;
    assert!(hints.has_changed().unwrap());
}
