//! Copying one log into another.

use super::*;

on_every_back_end!(a_restore_keeps_events_and_their_order_and_can_be_repeated);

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
