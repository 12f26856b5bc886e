//! Copying one log into another.

use std::io::{self, Write};

use linkstone_domain::PasswordHash;
use linkstone_operations::{Restore, Sources, backup, check_archive};

use super::*;

on_every_back_end!(
    a_restore_keeps_events_and_their_order_and_can_be_repeated,
    a_backup_that_an_erasure_overlaps_holds_the_erasure,
    an_erasure_that_is_restored_unscrubbed_is_finished,
    only_the_last_page_is_short_after_an_erasure,
);

async fn a_restore_keeps_events_and_their_order_and_can_be_repeated(stores: &Stores) {
    let source = Stores::sqlite();
    let source = source.log().await;
    let ids = [(); 150].map(|()| Uuid::new_v4());
    for (n, id) in ids.into_iter().enumerate() {
        let alias = format!("link-{n}");
        commit(&source, to(&alias, 0, &[created(&alias, id)])).await;
        commit(&source, to("link-0", n as u64 + 1, &[retitled(&alias)])).await;
    }
    let events = all_events(&source).await;

    let log = stores.log().await;
    log.restore(&events[..7]).await.unwrap();
    log.restore(&events).await.unwrap();
    let restored = all_events(&log).await;
    let unplaced = |events: &[StoredEvent]| {
        Vec::from_iter(events.iter().map(|event| StoredEvent { position: 0, ..event.clone() }))
    };
    assert_eq!(unplaced(&restored), unplaced(&events));
    assert_eq!(log.history_by_id(ids[19]).await.unwrap().unwrap().0, key("link-19"));
    let early = log.created_through(ids.to_vec(), restored[2].position).await.unwrap();
    assert_eq!(early, ids[..2].iter().copied().collect());
    let streams = Vec::from_iter([0, 2, 4].map(|n| restored[n].stream.clone()));
    let begun = log.streams_begun_through(streams.clone(), restored[2].position).await.unwrap();
    assert_eq!(begun, streams[..2].iter().cloned().collect());

    let after_a_gap = StoredEvent { id: Uuid::new_v4(), version: 99, ..events[1].clone() };
    assert!(log.restore(&[after_a_gap]).await.unwrap_err().to_string().contains("does not follow"));
    log.restore(&[StoredEvent { id: Uuid::new_v4(), ..events[0].clone() }]).await.unwrap_err();
    assert_eq!(all_events(&log).await.len(), events.len());
}

async fn sources(stores: &Stores) -> Sources {
    let (clicks, analytics) = (stores.db_of(Schema::Clicks).await, stores.db_of(Schema::Analytics).await);
    Sources { log: stores.log().await, primary: stores.db().await, clicks, analytics }
}

/// A file whose first write waits for something else to happen.
struct Interrupted<'a, F>(&'a mut Vec<u8>, Option<F>);

impl<F: Future<Output = ()>> Write for Interrupted<'_, F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(interruption) = self.1.take() {
            tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(interruption));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

async fn a_backup_that_an_erasure_overlaps_holds_the_erasure(stores: &Stores) {
    let source = sources(stores).await;
    let password = Event::PasswordChanged { password: Some(PasswordHash::from_stored("hash".into())) };
    commit(&source.log, to("private", 0, &[created("private", Uuid::new_v4()), password])).await;
    let erase = async {
        commit(&source.log, to("private", 2, &[Event::Erased])).await;
        assert_eq!(source.log.scrub_erased(1).await.unwrap().len(), 1);
    };
    let mut archive = Vec::new();
    backup(&source, Interrupted(&mut archive, Some(erase))).await.unwrap();

    let empty = Stores::sqlite();
    let target = sources(&empty).await;
    let checked = check_archive(&archive[..]).unwrap();
    let mut restore = Restore::begin(&target, &checked.checksum).await.unwrap();
    restore.archive(&archive[..], &checked).await.unwrap();
    restore.finish(async {}).await.unwrap();
    assert!(target.log.history(&key("private")).await.unwrap().link().unwrap().unwrap().is_erased());
}

/// Ten titles, an erasure that is not scrubbed yet, and in between ten other links.
async fn fill_around_an_erasure(log: &LinkLog) {
    commit(log, to("private", 0, &[created("private", Uuid::new_v4())])).await;
    for n in 1..=10 {
        let other = format!("other-{n}");
        commit(log, to("private", n, &[retitled(&format!("secret {n}"))])).await;
        commit(log, to(&other, 0, &[created(&other, Uuid::new_v4())])).await;
    }
    commit(log, to("private", 11, &[Event::Erased])).await;
}

async fn an_erasure_that_is_restored_unscrubbed_is_finished(stores: &Stores) {
    let source = Stores::sqlite();
    let (source, log) = (source.log().await, stores.log().await);
    fill_around_an_erasure(&source).await;

    log.restore(&all_events(&source).await).await.unwrap();
    log.finish_erasures(&log.scrub_erased(10).await.unwrap()).await.unwrap();

    let events = all_events(&log).await;
    assert_eq!(events.len(), 22);
    assert!(events.iter().all(|event| !event.data.contains("secret")));
}

async fn only_the_last_page_is_short_after_an_erasure(stores: &Stores) {
    let log = stores.log().await;
    fill_around_an_erasure(&log).await;
    log.scrub_erased(10).await.unwrap();

    let (mut page, mut read) = (log.read(Mark::START, 4).await.unwrap(), 0);
    while page.events.len() >= 4 {
        read += page.events.len();
        page = log.read(page.through, 4).await.unwrap();
    }
    assert_eq!(read + page.events.len(), 22);
}
