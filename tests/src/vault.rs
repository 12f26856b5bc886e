//! A place for a continuous backup: a directory, or a bucket on an S3 server of its own.

use std::{
    fs,
    net::SocketAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use tempfile::TempDir;

use crate::{Client, Deployment, Linkstone, Port, Process, Proxy, Server, program, repository, scratch_dir};

const S3_USER: &str = "linkstone";
const S3_SECRET: &str = "linkstone-secret";

pub struct Vault {
    pub url: String,
    pub key: String,
    s3: Option<S3>,
    dir: TempDir,
}

struct S3 {
    _process: Process,
    _port: Port,
    proxy: Proxy,
}

impl Vault {
    pub fn directory() -> Self {
        let dir = scratch_dir();
        Self { url: format!("file://{}/backup", dir.path().display()), key: new_key(), s3: None, dir }
    }

    pub fn bucket() -> Self {
        Self::bucket_behind(Proxy::to)
    }

    pub fn distant_bucket(round_trip: Duration) -> Self {
        Self::bucket_behind(|address| Proxy::distant(address, round_trip))
    }

    fn bucket_behind(proxy: impl FnOnce(SocketAddr) -> Proxy) -> Self {
        let dir = scratch_dir();
        let port = Port::reserve();
        fs::create_dir_all(dir.path().join("data/links")).unwrap();
        let installed = repository().join("target/tools/minio/bin/minio");
        let mut command = program(if installed.exists() { installed.to_str().unwrap() } else { "minio" });
        command.args(["server", "--quiet", "--address", &port.address().to_string()]);
        command.arg("--certs-dir").arg(dir.path().join("certs")).arg(dir.path().join("data"));
        command.envs([("MINIO_ROOT_USER", S3_USER), ("MINIO_ROOT_PASSWORD", S3_SECRET)]);
        command.envs([("MINIO_BROWSER", "off"), ("MINIO_UPDATE", "off"), ("MINIO_CI_CD", "1")]);
        let process = Process::spawn(command);
        let client = Client::new(port.address());
        process.wait_until_up(|| {
            client.request("GET", "/minio/health/cluster").try_send().is_ok_and(|it| it.status == 200)
        });
        let s3 = S3 { _process: process, proxy: proxy(port.address()), _port: port };
        Self { url: "s3://links/backup".to_owned(), key: new_key(), s3: Some(s3), dir }
    }

    /// A command with this backup's settings.
    pub fn linkstone(&self, deployment: &Deployment, arguments: &[&str]) -> Linkstone {
        let linkstone = deployment.linkstone(arguments).env("LINKSTONE_BACKUP_URL", &self.url);
        let linkstone = linkstone.env("LINKSTONE_BACKUP_KEY", &self.key);
        let Some(s3) = &self.s3 else { return linkstone };
        linkstone
            .env("AWS_ENDPOINT_URL", format!("http://{}", s3.proxy.address()))
            .env("AWS_ACCESS_KEY_ID", S3_USER)
            .env("AWS_SECRET_ACCESS_KEY", S3_SECRET)
            .env("AWS_REGION", "us-east-1")
            .env("NO_PROXY", "127.0.0.1")
    }

    #[track_caller]
    pub fn serve(&self, deployment: &Deployment, flags: &[&str]) -> Server {
        self.linkstone(deployment, &["serve"]).args(flags).start()
    }

    pub fn restore(&self, deployment: &Deployment) -> Linkstone {
        self.linkstone(deployment, &["restore", &self.url])
    }

    /// What lies between Linkstone and the S3 server.
    pub fn network(&self) -> &Proxy {
        &self.s3.as_ref().expect("a bucket").proxy
    }

    /// The files in one folder of a directory's backup, in order.
    pub fn files(&self, folder: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.path().join(folder)).into_iter().flatten();
        let mut files = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
        // A file has a # in its name while it is being written.
        files.retain(|file| file.is_file() && !file.to_string_lossy().contains('#'));
        files.sort();
        files
    }

    pub fn path(&self) -> &Path {
        assert!(self.s3.is_none() && self.dir.path().exists(), "only a directory has files");
        Path::new(&self.url["file://".len()..])
    }
}

fn new_key() -> String {
    Linkstone::new(&["keygen"]).run()
}
