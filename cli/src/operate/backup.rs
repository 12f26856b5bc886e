//! `linkstone backup` and `linkstone restore`.

use std::{
    fs::{self, File},
    io::{self, BufWriter, IsTerminal, Seek},
    os::fd::AsFd,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use linkstone_operations::{Contents, Sources, backup, check_archive, is_archive, restore};
use tokio::signal::unix::{SignalKind, signal};

use super::{projection::rebuild_links, scratch::scratch_dir};
use crate::{
    logging::LogFlags,
    output::{self, count},
    store::{OpenStores, Opening, StoreFlags},
};

const STANDARD_STREAM: &str = "-";

#[derive(clap::Args)]
pub struct BackupCommand {
    /// Where the archive goes, or - for stdout. An earlier archive is replaced once the new one is whole
    file: PathBuf,
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreFlags,
}

#[derive(clap::Args)]
pub struct RestoreCommand {
    /// The archive, or - for stdin
    file: PathBuf,
    /// Only check that the archive is whole; no store is needed
    #[arg(long)]
    dry_run: bool,
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreFlags,
}

impl BackupCommand {
    pub async fn run(self) -> Result<()> {
        LogFlags::WARNINGS.start();
        let sources = sources(&self.store.open(Opening::Existing).await?);
        if self.file == Path::new(STANDARD_STREAM) {
            ensure!(!io::stdout().is_terminal(), "an archive is not text; name a file, or redirect stdout");
            ensure!(!self.json, "--json and the archive cannot share stdout; name a file");
            let contents =
                backup(&sources, output::progress(None).with_message("backed up").wrap_write(io::stdout()))
                    .await?;
            output::note(summary("Backed up", &contents));
            return Ok(());
        }
        // Leaving by a return removes the partial file.
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let contents = tokio::select! {
            contents = write_file(&sources, &self.file) => contents,
            _ = terminate.recv() => Err(anyhow::anyhow!("it was stopped")),
            _ = interrupt.recv() => Err(anyhow::anyhow!("it was interrupted")),
        };
        report(
            "Backed up",
            &contents.with_context(|| format!("no backup was written to {}", self.file.display()))?,
            self.json,
        )
    }
}

/// The file is readable by its owner only, and gets its name when it is whole and on the disk.
async fn write_file(sources: &Sources, path: &Path) -> Result<Contents> {
    // A link to the file stays a link.
    let path = &fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    if let Ok(existing) = fs::metadata(path) {
        let may_replace = existing.is_file() && (existing.len() == 0 || is_archive(File::open(path)?));
        ensure!(
            may_replace,
            "it exists, and is not a Linkstone backup; choose another name, or - for stdout"
        );
    }
    let directory = path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
    let partial = tempfile::Builder::new().prefix(".linkstone-backup-").tempfile_in(directory)?;
    let bar = output::progress(None).with_message("backed up");
    let contents = backup(sources, bar.wrap_write(BufWriter::new(partial.as_file()))).await?;
    partial.as_file().sync_all()?;
    partial.persist(path).map_err(|failure| failure.error)?;
    File::open(directory)?.sync_all()?;
    Ok(contents)
}

impl RestoreCommand {
    pub async fn run(self) -> Result<()> {
        LogFlags::WARNINGS.start();
        let mut file = open(&self.file).with_context(|| format!("cannot read {}", self.file.display()))?;
        if !file.metadata()?.is_file() && !self.dry_run {
            let dir = scratch_dir(&self.store.data_dir);
            file = copy_into(&dir, file)
                .with_context(|| format!("cannot copy the archive to {}", dir.display()))?;
        }
        let bytes = Some(file.metadata()?).filter(|file| file.is_file()).map(|file| file.len());
        let bar = |message| output::progress(bytes).with_message(message);
        // Before the store is opened, which would make its files.
        let contents = check_archive(bar("checking").wrap_read(&file)).context("nothing was restored")?;
        if self.dry_run {
            return report("The archive is whole, with", &contents, self.json);
        }

        let stores = self.store.open(Opening::Restore).await?;
        file.rewind()?;
        let archive = bar("restoring").wrap_read(&file);
        let rebuilt = restore(&sources(&stores), archive, &contents, rebuild_links(&stores)).await?;
        stores.databases.close().await;
        rebuilt
            .context("everything was restored, but run `linkstone projection rebuild links`, which failed")?;
        report("Restored", &contents, self.json)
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

fn sources(stores: &OpenStores) -> Sources {
    let databases = stores.databases.clone();
    Sources {
        log: stores.store.log.clone(),
        primary: databases.log,
        clicks: databases.clicks,
        analytics: databases.analytics,
    }
}

fn report(verb: &str, contents: &Contents, as_json: bool) -> Result<()> {
    Ok(if as_json { output::json(contents) } else { output::line(summary(verb, contents)) }?)
}

fn summary(verb: &str, contents: &Contents) -> String {
    let (links, events) = (count(contents.links, "link"), count(contents.events, "event"));
    let (tokens, clicks) = (count(contents.tokens, "token"), count(contents.raw_clicks, "raw click"));
    let time = output::time(contents.created_at);
    format!("{verb} {links}, {events}, {tokens} and {clicks}, as of {time}.")
}
