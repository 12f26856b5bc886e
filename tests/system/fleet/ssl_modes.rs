//! `sslmode` and `sslrootcert` mean what they mean to libpq, which `psql` is asked for.

use linkstone_tests::{Certificates, Deployment, Postgres, eventually, once_available, program};

use super::managed_services::assert_works;

/// Asserts for each list of parameters that `psql` and Linkstone both connect, or both refuse. The system trusts `public`.
#[track_caller]
fn assert_like_psql(deployment: &Deployment, public: &Certificates, cases: &[(String, bool)]) {
    for (parameters, connects) in cases {
        let url = format!("{}?{parameters}", deployment.postgres().url());
        let mut psql = program("psql");
        psql.args([&url, "--command", "SELECT 1"]).env("SSL_CERT_FILE", public.authority());
        assert_eq!(psql.output().unwrap().status.success(), *connects, "psql with {parameters}");

        let list = deployment.linkstone(&["token", "list", "--database-url", &url]);
        let list = list.env("SSL_CERT_FILE", public.authority()).without_env("SSL_CERT_DIR");
        if *connects {
            list.run();
        } else {
            let refusal = list.fails_with(1);
            assert!(
                ["certificate", "encryption", "TLS"].iter().any(|cause| refusal.contains(cause)),
                "{refusal}"
            );
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL and OpenSSL"]
fn a_root_file_is_the_only_authority_and_is_always_used() {
    let (certificates, strangers) = (Certificates::generate(), Certificates::generate());
    let deployment = Deployment::on(Some(Postgres::start_with_tls(&certificates)), None);
    deployment.serve(&[]).terminate();
    let mut cases = Vec::new();
    for mode in ["allow", "prefer", "require", "verify-ca", "verify-full"] {
        cases.push((format!("sslmode={mode}&sslrootcert={}", certificates.authority()), true));
        cases.push((format!("sslmode={mode}&sslrootcert={}", strangers.authority()), false));
    }
    for (mode, connects) in [("disable", false), ("allow", true), ("require", true), ("verify-ca", false)] {
        cases.push((format!("sslmode={mode}"), connects));
    }
    let other_name =
        format!("host=other.invalid&hostaddr=127.0.0.1&sslrootcert={}", certificates.authority());
    cases.push((format!("sslmode=verify-ca&{other_name}"), true));
    cases.push((format!("sslmode=verify-full&{other_name}"), false));
    assert_like_psql(&deployment, &certificates, &cases);
}

#[test]
#[ignore = "needs PostgreSQL and OpenSSL"]
fn a_server_with_the_certificate_that_citus_makes_is_reached_over_tls() {
    let (certificates, strangers) = (Certificates::generate_as_citus_does(), Certificates::generate());
    let mut deployment = Deployment::on(Some(Postgres::start_with_tls(&certificates)), None);
    let server = deployment.serve(&[]);
    assert_works(&server);
    let cases = [
        ("sslmode=require".to_owned(), true),
        (format!("sslmode=verify-ca&sslrootcert={}", certificates.authority()), true),
        (format!("sslmode=require&sslrootcert={}", strangers.authority()), false),
    ];
    assert_like_psql(&deployment, &strangers, &cases);

    deployment.postgres().crash();
    eventually("the outage shows", || server.admin.get("/v1/links").status == 503);
    deployment.postgres_mut().restart();
    once_available(|| server.admin.get("/v1/links")).expect(200);
}
