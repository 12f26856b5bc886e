//! Drawing a QR code.

use std::{io::Write, ops::Range};

use fast_qr::{ECL, QRBuilder, QRCode};
use linkstone_api_types::logo_url;
use linkstone_domain::Color;
use linkstone_service_core::{Logo, Problem, Result};
use png::{BitDepth, ColorType, EncodingError};

use super::QrFormat;

/// The white border that scanners need.
const QUIET_MODULES: usize = 4;
/// Below this scanners fail, so a long URL gets a larger picture than was asked for.
const MIN_MODULE_PIXELS: usize = 2;
/// The logo's square has at most a quarter of the code's width. So it hides 6% of a code that can lose 30%.
const WIDTHS_PER_LOGO: usize = 4;

pub(super) struct Picture<'a> {
    code: QRCode,
    pixels: usize,
    color: Color,
    /// A PNG file.
    logo: Option<&'a [u8]>,
    /// The rows and columns that are left white for the logo. Empty without one.
    hole: Range<usize>,
}

impl<'a> Picture<'a> {
    pub fn new(text: &str, pixels: usize, color: Color, logo: Option<&'a [u8]>) -> Result<Self> {
        let (correction, too_long) = match logo {
            Some(_) => (ECL::H, "is too long for a QR code with a logo; ask for one with logo=false"),
            None => (ECL::M, "is too long for a QR code"),
        };
        let code = QRBuilder::new(text).ecl(correction).build();
        let code = code.map_err(|_| Problem::invalid("the short URL", too_long))?;
        let mut hole = 0..0;
        if logo.is_some() {
            // A code's width is odd, so only an odd number of modules can be in its middle.
            let half = (code.size / WIDTHS_PER_LOGO - 1) / 2;
            hole = code.size / 2 - half..code.size / 2 + half + 1;
        }
        let pixels = pixels.max((code.size + 2 * QUIET_MODULES) * MIN_MODULE_PIXELS);
        Ok(Self { code, pixels, color, logo, hole })
    }

    pub fn draw(&self, format: QrFormat) -> Result<Vec<u8>> {
        let file = match (format, self.logo) {
            (QrFormat::Svg, _) => return Ok(self.svg().into_bytes()),
            (QrFormat::Png, None) => self.png_of_two_colors(),
            (QrFormat::Png, Some(logo)) => self.png_with(&Logo::decode(logo).map_err(Problem::unavailable)?),
        };
        file.map_err(Problem::unavailable)
    }

