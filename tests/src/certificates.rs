//! A throwaway certificate authority.

use std::path::PathBuf;

use tempfile::TempDir;

use crate::{program, run, scratch_dir};

/// An authority, and a server certificate from it for `localhost` and `127.0.0.1`.
pub struct Certificates {
    dir: TempDir,
}

impl Certificates {
    pub fn generate() -> Self {
        let this = Self { dir: scratch_dir() };
        this.request("-days 2 -subj /CN=test-authority -keyout authority.key -out authority.crt");
        this.issue("DNS:localhost,IP:127.0.0.1", 2);
        this
    }

    /// Replaces the server's certificate and key. `names` is a `subjectAltName`.
    pub fn issue(&self, names: &str, days: u32) {
        self.request(&format!(
            "-days {days} -subj /CN=localhost -keyout server.key -out server.crt -CA authority.crt -CAkey authority.key \
             -addext basicConstraints=critical,CA:FALSE -addext subjectAltName={names}"
        ));
    }

    fn request(&self, arguments: &str) {
        const NEW: &str = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1";
        run(program("openssl")
            .current_dir(&self.dir)
            .args(NEW.split(' '))
            .args(arguments.split_whitespace()));
    }

    /// A certificate of X.509 version 1 that is its own authority, such as `CREATE EXTENSION citus` makes.
    pub fn generate_as_citus_does() -> Self {
        const REQUEST: &str =
            "req -new -nodes -newkey rsa:2048 -subj /CN=citus-auto-ssl -keyout server.key -out request";
        const SIGN: &str = "x509 -req -days 2 -in request -signkey server.key -out server.crt";
        let dir = scratch_dir();
        let openssl = |arguments: &str| run(program("openssl").current_dir(&dir).args(arguments.split(' ')));
        openssl(REQUEST);
        openssl(SIGN);
        // From OpenSSL 3.2 on, only `req` can be made to write version 1.
        if !openssl("x509 -in server.crt -noout -text").contains("Version: 1") {
            openssl(
                "req -x509v1 -config /dev/null -days 2 -key server.key -subj /CN=citus-auto-ssl -out server.crt",
            );
        }
        assert!(openssl("x509 -in server.crt -noout -text").contains("Version: 1"));
        std::fs::copy(dir.path().join("server.crt"), dir.path().join("authority.crt")).unwrap();
        Self { dir }
    }

    /// The file that a client must trust.
    pub fn authority(&self) -> String {
        self.dir.path().join("authority.crt").display().to_string()
    }

    pub fn certificate(&self) -> PathBuf {
        self.dir.path().join("server.crt")
    }

    pub fn key(&self) -> PathBuf {
        self.dir.path().join("server.key")
    }
}
