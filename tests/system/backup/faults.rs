//! A backup that is damaged, foreign, away or contested.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    thread,
};

use linkstone_tests::{Deployment, Fault, Vault, eventually_eq, once_available, program, run, scratch_dir};
use serde_json::json;

use super::{await_whole, status};

#[test]
fn a_missing_cut_altered_or_swapped_object_is_named_and_nothing_is_restored() {
    let (vault, old, new) = (Vault::directory(), Deployment::embedded(), Deployment::embedded());
    let server = vault.serve(&old, &[]);
    for alias in ["one", "two", "three"] {
        server.admin.link(alias);
    }
    server.terminate();
    let segments = vault.files("log");
    let is_refused = |words: &str| {
        for refusal in
            [vault.restore(&new).fails_with(1), vault.linkstone(&old, &["verify-backup"]).fails_with(1)]
        {
            assert!(refusal.contains(words), "{words}: {refusal}");
        }
        assert!(!new.data_dir().exists());
    };

    for file in
        [&segments[0], &segments[segments.len() - 2], &segments[segments.len() - 1], &vault.files("base")[0]]
    {
        let whole = fs::read(file).unwrap();
        let name = file.strip_prefix(vault.path()).unwrap().to_str().unwrap();
        let mut altered = whole.clone();
        altered[whole.len() - 20] ^= 1;
        for damaged in [&whole[..whole.len() - 1], &altered] {
            fs::write(file, damaged).unwrap();
            is_refused(name);
        }
        fs::remove_file(file).unwrap();
        is_refused(if name.starts_with("base") { "base copy is missing" } else { name });
        fs::write(file, whole).unwrap();
    }
    let [.., first, second] = &segments[..] else { panic!("{segments:?}") };
    let swap = || {
        let contents = [first, second].map(|file| fs::read(file).unwrap());
        [second, first]
            .into_iter()
            .zip(contents)
            .for_each(|(file, content)| fs::write(file, content).unwrap());
    };
    swap();
    is_refused("is not the one that belongs there");
    swap();
    assert_eq!(vault.restore(&new).json()["links"], 3);
}

#[test]
fn a_wrong_key_and_another_stores_backup_are_refused_at_the_start() {
    let (vault, own, other) = (Vault::directory(), Deployment::embedded(), Deployment::embedded());
    vault.serve(&own, &[]).admin.link("kept");
    for (key, words) in [
        (Vault::directory().key, "is not the key"),
        (String::new(), "is encrypted"),
        ("age1x".into(), "not an age identity"),
    ] {
        for command in [vault.linkstone(&own, &["serve"]), vault.restore(&other)] {
            let refusal = command.env("LINKSTONE_BACKUP_KEY", &key).output();
            assert!(refusal.code != Some(0) && refusal.stderr.contains(words), "{refusal:?}");
        }
    }
    assert!(
        own.linkstone(&["serve", "--backup-url", "s3://links/a"]).fails_with(1).contains("must be encrypted")
    );

    // As when a service starts by itself on a new disk. It leaves the store empty for the restore.
    assert!(vault.linkstone(&other, &["serve"]).fails_with(1).contains("has the backup of another store"));
    assert_eq!(vault.restore(&other).json()["links"], 1);
}

#[test]
fn a_bucket_that_ignores_conditions_is_refused_at_the_start() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut request = BufReader::new(&stream);
            let head = Vec::from_iter(
                request.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()),
            );
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            request.take(length.unwrap_or(0)).read_to_end(&mut Vec::new()).unwrap();
            let body = if head[0].starts_with("POST") {
                "<DeleteResult><Deleted><Key>a</Key></Deleted></DeleteResult>"
            } else {
                "<ListBucketResult/>"
            };
            write!(
                stream,
                "HTTP/1.1 200 OK\r\nETag: \"1\"\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            )
            .ok();
        }
    });
    let deployment = Deployment::embedded();
    let mut serve = deployment.linkstone(&["serve", "--backup-url", "s3://links/a"]);
    for (name, value) in [
        ("LINKSTONE_BACKUP_KEY", &*Vault::directory().key),
        ("AWS_ENDPOINT_URL", &endpoint),
        ("AWS_ACCESS_KEY_ID", "a"),
        ("AWS_SECRET_ACCESS_KEY", "b"),
        ("NO_PROXY", "127.0.0.1"),
    ] {
        serve = serve.env(name, value);
    }
    let refusal = serve.fails_with(1);
    assert!(refusal.contains("does not honour If-None-Match"), "{refusal}");
}

