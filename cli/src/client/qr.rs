//! `linkstone link qr`.

use std::{
    fs,
    io::{self, IsTerminal, Read, Write},
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};

use super::find::LinkSelector;
use crate::output;

/// Several times the largest picture.
const MAX_PICTURE_BYTES: u64 = 16 << 20;

#[derive(clap::Args)]
#[command(mut_arg("json", |flag| flag.hide(true)))]
pub struct QrCommand {
    #[command(flatten)]
    target: LinkSelector,
    /// The file to write [default: stdout]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// [default: png for a file that ends in .png, else svg]
    #[arg(long, value_parser = ["svg", "png"])]
    format: Option<String>,
    /// Adds ?utm_source=NAME to the code, so that reports tell its scans apart
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Such as 0b7285, or none for black [default: the colour of the domain's brand]
    #[arg(long)]
    color: Option<String>,
    /// Leave out the logo of the domain's brand
    #[arg(long)]
    no_logo: bool,
    /// Width and height, from 64 to 2048 [default: 512]
    #[arg(long, value_name = "PIXELS")]
    size: Option<String>,
}

impl QrCommand {
    pub fn run(self) -> Result<()> {
        ensure!(!self.target.json, "a QR code is a picture, so leave out --json");
        let file = self.output.as_deref().filter(|path| path.as_os_str() != "-");
        ensure!(
            file.is_some() || !io::stdout().is_terminal(),
            "a picture cannot be shown here\nName a file with --output qr.svg or --output qr.png."
        );
        let is_png =
            file.and_then(|path| path.extension()).is_some_and(|end| end.eq_ignore_ascii_case("png"));
        let format = self.format.as_deref().unwrap_or(if is_png { "png" } else { "svg" });
        let query = [
            ("source", self.source.as_deref()),
            ("color", self.color.as_deref()),
            ("logo", self.no_logo.then_some("false")),
            ("size", self.size.as_deref()),
        ];
        let (api, link) = self.target.find()?;
        let mut picture = Vec::new();
        let answer = api.download(&format!("{link}/qr.{format}"), &query)?;
        answer.take(MAX_PICTURE_BYTES).read_to_end(&mut picture).context("the picture broke off")?;

        let Some(path) = file else {
            let mut stdout = io::stdout().lock();
            stdout.write_all(&picture)?;
            return Ok(stdout.flush()?);
        };
        fs::write(path, picture).with_context(|| format!("cannot write {}", path.display()))?;
        output::note(format_args!("Wrote {}.", path.display()));
        Ok(())
    }
}
