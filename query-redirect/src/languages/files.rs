//! Reading Fluent files, and saying what is wrong with one.

use std::{
    collections::BTreeSet,
    fmt::Display,
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use fluent_bundle::FluentResource;
use fluent_syntax::ast::Entry;
use linkstone_domain::language_tag;

const MAX_FILES: usize = 256;
const MAX_FILE_BYTES: usize = 64 * 1024;

/// English comes first, and has every message.
const SHIPPED: [(&str, &str); 7] = [
    ("en", include_str!("../../languages/en.ftl")),
    ("de", include_str!("../../languages/de.ftl")),
    ("es", include_str!("../../languages/es.ftl")),
    ("fr", include_str!("../../languages/fr.ftl")),
    ("ja", include_str!("../../languages/ja.ftl")),
    ("pt", include_str!("../../languages/pt.ftl")),
    ("zh", include_str!("../../languages/zh.ftl")),
];

#[derive(Debug, thiserror::Error)]
#[error("--languages-dir: cannot use {}: {cause}", path.display())]
pub struct UnusableLanguage {
    path: PathBuf,
    cause: String,
}

pub(super) struct MessageFile {
    pub tag: String,
    pub resource: Arc<FluentResource>,
    path: PathBuf,
}

pub(super) fn shipped() -> Result<Vec<MessageFile>, UnusableLanguage> {
    let parse =
        |(tag, text): &(&str, &str)| MessageFile::parse(format!("{tag}.ftl").into(), (*tag).to_owned(), text);
    SHIPPED.iter().map(parse).collect()
}

/// Every `TAG.ftl` in a directory. Other files, and hidden ones such as editors leave, are passed over.
pub(super) fn read(dir: &Path) -> Result<Vec<MessageFile>, UnusableLanguage> {
    let mut files = Vec::<MessageFile>::new();
    for entry in fs::read_dir(dir).map_err(|cause| unusable(dir, cause))? {
        let path = entry.map_err(|cause| unusable(dir, cause))?.path();
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        if name.starts_with('.') || !path.extension().is_some_and(|end| end.eq_ignore_ascii_case("ftl")) {
            continue;
        }
        if files.len() == MAX_FILES {
            return Err(unusable(dir, format_args!("it has more than {MAX_FILES} languages")));
        }
        let tag = language_tag(&name).map_err(|cause| unusable(&path, format_args!("its name {cause}")))?;
        if let Some(other) = files.iter().find(|file| file.tag == tag) {
            return Err(unusable(&path, format_args!("{} is for the same language", other.path.display())));
        }
        let text = read_text(&path)?;
        files.push(MessageFile::parse(path, tag, text.trim_start_matches('\u{feff}'))?);
    }
    if files.is_empty() {
        tracing::warn!("--languages-dir: {} has no file such as nl.ftl", dir.display());
    }
    Ok(files)
}

impl MessageFile {
    pub fn parse(path: PathBuf, tag: String, text: &str) -> Result<Self, UnusableLanguage> {
        let errors = match FluentResource::try_new(text.to_owned()) {
            Ok(resource) => return Ok(Self { tag, resource: Arc::new(resource), path }),
            Err((_, errors)) => errors,
        };
        let describe = |error: &fluent_syntax::parser::ParserError| {
            let line = 1 + text.bytes().take(error.pos.start).filter(|byte| *byte == b'\n').count();
            format!("line {line}: {error}")
        };
        Err(unusable(&path, errors.first().map(describe).unwrap_or_default()))
    }

    pub fn messages(&self) -> impl Iterator<Item = &str> {
        self.resource.entries().filter_map(|entry| match entry {
            Entry::Message(message) => Some(message.id.name),
            _ => None,
        })
    }

    /// A name that is misspelt or repeated would leave a text unused, without a sign.
    pub fn check_names(&self, known: &BTreeSet<String>) -> Result<(), UnusableLanguage> {
        let mut seen = BTreeSet::new();
        for id in self.messages() {
            if !known.contains(id) {
                return Err(self.fault_in(id, "the pages have none of that name"));
            }
            if !seen.insert(id) {
                return Err(self.fault_in(id, "the file has it twice"));
            }
        }
        Ok(())
    }

    pub fn fault_in(&self, id: &str, cause: impl Display) -> UnusableLanguage {
        unusable(&self.path, format_args!("the message {id}: {cause}"))
    }
}

fn read_text(path: &Path) -> Result<String, UnusableLanguage> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|cause| unusable(path, cause))? > MAX_FILE_BYTES {
        return Err(unusable(path, format_args!("it is larger than {} KiB", MAX_FILE_BYTES / 1024)));
    }
    String::from_utf8(bytes).map_err(|_| unusable(path, "it is not in UTF-8; save it in that encoding"))
}

fn unusable(path: &Path, cause: impl Display) -> UnusableLanguage {
    UnusableLanguage { path: path.to_owned(), cause: cause.to_string() }
}