#[test]
#[ignore = "needs minio"]
fn while_the_bucket_is_away_writes_get_503_but_links_redirect_and_a_disable_takes_effect() {
    let (vault, deployment) = (Vault::bucket(), Deployment::embedded());
    let mut server = vault.serve(&deployment, &["--backup-wait", "2s"]);
    await_whole(&server);
    let [kept, phishing] = ["kept", "phishing"].map(|alias| server.admin.link(alias));
    let ticket = server.admin.link_with("ticket", json!({"max_visits": 1}));
    let form = server.visitor.visit("ticket").hidden_fields();

    vault.network().inject(Fault::Cut);
    assert!(server.admin.command(&phishing, "disable").expect_problem(503, "unavailable").contains("backup"));
    server.visitor.visit("phishing").expect(404);
    server.visitor.visit("kept").expect_redirect(&kept);
    server.admin.get(&kept.route("")).expect(200);
    for _ in 0..2 {
        server.visitor.form_request("ticket", &form).send().expect(503);
    }
    let yourls = format!(
        "/-/yourls/yourls-api.php?signature={}&action=shorturl&url=https://example.com/",
        linkstone_tests::ADMIN_TOKEN
    );
    server.visitor.get(&yourls).expect(503);
    assert!(
        deployment
            .linkstone(&["token", "create", "--owner", "team"])
            .fails_with(1)
            .contains("has not confirmed")
    );
    eventually_eq(|| status(&vault, &deployment)["state"].clone(), "failing");

    // After a start it cannot know that its disk was not rolled back.
    server.restart();
    server.visitor.visit("kept").expect_redirect(&kept);
    server.admin.get(&kept.route("")).expect(503);
    vault.network().heal();
    once_available(|| server.admin.command(&phishing, "disable")).expect(200);
    server.visitor.form_request("ticket", &form).send().expect_see_other(&ticket);
    await_whole(&server);

    // A write whose answer is lost is found in the bucket.
    vault.network().lose_reply_to(b"PUT /links/backup/log/");
    once_available(|| server.admin.create_under_key("key", json!({"destination": "https://example.com/"})));
    vault.linkstone(&deployment, &["verify-backup"]).run();
}

#[test]
fn a_copy_of_the_store_on_the_same_backup_catches_up_and_stops_the_original() {
    let (vault, original, copy) = (Vault::directory(), Deployment::embedded(), Deployment::embedded());
    vault.serve(&original, &[]).terminate();
    run(program("cp").arg("-a").arg(original.data_dir()).arg(copy.data_dir()));
    let first = vault.serve(&original, &["--backup-wait", "2s"]);
    let link = first.admin.link("printed");

    let second = vault.serve(&copy, &[]);
    second.visitor.visit("printed").expect_redirect(&link);
    let contested = |destination| json!({"destination": destination, "alias": "contested"});
    second.admin.post("/v1/links", contested("https://example.com/second")).expect(201);
    first.admin.post("/v1/links", contested("https://example.com/first")).expect(503);
    assert!(first.log().contains("two servers write to one backup"));
    first.kill();
    assert!(
        vault.linkstone(&original, &["serve"]).fails_with(1).contains("disagree about the link contested")
    );
    second.admin.link("goes-on");
}

