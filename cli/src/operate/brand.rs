//! The flags of `linkstone domain set` for a domain's brand and well-known files.

use std::{collections::BTreeMap, fs::File, io::Read, path::Path};

use anyhow::{Context, Result, ensure};
use linkstone_api_types::{BrandEdit, DomainView, logo_file, logo_url};
use serde_json::Value;

/// More than any logo or well-known file may have, so that the service is the one to say what is allowed.
const MAX_READ_BYTES: u64 = 512 * 1024;

#[derive(clap::Args)]
#[command(next_help_heading = "Visitors' pages")]
pub struct BrandFlags {
    /// The name on its visitors' pages; "" for none
    #[arg(long, value_name = "TEXT", alias = "name", group = "change")]
    brand_name: Option<String>,
    /// A PNG file for its pages, its favicon and its QR codes; "" for none
    #[arg(long, value_name = "FILE", alias = "brand-logo", group = "change")]
    logo: Option<String>,
    /// The colour of its pages and QR codes, such as 0b7285; "" for none
    #[arg(long, alias = "brand-color", group = "change")]
    color: Option<String>,
    /// For visitors who ask for no language that the pages speak, such as de; "" for English
    #[arg(long, value_name = "TAG", alias = "brand-language", group = "change")]
    language: Option<String>,
    /// Serve a file as /.well-known/NAME, by default under its own name; NAME= removes one. May be repeated, and the other
    /// files stay
    #[arg(long, value_name = "[NAME=]FILE", group = "change")]
    well_known: Vec<String>,
}

impl BrandFlags {
    /// `None` if no flag is about the brand.
    pub fn brand(&self) -> Result<Option<BrandEdit>> {
        if [&self.brand_name, &self.logo, &self.color, &self.language].iter().all(|flag| flag.is_none()) {
            return Ok(None);
        }
        let logo = match self.logo.as_deref() {
            None => None,
            Some("") => Some(None),
            Some(path) => Some(Some(logo_url(&read(path)?))),
        };
        Ok(Some(BrandEdit {
            name: self.brand_name.clone().map(Some),
            logo,
            color: self.color.clone().map(Some),
            language: self.language.clone().map(Some),
        }))
    }

    /// All the files that the domain is to have. `None` if no flag is about them.
    pub fn well_known(&self, before: &DomainView) -> Result<Option<BTreeMap<String, Value>>> {
        if self.well_known.is_empty() {
            return Ok(None);
        }
        let mut changes = Vec::new();
        for given in &self.well_known {
            let own_name = Path::new(given).file_name().and_then(|name| name.to_str()).unwrap_or_default();
            let (name, path) = given.split_once('=').unwrap_or((own_name, given));
            if path.is_empty() {
                ensure!(!name.is_empty(), "--well-known needs a file, or NAME= to remove one");
                changes.push((name, None));
                continue;
            }
            let text =
                String::from_utf8(read(path)?).with_context(|| format!("{path} is not text in UTF-8"))?;
            changes.push((name, Some(text)));
        }
        Ok(Some(before.well_known_with(changes)))
    }
}

/// Names and values. A value is empty if it is not set.
pub fn describe(domain: &DomainView) -> [(&'static str, String); 5] {
    let brand = &domain.brand;
    let logo = brand.logo.as_deref().and_then(logo_file);
    [
        ("Name", brand.name.clone().unwrap_or_default()),
        ("Logo", logo.map(|file| format!("a PNG file of {} bytes", file.len())).unwrap_or_default()),
        ("Colour", brand.color.clone().unwrap_or_default()),
        ("Language", brand.language.clone().unwrap_or_default()),
        ("Well-known files", Vec::from_iter(domain.well_known.keys().cloned()).join(", ")),
    ]
}

fn read(path: &str) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_READ_BYTES + 1).read_to_end(&mut content));
    let bytes = read.with_context(|| format!("cannot read {path}"))?;
    ensure!(
        bytes as u64 <= MAX_READ_BYTES,
        "{path} is too large; a logo or a well-known file may have 128 KiB"
    );
    Ok(content)
}