    /// One path with a rectangle for each run of dark modules, so that no seam shows when it is scaled.
    fn svg(&self) -> String {
        let mut path = String::new();
        for row in 0..self.code.size {
            let modules = Vec::from_iter((0..self.code.size).map(|column| self.is_dark(row, column)));
            let mut x = QUIET_MODULES;
            let y = QUIET_MODULES + row;
            for run in modules.chunk_by(|a, b| a == b) {
                let length = run.len();
                if run[0] {
                    path += &format!("M{x} {y}h{length}v1h-{length}z");
                }
                x += length;
            }
        }
        let mut image = String::new();
        if let Some(logo) = self.logo {
            // Half a module stays white around it. Programs for print know only the older `xlink:href`.
            let at = (QUIET_MODULES + self.hole.start) as f64 + 0.5;
            let width = self.hole.len() - 1;
            image = format!(
                "<image xmlns:xlink=\"http://www.w3.org/1999/xlink\" x=\"{at}\" y=\"{at}\" width=\"{width}\" \
                 height=\"{width}\" xlink:href=\"{}\"/>",
                logo_url(logo)
            );
        }
        let Self { pixels, color, .. } = self;
        let side = self.code.size + 2 * QUIET_MODULES;
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{pixels}\" height=\"{pixels}\" \
             viewBox=\"0 0 {side} {side}\" shape-rendering=\"crispEdges\">\
             <path fill=\"#fff\" d=\"M0 0h{side}v{side}H0z\"/><path fill=\"{color}\" d=\"{path}\"/>{image}</svg>\n"
        )
    }

    /// One bit a pixel.
    fn png_of_two_colors(&self) -> Result<Vec<u8>, EncodingError> {
        let line_bytes = self.pixels.div_ceil(8);
        let mut bitmap = vec![0xff; line_bytes * self.border()];
        for row in 0..self.code.size {
            let mut line = vec![0xff_u8; line_bytes];
            for x in self.dark_pixels(row) {
                line[x / 8] &= !(0x80 >> (x % 8));
            }
            bitmap.extend(line.repeat(self.scale()));
        }
        bitmap.resize(line_bytes * self.pixels, 0xff);

        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, self.pixels as u32, self.pixels as u32);
        encoder.set_depth(BitDepth::One);
        if self.color == Color::BLACK {
            encoder.set_color(ColorType::Grayscale);
        } else {
            encoder.set_color(ColorType::Indexed);
            encoder.set_palette([self.color.0, Color::WHITE.0].concat());
        }
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&bitmap)?;
        writer.finish()?;
        Ok(file)
    }

    /// Written line by line, since the largest picture has 12 MiB of pixels.
    fn png_with(&self, logo: &Logo) -> Result<Vec<u8>, EncodingError> {
        let logo = fitted(logo, (self.hole.len() - 1) * self.scale());
        let left = (self.pixels - logo.width) / 2;
        let top = (self.pixels - logo.height) / 2;

        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, self.pixels as u32, self.pixels as u32);
        encoder.set_color(ColorType::Rgb);
        // Most lines are the same as the one above.
        encoder.set_filter(png::Filter::Up);
        let mut writer = encoder.write_header()?;
        let mut lines = writer.stream_writer()?;
        let mut line = vec![Color::WHITE.0; self.pixels];
        let mut drawn_row = None;
        for y in 0..self.pixels {
            let row =
                y.checked_sub(self.border()).map(|y| y / self.scale()).filter(|row| *row < self.code.size);
            if row != drawn_row || y == top + logo.height {
                line.fill(Color::WHITE.0);
                for x in row.into_iter().flat_map(|row| self.dark_pixels(row)) {
                    line[x] = self.color.0;
                }
                drawn_row = row;
            }
            if (top..top + logo.height).contains(&y) {
                line[left..][..logo.width]
                    .copy_from_slice(&logo.pixels[(y - top) * logo.width..][..logo.width]);
            }
            lines.write_all(line.as_flattened())?;
        }
        lines.finish()?;
        writer.finish()?;
        Ok(file)
    }

    fn is_dark(&self, row: usize, column: usize) -> bool {
        self.code[row][column].value() && !(self.hole.contains(&row) && self.hole.contains(&column))
    }

    fn dark_pixels(&self, row: usize) -> impl Iterator<Item = usize> {
        let columns = (0..self.code.size).filter(move |column| self.is_dark(row, *column));
        columns.flat_map(|column| {
            let start = self.border() + column * self.scale();
            start..start + self.scale()
        })
    }

    /// In a PNG file every module has the same whole number of pixels, and the border takes what is left.
    fn scale(&self) -> usize {
        self.pixels / (self.code.size + 2 * QUIET_MODULES)
    }

    fn border(&self) -> usize {
        (self.pixels - self.code.size * self.scale()) / 2
    }
}

/// The logo with its longer side at this length. Each pixel is the mean of those that it covers.
fn fitted(logo: &Logo, side: usize) -> Logo {
    let longer = logo.width.max(logo.height);
    let width = (logo.width * side / longer).max(1);
    let height = (logo.height * side / longer).max(1);
    let covered = |at: usize, new: usize, old: usize| at * old / new..((at + 1) * old).div_ceil(new);
    let mut pixels = Vec::with_capacity(width * height);
    for y in 0..height {
        for x in 0..width {
            let rows = covered(y, height, logo.height);
            let columns = covered(x, width, logo.width);
            let count = rows.len() * columns.len();
            let mut sums = [0; 3];
            for pixel in rows.flat_map(|row| &logo.pixels[row * logo.width..][columns.clone()]) {
                for (sum, channel) in sums.iter_mut().zip(pixel) {
                    *sum += usize::from(*channel);
                }
            }
            pixels.push(sums.map(|sum| (sum / count) as u8));
        }
    }
    Logo { width, height, pixels }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_picture_has_the_size_asked_for_unless_the_url_needs_more() {
        let width = |url: &str, pixels| {
            let file = Picture::new(url, pixels, Color::BLACK, None).unwrap().draw(QrFormat::Png).unwrap();
            png::Decoder::new(std::io::Cursor::new(file)).read_info().unwrap().info().width
        };
        assert_eq!([width("https://s.example/a", 333), width("https://s.example/a", 2048)], [333, 2048]);
        assert!(width(&format!("https://s.example/{}", "%C3%BC".repeat(127)), 64) > 200);
    }

    #[test]
    fn a_logo_of_any_shape_keeps_it_and_stays_in_its_square() {
        for (width, height, expected) in
            [(1, 1, (8, 8)), (1024, 1, (8, 1)), (3, 1024, (1, 8)), (20, 10, (8, 4))]
        {
            let logo = fitted(&Logo { width, height, pixels: vec![[9, 99, 199]; width * height] }, 8);
            assert_eq!((logo.width, logo.height), expected);
            assert!(logo.pixels.iter().all(|pixel| *pixel == [9, 99, 199]));
        }
    }
}