#[test]
fn an_operators_command_on_a_rolled_back_disk_catches_up_first() {
    let (vault, deployment, dir) = (Vault::directory(), Deployment::embedded(), scratch_dir());
    let server = vault.serve(&deployment, &[]);
    let revoked = deployment.token("mallory", "write");
    server.terminate();
    run(program("cp").arg("-a").arg(deployment.data_dir()).arg(dir.path()));
    let server = vault.serve(&deployment, &[]);
    deployment.revoke_token_of("mallory");
    server.terminate();
    fs::remove_dir_all(deployment.data_dir()).unwrap();
    fs::rename(dir.path().join("data"), deployment.data_dir()).unwrap();

    let create = ["token", "create", "--owner", "team"];
    assert!(deployment.linkstone(&create).fails_with(1).contains("no running server keeps it"));
    let token = vault.linkstone(&deployment, &create).run();
    let new = Deployment::embedded();
    vault.restore(&new).run();
    vault.linkstone(&new, &["promote"]).run();
    let server = vault.serve(&new, &[]);
    server.admin.with_token(&token).get("/v1/links").expect(200);
    server.admin.with_token(&revoked).get("/v1/links").expect(401);
}

#[test]
fn history_that_was_rewritten_in_the_store_is_named() {
    let (vault, deployment) = (Vault::directory(), Deployment::embedded());
    let server = vault.serve(&deployment, &[]);
    server.admin.link("printed");
    server.terminate();
    let rewrite = "DROP TRIGGER events_refuse_update; UPDATE events SET data = replace(data, 'example.com', 'evil.example');
                   DROP TRIGGER audit_log_refuse_update; UPDATE audit_log SET detail = 'nothing to see'";
    deployment.sql("links.db", rewrite);
    let found = vault.linkstone(&deployment, &["verify-backup"]).output();
    assert_eq!(found.code, Some(1));
    assert!(
        found.stdout.contains("the link printed: event 1 (created)") && found.stdout.contains("audit log"),
        "{found:?}"
    );
}

#[test]
fn an_old_server_that_finds_its_next_number_packed_away_acknowledges_nothing() {
    let (vault, old, new) = (Vault::directory(), Deployment::embedded(), Deployment::embedded());
    let server = vault.serve(&old, &["--backup-wait", "2s"]);
    server.admin.link("before");
    let taken = vault.files("log").len();
    vault.restore(&new).run();
    vault.linkstone(&new, &["promote"]).run();
    // As packing leaves it after a large segment: that one stays, and the promotion's is gone.
    fs::remove_file(&vault.files("log")[taken]).unwrap();
    thread::sleep(std::time::Duration::from_secs(2));
    server.admin.post("/v1/links", json!({"destination": "https://example.com/"})).expect(503);
}

#[test]
fn an_older_base_copy_stands_in_for_a_damaged_one_and_shows_rewritten_history() {
    let (vault, old) = (Vault::directory(), Deployment::embedded());
    let server = vault.serve(&old, &[]);
    server.admin.link("printed");
    server.terminate();
    old.sql("links.db", "DROP TRIGGER events_refuse_update; UPDATE events SET data = replace(data, 'example.com', 'evil.example')");
    let server = vault.serve(&old, &["--backup-retention", "60s"]);
    eventually_eq(|| vault.files("base").len() > 1, true);
    server.admin.link("later");
    server.terminate();
    assert!(vault.linkstone(&old, &["verify-backup"]).output().stdout.contains("the link printed: event 1"));

    fs::write(vault.files("base").last().unwrap(), "").unwrap();
    assert_eq!(vault.restore(&Deployment::embedded()).json()["links"], 2);
}

#[test]
#[ignore = "needs PostgreSQL, Redis and minio"]
fn a_node_that_cannot_reach_the_bucket_leaves_the_shipping_to_one_that_can() {
    let (vault, deployment) = (Vault::bucket(), Deployment::cluster());
    let healthy = vault.serve(&deployment, &["--backup-wait", "30s"]);
    await_whole(&healthy);
    let refused = vault
        .linkstone(&deployment, &["serve", "--backup-wait", "30s"])
        .env("AWS_SECRET_ACCESS_KEY", "wrong")
        .start();
    healthy.admin.link("one");
    refused.admin.link("two");
}
