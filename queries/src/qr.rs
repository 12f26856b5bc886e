//! A link's short URL as a QR code.

use fast_qr::{ECL, QRBuilder, QRCode};
use linkstone_service_core::{Caller, Problem, Result, input};
use uuid::Uuid;

use crate::Queries;

const DEFAULT_PIXELS: usize = 512;
const MIN_PIXELS: usize = 64;
const MAX_PIXELS: usize = 2048;
/// The white border that scanners need.
const QUIET_MODULES: usize = 4;
/// Below this scanners fail, so a long URL gets a larger picture than was asked for.
const MIN_MODULE_PIXELS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QrFormat {
    Svg,
    Png,
}

impl Queries {
    /// A square picture, `size` pixels wide. It is black on white in every colour scheme, and holds no owner's text.
    pub async fn qr(
        &self,
        caller: &Caller,
        id: Uuid,
        format: QrFormat,
        size: Option<&str>,
    ) -> Result<Vec<u8>> {
        let pixels = input::number("size", size, DEFAULT_PIXELS, MIN_PIXELS..=MAX_PIXELS)?;
        draw(&self.core.short_url(&self.core.load(caller, id).await?.link), format, pixels)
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
    Ok(String::from_utf8_lossy(&draw(text, QrFormat::Svg, pixels)?).into_owned())
}

fn draw(url: &str, format: QrFormat, pixels: usize) -> Result<Vec<u8>> {
    let code = QRBuilder::new(url).ecl(ECL::M).build();
    let code = code.map_err(|_| Problem::invalid("the short URL", "is too long for a QR code"))?;
    let pixels = pixels.max(side_modules(&code) * MIN_MODULE_PIXELS);
    match format {
        QrFormat::Svg => Ok(svg(&code, pixels).into_bytes()),
        QrFormat::Png => png(&code, pixels).map_err(Problem::unavailable),
    }
}

/// One path with a rectangle for each run of dark modules, so that no seam shows when it is scaled.
fn svg(code: &QRCode, pixels: usize) -> String {
    let mut path = String::new();
    for row in 0..code.size {
        let (mut x, y) = (QUIET_MODULES, QUIET_MODULES + row);
        for run in code[row].chunk_by(|a, b| a.value() == b.value()) {
            let length = run.len();
            if run[0].value() {
                path += &format!("M{x} {y}h{length}v1h-{length}z");
            }
            x += length;
        }
    }
    let side = side_modules(code);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{pixels}\" height=\"{pixels}\" \
         viewBox=\"0 0 {side} {side}\" shape-rendering=\"crispEdges\">\
         <path fill=\"#fff\" d=\"M0 0h{side}v{side}H0z\"/><path fill=\"#000\" d=\"{path}\"/></svg>\n"
    )
}

/// One bit a pixel. Every module has the same whole number of pixels, and the border takes what is left.
fn png(code: &QRCode, pixels: usize) -> Result<Vec<u8>, png::EncodingError> {
    let scale = pixels / side_modules(code);
    let border = (pixels - code.size * scale) / 2;
    let line_bytes = pixels.div_ceil(8);
    let mut bitmap = vec![0xff; line_bytes * border];
    for row in 0..code.size {
        let mut line = vec![0xff_u8; line_bytes];
        for x in (border..border + code.size * scale).filter(|x| code[row][(x - border) / scale].value()) {
            line[x / 8] &= !(0x80 >> (x % 8));
        }
        bitmap.extend(line.repeat(scale));
    }
    bitmap.resize(line_bytes * pixels, 0xff);

    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, pixels as u32, pixels as u32);
    encoder.set_color(png::ColorType::Grayscale);
    encoder.set_depth(png::BitDepth::One);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&bitmap)?;
    writer.finish()?;
    Ok(file)
}

fn side_modules(code: &QRCode) -> usize {
    code.size + 2 * QUIET_MODULES
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_picture_has_the_size_asked_for_unless_the_url_needs_more() {
        let width = |url: &str, pixels| {
            let file = std::io::Cursor::new(draw(url, QrFormat::Png, pixels).unwrap());
            png::Decoder::new(file).read_info().unwrap().info().width
        };
        assert_eq!(
            [width("https://s.example/a", 333), width("https://s.example/a", MAX_PIXELS)],
            [333, 2048]
        );
        assert!(width(&format!("https://s.example/{}", "%C3%BC".repeat(127)), MIN_PIXELS) > 200);
    }
}
