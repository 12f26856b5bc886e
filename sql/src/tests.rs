use std::{ops::Range, time::Duration};

use uuid::Uuid;

use crate::{Db, Durability, Result, Row, Rows, Tuning, row, sql};

async fn database() -> (tempfile::TempDir, Db) {
    let directory = tempfile::tempdir().unwrap();
    let db = Db::sqlite(&directory.path().join("test.db"), Durability::Relaxed).await.unwrap();
    db.execute(sql("CREATE TABLE t (n INTEGER PRIMARY KEY, name TEXT, id BLOB)")).await.unwrap();
    (directory, db)
}

#[tokio::test]
async fn rows_and_lists_of_any_length_take_few_statements() {
    let (_directory, db) = database().await;
    let rows: Rows = (0..301_u64).map(|n| row![n, format!("'{n}\""), Uuid::from_u128(n.into())]).collect();
    let mut tx = db.begin().await.unwrap();
    assert_eq!(
        tx.with_rows("INSERT INTO t (n, name, id) {rows} RETURNING n", rows).await.unwrap().len(),
        301
    );
    tx.commit().await.unwrap();

    let query = sql("SELECT n FROM t WHERE name IN ($1) OR id IN ($2) ORDER BY n")
        .bind_list(["'7\"", "absent"])
        .bind_list([Uuid::from_u128(300)]);
    let found: Vec<u64> = db.fetch(query).await.unwrap().iter().map(|row| row.count(0).unwrap()).collect();
    assert_eq!(found, [7, 300]);
}

#[tokio::test]
async fn joined_inserts_commit_together_or_not_at_all() {
    let (_directory, db) = database().await;
    let commit = async |first: Range<u64>, second: Range<u64>| {
        let (first, second) = (first.map(|n| row![n]), second.map(|n| row![n, "second"]));
        let inserts = vec![
            ("INSERT INTO t (n) {rows}", first.collect()),
            ("INSERT INTO t (n, name) {rows}", second.collect()),
        ];
        let committed = db.begin().await.unwrap().commit_with(inserts).await.is_ok();
        let counts = db.fetch_one(sql("SELECT count(*), count(name) FROM t")).await.unwrap();
        (committed, counts.count(0).unwrap(), counts.count(1).unwrap())
    };
    assert_eq!(commit(0..0, 0..0).await, (true, 0, 0));
    assert_eq!(commit(10..13, 13..18).await, (true, 8, 5));
    assert_eq!(commit(0..3, 5..11).await, (false, 8, 5));
    assert_eq!(commit(8..11, 0..5).await, (false, 8, 5));
    assert_eq!(commit(100..400, 17..18).await, (false, 8, 5));
    assert_eq!(commit(100..400, 0..3).await, (true, 311, 8));
    assert_eq!(commit(20..23, 23..28).await, (true, 319, 13));
}

#[tokio::test]
async fn a_dropped_transaction_rolls_back() {
    let (_directory, db) = database().await;
    let mut tx = db.begin().await.unwrap();
    tx.execute(sql("INSERT INTO t (n) VALUES (1)")).await.unwrap();
    drop(tx);
    assert_eq!(db.execute(sql("INSERT INTO t (n) VALUES (1)")).await.unwrap(), 1);
}

#[tokio::test]
async fn parameters_go_by_their_numbers_and_columns_by_their_types() {
    let (_directory, db) = database().await;
    let select = sql("SELECT $3 AS text, $1 AS number, $2 AS bytes, $1 + 1 AS next, $4 AS absent");
    let select = select.bind(7_i64).bind(Vec::new()).bind("").bind(None::<Uuid>);
    let row = db.fetch_one(select).await.unwrap();
    assert_eq!([row.count("number").unwrap(), row.count("next").unwrap()], [7, 8]);
    assert_eq!(row.get::<Option<&str>>("text").unwrap(), Some(""));
    assert_eq!(row.get::<Option<Vec<u8>>>("bytes").unwrap(), Some(Vec::new()));
    assert_eq!(row.get::<Option<Uuid>>("absent").unwrap(), None);

    let complaint = row.get::<i64>("absent").unwrap_err().to_string();
    assert!(complaint.contains("the column absent"), "{complaint}");
    assert!(row.get::<&str>("number").is_err() && row.get::<Uuid>("bytes").is_err());
    assert!(row.count("other").is_err() && row.count(5).is_err());
    assert!(db.fetch(sql("SELECT $2").bind(1_i64)).await.is_err());
}

