//! The objects of one backup, in a directory or in S3. Each is encrypted if there is a key.

use std::{
    fs::{DirBuilder, File},
    io::{Read, Seek, Write},
    os::unix::fs::DirBuilderExt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use linkstone_domain::Time;
use linkstone_operations::{ArchiveError, Key, Sealed, unseal};
use object_store::{
    ObjectStore, ObjectStoreExt, PutMode, RetryConfig, WriteMultipart, aws::AmazonS3Builder,
    local::LocalFileSystem, path::Path, prefix::PrefixStore,
};
use tokio::{io::AsyncReadExt, task::spawn_blocking};
use uuid::Uuid;

use crate::{Error, Location, Result, ownership};

/// Well above the largest segment or pack. Only a base copy is larger, and it goes through a file.
const MAX_OBJECT_BYTES: u64 = 128 << 20;
const PART_BYTES: u64 = 8 << 20;
/// S3 takes 10,000.
const MAX_PARTS: u64 = 9000;
const PARTS_AT_ONCE: usize = 2;
/// A throttled request is repeated with growing pauses for this long. The shipper then begins anew.
const RETRY_FOR: Duration = Duration::from_secs(5);
const RETRIES: usize = 4;

/// Cheap to clone.
#[derive(Clone)]
pub struct Bucket {
    pub location: Location,
    pub traffic: Arc<Traffic>,
    pub(crate) key: Option<Key>,
    objects: Arc<dyn ObjectStore>,
}

/// What this process has asked of the storage.
#[derive(Default)]
pub struct Traffic {
    pub requests: AtomicU64,
    pub written_bytes: AtomicU64,
}

#[derive(Clone, Debug)]
pub(crate) struct Object {
    /// From after the prefix.
    pub name: String,
    pub bytes: u64,
    /// By the storage's clock.
    pub written_at: Time,
}

impl Bucket {
    /// It connects to nothing yet.
    pub fn open(location: Location, key: Option<Key>) -> Result<Self> {
        if matches!(location, Location::S3 { .. }) && key.is_none() {
            return Err(Error::NeedsKey);
        }
        Self::open_with_any_key(location, key)
    }

    pub(crate) fn open_with_any_key(location: Location, key: Option<Key>) -> Result<Self> {
        let objects: Arc<dyn ObjectStore> = match &location {
            Location::Directory(dir) => {
                let prefix = Path::from_absolute_path(dir).map_err(object_store::Error::from)?;
                Arc::new(PrefixStore::new(LocalFileSystem::new().with_fsync(true), prefix))
            }
            Location::S3 { bucket, prefix } => {
                let retry =
                    RetryConfig { max_retries: RETRIES, retry_timeout: RETRY_FOR, ..RetryConfig::default() };
                // An endpoint may be plain HTTP, since every object is encrypted and no request holds the secret.
                let s3 = AmazonS3Builder::from_env()
                    .with_bucket_name(bucket)
                    .with_allow_http(true)
                    .with_retry(retry);
                let prefix = Path::from_url_path(prefix).map_err(object_store::Error::from)?;
                Arc::new(PrefixStore::new(s3.build()?, prefix))
            }
        };
        Ok(Self { location, traffic: Arc::default(), key, objects })
    }

    pub(crate) fn url(&self) -> String {
        self.location.to_string()
    }

    /// A backup without a key has every token's hash and webhook's secret, so its directory is private.
    pub(crate) fn make_directory(&self) -> Result<()> {
        let Location::Directory(dir) = &self.location else { return Ok(()) };
        let made = DirBuilder::new().recursive(true).mode(0o700).create(dir);
        made.map_err(|cause| {
            let source = format!("cannot create {}: {cause}", dir.display()).into();
            object_store::Error::Generic { store: "file", source }.into()
        })
    }

    /// Tries what the chain relies on. Some S3 servers ignore the condition of a write, and would let two stores write.
    pub(crate) async fn probe(&self) -> Result<()> {
        let name = format!("probe/{}", Uuid::new_v4());
        let no_conditions =
            Error::Unfit("does not honour If-None-Match, which keeps two servers from writing at once");
        if let Err(error) = self.create(&name, self.seal(b"")?).await {
            let is_refused =
                ["NotImplemented", "501 Not Implemented"].iter().any(|it| error.to_string().contains(it));
            return Err(if is_refused { no_conditions } else { error });
        }
        let was_replaced = self.create(&name, self.seal(b"")?).await?;
        let is_listed = self.list("probe", None).await?.iter().any(|object| object.name == name);
        self.delete(vec![name]).await?;
        if was_replaced {
            return Err(no_conditions);
        }
        if !is_listed {
            return Err(Error::Unfit("does not list an object as soon as it is written"));
        }
        Ok(())
    }

    pub(crate) fn seal(&self, plain: &[u8]) -> Result<Bytes> {
        let mut sealed = Sealed::start(Vec::with_capacity(plain.len() + 512), self.key.as_ref())?;
        sealed.write_all(plain)?;
        Ok(sealed.finish()?.into())
    }

    /// With a key, a plain object is refused. Whoever can write to the bucket could have made it.
    pub(crate) fn unseal<'f>(&self, name: &str, sealed: impl Read + 'f) -> Result<Box<dyn Read + 'f>> {
        match unseal(sealed, self.key.as_ref()) {
            Ok((_, false)) if self.key.is_some() => Err(Error::NotEncrypted(name.to_owned())),
            Ok((plain, _)) => Ok(plain),
            Err(cause) => Err(Error::Object(name.to_owned(), cause)),
        }
    }

    /// Writes an object unless there is one of that name, and says whether it did. After an error it may have.
    pub(crate) async fn create(&self, name: &str, sealed: Bytes) -> Result<bool> {
        self.count(sealed.len() as u64);
        match self.objects.put_opts(&name.into(), sealed.into(), PutMode::Create.into()).await {
            Err(object_store::Error::AlreadyExists { .. }) => return Ok(false),
            written => written?,
        };
        self.hand_over(name);
        Ok(true)
    }

    pub(crate) async fn put(&self, name: &str, sealed: Bytes) -> Result<()> {
        self.count(sealed.len() as u64);
        self.objects.put(&name.into(), sealed.into()).await?;
        self.hand_over(name);
        Ok(())
    }

    fn hand_over(&self, name: &str) {
        if let Location::Directory(dir) = &self.location {
            // The object is written either way. Root may lack the right, as in a container or on NFS.
            ownership::give_to_directory_owner(dir, name).ok();
        }
    }

    /// The plain content.
    pub(crate) async fn get(&self, name: &str) -> Result<Option<Bytes>> {
        self.count(0);
        let object = match self.objects.get(&name.into()).await {
            Err(object_store::Error::NotFound { .. }) => return Ok(None),
            found => found?,
        };
        if object.meta.size > MAX_OBJECT_BYTES {
            return Err(Error::Object(name.to_owned(), ArchiveError::Damaged("it is too large".into())));
        }
        let sealed = object.bytes().await?;
        let bucket = self.clone();
        let name = name.to_owned();
        let open = move || {
            let mut plain = Vec::with_capacity(sealed.len());
            let read = bucket.unseal(&name, &sealed[..])?.read_to_end(&mut plain);
            read.map_err(|cause| Error::Object(name, cause.into()))?;
            Ok(Some(plain.into()))
        };
        spawn_blocking(open).await?
    }

    pub(crate) async fn has(&self, name: &str) -> Result<bool> {
        self.count(0);
        match self.objects.head(&name.into()).await {
            Err(object_store::Error::NotFound { .. }) => Ok(false),
            found => Ok(found.map(|_| true)?),
        }
    }

    /// The objects of one folder whose names come after `after`, in order.
    pub(crate) async fn list(&self, folder: &str, after: Option<&str>) -> Result<Vec<Object>> {
        self.count(0);
        let listing = match after {
            Some(after) => self.objects.list_with_offset(Some(&folder.into()), &after.into()),
            None => self.objects.list(Some(&folder.into())),
        };
        let mut objects: Vec<_> = listing
            .map_ok(|meta| Object {
                name: meta.location.into(),
                bytes: meta.size,
                written_at: meta.last_modified,
            })
            .try_collect()
            .await?;
        objects.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(objects)
    }

    pub(crate) async fn delete(&self, names: Vec<String>) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        self.count(0);
        let mut outcomes =
            self.objects.delete_stream(stream::iter(names).map(|name| Ok(name.into())).boxed());
        while let Some(outcome) = outcomes.next().await {
            if !matches!(outcome, Err(object_store::Error::NotFound { .. })) {
                outcome?;
            }
        }
        Ok(())
    }

    /// Copies a file of any size, as it is.
    pub(crate) async fn upload(&self, name: &str, mut file: File) -> Result<()> {
        file.rewind()?;
        let bytes = file.metadata()?.len();
        let part_bytes = PART_BYTES.max(bytes / MAX_PARTS);
        let mut file = tokio::fs::File::from_std(file);
        let mut next_part = async || {
            let mut part = Vec::new();
            (&mut file).take(part_bytes).read_to_end(&mut part).await.map(|_| Bytes::from(part))
        };
        if bytes <= part_bytes {
            return self.put(name, next_part().await?).await;
        }
        let upload = self.objects.put_multipart(&name.into()).await?;
        let mut upload = WriteMultipart::new_with_chunk_size(upload, part_bytes as usize);
        for _ in 0..bytes.div_ceil(part_bytes) {
            let part = next_part().await?;
            if let Err(error) = upload.wait_for_capacity(PARTS_AT_ONCE).await {
                upload.abort().await.ok();
                return Err(error.into());
            }
            self.count(part.len() as u64);
            upload.put(part);
        }
        upload.finish().await?;
        self.hand_over(name);
        Ok(())
    }

    /// The other way. It asks for parts, since each request has a time limit.
    pub(crate) async fn download(&self, object: &Object, mut file: &File) -> Result<()> {
        let path = Path::from(object.name.as_str());
        let starts = stream::iter((0..object.bytes).step_by(PART_BYTES as usize));
        let parts =
            starts.map(|start| self.objects.get_range(&path, start..object.bytes.min(start + PART_BYTES)));
        let mut parts = parts.buffered(PARTS_AT_ONCE);
        while let Some(part) = parts.try_next().await? {
            self.count(0);
            file.write_all(&part)?;
        }
        Ok(file.rewind()?)
    }

    fn count(&self, written_bytes: u64) {
        self.traffic.requests.fetch_add(1, Relaxed);
        self.traffic.written_bytes.fetch_add(written_bytes, Relaxed);
    }
}
