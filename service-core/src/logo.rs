//! A domain's logo. Only PNG is taken: it cannot hold script, and it can be drawn into either kind of QR code.

use std::io::Cursor;

use png::{ColorType, Decoder, DecodingError, Limits, Transformations};

pub const MAX_LOGO_BYTES: usize = 128 * 1024;
const MAX_SIDE_PIXELS: u32 = 1024;
/// What the decoder may take beside the picture, as for a compressed colour profile.
const MAX_DECODER_BYTES: usize = 4 << 20;
const SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";

/// A logo as it looks on white.
pub struct Logo {
    pub width: usize,
    pub height: usize,
    /// Row by row.
    pub pixels: Vec<[u8; 3]>,
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidLogo {
    #[error("is larger than {} KiB; 256 pixels on its longer side are enough", MAX_LOGO_BYTES / 1024)]
    TooLarge,
    #[error("is SVG or other markup, which could hold script; export it as PNG")]
    Markup,
    #[error("is not a PNG file; export it as one")]
    NotPng,
    #[error("has {0} × {1} pixels, and may have {MAX_SIDE_PIXELS} on each side")]
    TooManyPixels(u32, u32),
    #[error("is a damaged PNG file ({0})")]
    Damaged(#[from] DecodingError),
}

impl Logo {
    /// The size is checked before any pixel is unpacked.
    pub fn decode(file: &[u8]) -> Result<Self, InvalidLogo> {
        if !file.starts_with(SIGNATURE) {
            let is_markup = file.trim_ascii_start().starts_with(b"<");
            return Err(if is_markup { InvalidLogo::Markup } else { InvalidLogo::NotPng });
        }
        if file.len() > MAX_LOGO_BYTES {
            return Err(InvalidLogo::TooLarge);
        }
        let mut decoder = Decoder::new_with_limits(Cursor::new(file), Limits { bytes: MAX_DECODER_BYTES });
        decoder.set_transformations(Transformations::normalize_to_color8());
        let (width, height) = decoder.read_header_info()?.size();
        if width.max(height) > MAX_SIDE_PIXELS {
            return Err(InvalidLogo::TooManyPixels(width, height));
        }
        let mut reader = decoder.read_info()?;
        let mut samples = vec![0; reader.output_buffer_size().ok_or(InvalidLogo::TooLarge)?];
        let frame = reader.next_frame(&mut samples)?;
        let pixels = samples[..frame.buffer_size()].chunks_exact(frame.color_type.samples());
        Ok(Self {
            width: frame.width as usize,
            height: frame.height as usize,
            pixels: pixels.map(|pixel| on_white(pixel, frame.color_type)).collect(),
        })
    }
}

fn on_white(pixel: &[u8], kind: ColorType) -> [u8; 3] {
    let (channels, opacity) = match kind {
        // A palette has been expanded, so `Indexed` does not occur.
        ColorType::Grayscale | ColorType::Indexed => return [pixel[0]; 3],
        ColorType::Rgb => return [pixel[0], pixel[1], pixel[2]],
        ColorType::GrayscaleAlpha => ([pixel[0]; 3], pixel[1]),
        ColorType::Rgba => ([pixel[0], pixel[1], pixel[2]], pixel[3]),
    };
    channels.map(|channel| 255 - (u32::from(255 - channel) * u32::from(opacity) / 255) as u8)
}