#[tokio::test]
async fn only_a_repeated_key_is_a_duplicate_and_no_failure_harms_a_later_statement() {
    let (_directory, db) = database().await;
    let insert = |n: i64| sql("INSERT INTO t (n) VALUES ($1)").bind(n);
    db.execute(insert(1)).await.unwrap();
    assert!(db.execute(insert(1)).await.unwrap_err().is_duplicate());
    assert!(!db.execute(sql("INSERT INTO t (n) VALUES ('one')")).await.unwrap_err().is_duplicate());
    assert!(db.fetch(insert(2)).await.is_err(), "a reader has written");
    assert_eq!(db.execute(insert(2)).await.unwrap(), 1);
    assert_eq!(db.execute(sql("SELECT n FROM t")).await.unwrap(), 0);
}

#[tokio::test]
async fn closing_waits_for_a_reader_and_leaves_one_file() {
    let (directory, db) = database().await;
    let mut read = db.snapshot().await.unwrap();
    read.fetch(sql("SELECT n FROM t")).await.unwrap();
    db.execute(sql("INSERT INTO t (n) VALUES (1)")).await.unwrap();
    let go_on_reading = async {
        assert!(db.fetch(sql("SELECT 1")).await.is_err());
        assert!(read.fetch(sql("SELECT n FROM t")).await.unwrap().is_empty());
        drop(read);
    };
    tokio::join!(biased; db.close(), go_on_reading);
    assert_eq!(std::fs::read_dir(directory.path()).unwrap().count(), 1);
}

#[tokio::test]
async fn a_hold_is_exclusive_until_dropped() {
    let (_directory, db) = database().await;
    let hold = db.try_hold("job").await.unwrap();
    assert!(hold.is_some() && db.try_hold("job").await.unwrap().is_none());
    drop(hold);
    assert!(db.try_hold("job").await.unwrap().is_some());
}

#[tokio::test]
async fn an_abandoned_read_stops_and_harms_no_later_one() {
    let (_directory, db) = database().await;
    db.execute(sql("INSERT INTO t (n) VALUES (1)")).await.unwrap();
    let count_to = |end: u64| {
        sql("WITH RECURSIVE c (n) AS (SELECT n FROM t UNION ALL SELECT n + 1 FROM c WHERE n < $1) SELECT max(n) FROM c")
            .bind(end)
    };
    let mut read = db.snapshot().await.unwrap();
    read.fetch(count_to(1)).await.unwrap();
    let endless = tokio::time::timeout(std::time::Duration::from_millis(50), read.fetch(count_to(u64::MAX)));
    assert!(endless.await.is_err());
    drop(read);

    // The write-ahead log can be emptied only when no statement reads any more.
    let checkpoint = db.connection(true).await.unwrap().script("PRAGMA wal_checkpoint(TRUNCATE)").await;
    assert!(!checkpoint.unwrap().unwrap().flag(0).unwrap(), "the statement still runs");
    for _ in 0..2 * db.read_connections() {
        drop(db.snapshot().await.unwrap());
        assert_eq!(db.fetch_one(count_to(10_000)).await.unwrap().count(0).unwrap(), 10_000);
    }
}

#[tokio::test]
async fn the_log_is_folded_in_the_background_before_a_commit_has_to_do_it() {
    let directory = tempfile::tempdir().unwrap();
    let (path, tuning) = (directory.path().join("test.db"), Tuning { checkpoint_mb: 1, ..Tuning::USUAL });
    let db = Db::sqlite_tuned(&path, Durability::Full, tuning).await.unwrap();
    db.execute(sql("CREATE TABLE t (bytes BLOB)")).await.unwrap();
    let size = |name| std::fs::metadata(directory.path().join(name)).unwrap().len();

    let write = async {
        for round in 1..=3 {
            db.execute(sql("INSERT INTO t VALUES (zeroblob(700000))")).await.unwrap();
            while size("test.db") < round * 700_000 {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            // The file has its size before the last pass ends, and only after that can the log start over.
            while db.fetch_one(sql("PRAGMA wal_checkpoint(NOOP)")).await.and_then(is_folded).ok()
                != Some(true)
            {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        }
    };
    tokio::select! {
        () = db.checkpoint_in_background(|error| panic!("{error}")) => unreachable!(),
        written = tokio::time::timeout(Duration::from_secs(120), write) => written.unwrap(),
    }
    assert_eq!(
        db.fetch_one(sql("SELECT sum(length(bytes)) FROM t")).await.unwrap().count(0).unwrap(),
        2_100_000
    );
}

fn is_folded(row: Row) -> Result<bool> {
    Ok(!row.flag("busy")? && row.count("log")? == row.count("checkpointed")?)
}
