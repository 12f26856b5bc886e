//! `linkstone restore`.

use std::{
    fs::File,
    io::{self, Seek},
    os::fd::AsFd,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use linkstone_backup::{Bucket, Location, Origin, download, restore};
use linkstone_domain::Time;
use linkstone_identity::{Directory, Principal};
use linkstone_operations::{Contents, check_archive, unseal};
use serde_json::json;

use super::{
    backup::{STANDARD_STREAM, summary},
    projection::rebuild_links,
    scratch::scratch_dir,
};
use crate::{
    logging::LogFlags,
    output::{self, count},
    store::{OpenStores, Opening, StoreFlags},
    when::ago,
};

const IN_RECOVERY: &str =
    "The store is in recovery: links redirect, and nothing can be changed through the API or is sent out.";
const WITH_DOUBT: &str = "To go on with it, stop the old servers and run `linkstone promote --nothing-lost` if they took no later \
                          write, or else `linkstone promote --after-loss`.";

#[derive(clap::Args)]
pub struct RestoreCommand {
    /// An archive, - for stdin, or a continuous backup: file:///DIR or s3://BUCKET/PREFIX
    #[arg(value_name = "FILE|URL")]
    source: PathBuf,
    /// Go back to this time (2030-01-31T18:00:00Z) or so long ago (2h). Later aliases stay taken, later erasures apply
    #[arg(long, value_name = "TIME", value_parser = ago)]
    at: Option<Time>,
    /// Only check that the backup is whole; no store is needed
    #[arg(long)]
    dry_run: bool,
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreFlags,
}

impl RestoreCommand {
    pub async fn run(self) -> Result<()> {
        LogFlags::WARNINGS.start();
        match self.source.to_str().filter(|source| source.contains("://")) {
            Some(url) => self.restore_continuous(url.parse().context("the backup's URL is not valid")?).await,
            None => self.restore_file().await,
        }
    }

    async fn restore_file(&self) -> Result<()> {
        let path = &self.source;
        ensure!(self.at.is_none(), "--at needs the URL of a continuous backup; a file has only its own time");
        if path.is_dir() {
            let location = Location::Directory(path.canonicalize()?);
            anyhow::bail!(
                "{} is a directory; for a continuous backup there, write {location}",
                path.display()
            );
        }
        let key = self.store.settings()?.backup.key;
        let mut file = open(path).with_context(|| format!("cannot read {}", path.display()))?;
        if !file.metadata()?.is_file() && !self.dry_run {
            let dir = scratch_dir(&self.store.data_dir);
            file = copy_into(&dir, file)
                .with_context(|| format!("cannot copy the archive to {}", dir.display()))?;
        }
        let bytes = Some(file.metadata()?).filter(|file| file.is_file()).map(|file| file.len());
        let read = |message| {
            let file = output::progress(bytes).with_message(message).wrap_read(&file);
            unseal(file, key.as_ref()).map(|(plain, _)| plain)
        };
        // Before the store is opened, which would make its files.
        let contents = read("checking").and_then(check_archive).context("nothing was restored")?;
        if self.dry_run {
            return self.report(&contents, "The archive is whole, with", false);
        }
        (&file).rewind()?;
        let stores = self.fill(Origin::File(read("restoring")?, &contents)).await?.0;
        stores.databases.close().await;
        self.report(&contents, "Restored", false)?;
        output::note(format_args!("{IN_RECOVERY}\nIt lacks whatever happened after that time. {WITH_DOUBT}"));
        Ok(())
    }

    async fn restore_continuous(&self, location: Location) -> Result<()> {
        let bucket = Bucket::open(location, self.store.settings()?.backup.key)?;
        let bar = output::phase("Fetching and checking the backup");
        let download = download(bucket, self.at, &scratch_dir(&self.store.data_dir))
            .await
            .context("nothing was restored")?;
        bar.finish_and_clear();
        if let Some(damage) = &download.later_damage {
            output::note(format_args!(
                "After that time {damage}. So later aliases and erasures are missing, and the store will need a new backup."
            ));
        }
        if let Some(damage) = &download.damaged_base {
            output::note(format_args!("An older base copy is used, since {damage}."));
        }
        let has_every_write = download.doubt.is_none();
        if self.dry_run {
            let verb = format!(
                "The backup is whole. It has {} after a base copy with",
                count(download.segments, "segment")
            );
            return self.report(
                &Contents { created_at: download.as_of, ..download.base.clone() },
                &verb,
                has_every_write,
            );
        }

        let (stores, events) = self.fill(Origin::Continuous(&download)).await?;
        let contents = Contents {
            created_at: download.as_of,
            links: stores.links.count().await?,
            events,
            tokens: Directory::new(&stores.store).tokens(&Principal::operator()).await?.len() as u64,
            raw_clicks: stores.click_log.backlog(0).await?.clicks,
            checksum: download.base.checksum.clone(),
        };
        stores.databases.close().await;
        self.report(&contents, "Restored", has_every_write)?;
        output::note(IN_RECOVERY);
        match download.doubt {
            Some(doubt) => output::note(format_args!("It may lack writes, because {doubt}. {WITH_DOUBT}")),
            None => output::note(
                "It has every acknowledged write. To go on with it, run `linkstone promote`, which shuts the old servers out. \
                 After a drill, just delete it.",
            ),
        }
        Ok(())
    }

    /// Also returns the number of events.
    async fn fill(&self, origin: Origin<'_>) -> Result<(OpenStores, u64)> {
        let stores = self.store.open(Opening::Restore).await?;
        let rebuilt =
            restore(&stores.for_backup(&self.store.data_dir), origin, rebuild_links(&stores)).await?;
        let rebuilt = rebuilt
            .context("everything was restored, but run `linkstone projection rebuild links`, which failed")?;
        Ok((stores, rebuilt.events))
    }

    fn report(&self, contents: &Contents, verb: &str, has_every_write: bool) -> Result<()> {
        if !self.json {
            return Ok(output::line(summary(verb, contents))?);
        }
        let mut record = json!(contents);
        if self.source.to_string_lossy().contains("://") {
            record["has_every_write"] = has_every_write.into();
        }
        Ok(output::json(&record)?)
    }
}

fn open(path: &Path) -> io::Result<File> {
    if path == Path::new(STANDARD_STREAM) {
        Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
    } else {
        File::open(path)
    }
}

/// An archive is read twice, so one from a pipe goes through a file without a name.
fn copy_into(dir: &Path, mut source: File) -> io::Result<File> {
    let mut copy = tempfile::tempfile_in(dir)?;
    io::copy(&mut source, &mut output::progress(None).wrap_write(&copy))?;
    copy.rewind().map(|()| copy)
}
