//! `linkstone backup` and `linkstone keygen`.

use std::{
    fs::{self, File},
    io::{self, BufWriter, IsTerminal, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use linkstone_operations::{Contents, Key, Sealed, Sources, archive::is_archive, backup, unseal};
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    logging::LogFlags,
    output::{self, count},
    store::{Opening, StoreFlags},
};

pub(super) const STANDARD_STREAM: &str = "-";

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

impl BackupCommand {
    pub async fn run(self) -> Result<()> {
        LogFlags::WARNINGS.start();
        let key = self.store.settings()?.backup.key;
        let sources = self.store.open(Opening::Existing).await?.for_backup(&self.store.data_dir).sources();
        if self.file == Path::new(STANDARD_STREAM) {
            ensure!(!io::stdout().is_terminal(), "an archive is not text; name a file, or redirect stdout");
            ensure!(!self.json, "--json and the archive cannot share stdout; name a file");
            let contents = write(&sources, io::stdout(), key.as_ref()).await?;
            output::note(summary("Backed up", &contents));
            return Ok(());
        }
        // Leaving by a return removes the partial file.
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let contents = tokio::select! {
            contents = write_file(&sources, &self.file, key.as_ref()) => contents,
            _ = terminate.recv() => Err(anyhow::anyhow!("it was stopped")),
            _ = interrupt.recv() => Err(anyhow::anyhow!("it was interrupted")),
        };
        let contents =
            contents.with_context(|| format!("no backup was written to {}", self.file.display()))?;
        Ok(if self.json { output::json(&contents) } else { output::line(summary("Backed up", &contents)) }?)
    }
}

/// The file is readable by its owner only, and gets its name when it is whole and on the disk.
async fn write_file(sources: &Sources, path: &Path, key: Option<&Key>) -> Result<Contents> {
    // A link to the file stays a link.
    let path = &fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    if let Ok(existing) = fs::metadata(path) {
        let is_backup = |file| unseal(file, key).is_ok_and(|(plain, _)| is_archive(plain));
        let may_replace = existing.is_file() && (existing.len() == 0 || is_backup(File::open(path)?));
        ensure!(
            may_replace,
            "it exists, and is not a Linkstone backup, or one under another key; choose another name, or - for stdout"
        );
    }
    let directory = path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
    let partial = tempfile::Builder::new().prefix(".linkstone-backup-").tempfile_in(directory)?;
    let contents = write(sources, BufWriter::new(partial.as_file()), key).await?;
    partial.as_file().sync_all()?;
    partial.persist(path).map_err(|failure| failure.error)?;
    File::open(directory)?.sync_all()?;
    Ok(contents)
}

pub(super) fn summary(verb: &str, contents: &Contents) -> String {
    let (links, events) = (count(contents.links, "link"), count(contents.events, "event"));
    let (tokens, clicks) = (count(contents.tokens, "token"), count(contents.raw_clicks, "raw click"));
    let time = output::time(contents.created_at);
    format!("{verb} {links}, {events}, {tokens} and {clicks}, as of {time}.")
}

async fn write(sources: &Sources, file: impl Write, key: Option<&Key>) -> Result<Contents> {
    let bar = output::progress(None).with_message("backed up");
    let mut sealed = Sealed::start(bar.wrap_write(file), key)?;
    let contents = backup(sources, &mut sealed).await?;
    sealed.finish().context("cannot write the archive")?;
    Ok(contents)
}

pub fn keygen() -> Result<()> {
    output::line(Key::generate())?;
    output::note(
        "Put it in LINKSTONE_BACKUP_KEY, and keep a copy off this machine. No backup can be read without it.",
    );
    Ok(())
}
