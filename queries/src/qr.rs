//! A link's short URL as a QR code: what it holds, and which look it may have.

mod picture;

use linkstone_api_types::QrQuery;
use linkstone_domain::{Brand, Color};
use linkstone_service_core::{Caller, Problem, Result, input};
use uuid::Uuid;

use self::picture::Picture;
use crate::Queries;

const DEFAULT_PIXELS: usize = 512;
const MIN_PIXELS: usize = 64;
const MAX_PIXELS: usize = 2048;
/// Against the white ground. Scanners see only brightness, and print and poor light take some of the difference away.
const MIN_CONTRAST: f64 = 3.0;
const MAX_SOURCE_CHARS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QrFormat {
    Svg,
    Png,
}

impl Queries {
    /// A square picture. Its ground is white in every colour scheme, and it holds no owner's text.
    pub async fn qr(&self, caller: &Caller, id: Uuid, format: QrFormat, query: &QrQuery) -> Result<Vec<u8>> {
        let size = input::parameter("size", &query.size)?;
        let pixels = input::number("size", size, DEFAULT_PIXELS, MIN_PIXELS..=MAX_PIXELS)?;
        let suffix = query_string(input::parameter("source", &query.source)?)?;
        let link = self.core.load(caller, id).await?.link;
        let url = self.core.short_url(&link) + &suffix;

        // A copy may be a second old, and a code that is printed with the last logo cannot be taken back.
        let domains = self.core.reread_domains().await?;
        let brand = domains.brand(link.domain.as_ref()).cloned().unwrap_or_default();
        let color = color(input::parameter("color", &query.color)?, &brand)?;
        let Some(logo) = self.logo(input::parameter("logo", &query.logo)?, &brand).await? else {
            return Picture::new(&url, pixels, color, None)?.draw(format);
        };
        // A picture with a logo takes tens of milliseconds, which must not hold up the threads that redirect.
        let turn = self.qr_drawings.clone().acquire_owned().await.map_err(Problem::unavailable)?;
        let drawing = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            Picture::new(&url, pixels, color, Some(&logo))?.draw(format)
        });
        drawing.await.map_err(Problem::unavailable)?
    }

    async fn logo(&self, asked: Option<&str>, brand: &Brand) -> Result<Option<Vec<u8>>> {
        match (asked, &brand.logo) {
            (Some("false" | "0" | "none"), _) | (None, None) => Ok(None),
            (Some("true" | "1" | "brand") | None, Some(logo)) => {
                Ok(self.core.stores.store.log.file(logo).await?)
            }
            (Some("true" | "1" | "brand"), None) => Err(Problem::invalid(
                "logo",
                "cannot be drawn, since the link's domain has none; an admin sets it in the domain's brand",
            )),
            (Some(_), _) => Err(Problem::invalid("logo", "must be true or false")),
        }
    }
}

impl QrFormat {
    pub fn content_type(self) -> &'static str {
        match self {
            Self::Svg => "image/svg+xml",
            Self::Png => "image/png",
        }
    }
}

/// An `svg` element, for a page to hold.
pub fn qr_element(text: &str, pixels: usize) -> Result<String> {
    let file = Picture::new(text, pixels, Color::BLACK, None)?.draw(QrFormat::Svg)?;
    Ok(String::from_utf8_lossy(&file).into_owned())
}

/// Reports would count any other source as `other`.
fn query_string(source: Option<&str>) -> Result<String> {
    let Some(source) = source else { return Ok(String::new()) };
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '-');
    if source.len() > MAX_SOURCE_CHARS || !source.chars().all(is_allowed) {
        let cause = format_args!("must be 1 to {MAX_SOURCE_CHARS} letters, digits or _ . -, such as poster");
        return Err(Problem::invalid("source", cause));
    }
    Ok(format!("?utm_source={source}"))
}

/// A brand's colour that is too light gives way to black, unless it was asked for.
fn color(asked: Option<&str>, brand: &Brand) -> Result<Color> {
    let is_readable = |color: &Color| color.contrast_with(Color::WHITE) >= MIN_CONTRAST;
    let color = match asked {
        None => return Ok(brand.color.filter(is_readable).unwrap_or(Color::BLACK)),
        Some("none" | "false" | "black") => Color::BLACK,
        Some("brand" | "true") => brand.color.ok_or_else(|| {
            Problem::invalid("color", "cannot be the brand's, since the link's domain has none")
        })?,
        Some(text) => text
            .parse()
            .map_err(|cause| Problem::invalid("color", format_args!("{cause}, or else brand or none")))?,
    };
    if !is_readable(&color) {
        // Rounded down, so that a colour which just fails is not said to have enough.
        let contrast = (color.contrast_with(Color::WHITE) * 10.0).floor() / 10.0;
        let cause = format_args!(
            "{color} is too light to be scanned: its contrast with white is {contrast:.1} to 1, and must be {MIN_CONTRAST} to 1"
        );
        return Err(Problem::invalid("color", cause));
    }
    Ok(color)
}
