//! What the SQL back ends promise beyond the conformance suite.

use futures_util::future::join_all;
use linkstone_sql::sql;

use super::*;

#[tokio::test]
async fn sqlite_refuses_to_change_events() {
    refuses(&Stores::sqlite(), &["UPDATE events SET data = '{}'", "DELETE FROM events"]).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_refuses_to_change_events() {
    refuses(
        &Stores::plain_postgres(),
        &["UPDATE events SET data = '{}'", "DELETE FROM events", "TRUNCATE events"],
    )
    .await;
}

async fn refuses(stores: &Stores, statements: &[&'static str]) {
    let (log, db) = (stores.log().await, stores.db().await);
    commit(&log, create("promo")).await;
    let before = all_events(&log).await;
    for statement in statements {
        let error = db.execute(sql(*statement)).await.unwrap_err().to_string();
        assert!(error.contains("append-only"), "{statement}: {error}");
    }
    assert_eq!(all_events(&log).await, before);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn slow_writers_and_rollbacks_make_no_reader_skip() {
    const LINKS_EACH: usize = 15;
    let stores = Stores::plain_postgres();
    let reader = stores.log().await;
    // At the commit, when the positions have long been given out.
    stores.postgres.as_ref().unwrap().sql(
        "CREATE FUNCTION hinder() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             IF NEW.stream LIKE '%/slow%' THEN PERFORM pg_sleep(0.04); END IF;
             IF NEW.stream LIKE '%/doomed%' THEN PERFORM pg_sleep(0.01); RAISE 'doomed'; END IF;
             RETURN NULL;
         END $$;
         CREATE CONSTRAINT TRIGGER hinder AFTER INSERT ON events INITIALLY DEFERRED
         FOR EACH ROW EXECUTE FUNCTION hinder()",
    );
    let write = async |name: &str| {
        let log = stores.log().await;
        for n in 0..LINKS_EACH {
            let outcome = log.append(create(&format!("{name}{n}"))).await;
            assert_eq!(outcome.is_err(), name == "doomed", "{outcome:?}");
        }
    };
    let writers = join_all(["slow", "doomed", "fast", "quick"].map(write));
    let (_, followed) = tokio::join!(writers, follow(&reader, 3 * LINKS_EACH));
    assert_eq!(followed, all_events(&reader).await);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_unrelated_long_transaction_stalls_no_reader() {
    let stores = Stores::plain_postgres();
    let log = stores.log().await;
    let mut unrelated = stores.db().await.with_long_timeout().begin().await.unwrap();
    unrelated.script("CREATE TABLE unrelated AS SELECT 1").await.unwrap();

    commit(&log, create("promo")).await;
    let position = commit(&log, to("promo", 1, &[disabled()])).await;
    assert_eq!(all_events(&log).await.len(), 2);
    assert_eq!(log.changes(Mark::START, 10).await.unwrap().through.position, position);
    unrelated.commit().await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_writer_that_has_rested_notices_a_lost_connection_before_it_writes() {
    let stores = Stores::plain_postgres();
    let log = stores.log().await;
    commit(&log, create("before")).await;
    let end_all =
        "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE application_name = 'linkstone'";
    stores.postgres.as_ref().unwrap().sql(end_all);
    // Idle time is the input here: only a connection that has been idle for 500 ms is checked before use.
    tokio::time::sleep(Duration::from_millis(600)).await;
    commit(&log, create("after")).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn another_process_hears_of_a_change() {
    let stores = Stores::plain_postgres();
    let (writer, listener) = (stores.log().await, stores.log().await);
    let hints = listener.change_hints();
    commit(&writer, create("promo")).await;
    // The first changes may come before the listener has connected.
    let change_until_heard = in_time(async {
        for version in (1..).take_while(|_| !hints.has_changed().unwrap()) {
            commit(&writer, to("promo", version, &[disabled()])).await;
        }
    });
    tokio::select! {
        () = change_until_heard => {}
        never = listener.relay_hints() => match never {},
    }
}
