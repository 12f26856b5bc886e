//! A colour, and how well it can be told from another.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// Red, green and blue in sRGB. It is written as `#1d4ed8`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Color(pub [u8; 3]);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("must be 6 or 3 hexadecimal digits, such as #1d4ed8")]
pub struct InvalidColor;

impl Color {
    pub const BLACK: Self = Self([0; 3]);
    pub const WHITE: Self = Self([255; 3]);

    /// As WCAG defines it: from 1 for equal colours to 21 for black and white.
    pub fn contrast_with(self, other: Self) -> f64 {
        let own = self.luminance() + 0.05;
        let other = other.luminance() + 0.05;
        own.max(other) / own.min(other)
    }

    /// Black or white, whichever is easier to read on this colour. Its contrast is always above 4.5.
    pub fn ink(self) -> Self {
        if self.contrast_with(Self::WHITE) >= self.contrast_with(Self::BLACK) {
            Self::WHITE
        } else {
            Self::BLACK
        }
    }

    fn luminance(self) -> f64 {
        let [red, green, blue] = self.0.map(|channel| {
            let value = f64::from(channel) / 255.0;
            if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) }
        });
        0.2126 * red + 0.7152 * green + 0.0722 * blue
    }
}

impl FromStr for Color {
    type Err = InvalidColor;

    /// The `#` may be left out, since shells and URLs give it another meaning.
    fn from_str(text: &str) -> Result<Self, InvalidColor> {
        let text = text.trim();
        let mut digits = Vec::new();
        for character in text.strip_prefix('#').unwrap_or(text).chars().take(7) {
            digits.push(character.to_digit(16).ok_or(InvalidColor)? as u8);
        }
        match digits[..] {
            [red, green, blue] => Ok(Self([red * 17, green * 17, blue * 17])),
            [_, _, _, _, _, _] => Ok(Self([0, 2, 4].map(|at| digits[at] * 16 + digits[at + 1]))),
            _ => Err(InvalidColor),
        }
    }
}

impl fmt::Display for Color {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [red, green, blue] = self.0;
        write!(f, "#{red:02x}{green:02x}{blue:02x}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_hexadecimal_colours_are_read() {
        for (text, expected) in [("#1D4ed8", "#1d4ed8"), ("1d4ed8", "#1d4ed8"), (" #f80 ", "#ff8800")] {
            assert_eq!(text.parse::<Color>().unwrap().to_string(), expected);
        }
        for text in ["", "#", "red", "#12345", "#1234567", "+12345", "#fff;x:y", "ééé"] {
            assert_eq!(text.parse::<Color>(), Err(InvalidColor), "{text}");
        }
    }

    #[test]
    fn text_is_readable_on_every_colour() {
        assert_eq!(format!("{:.2}", Color([0x76; 3]).contrast_with(Color::WHITE)), "4.54");
        for number in (0..1_u32 << 24).step_by(211) {
            let [_, channels @ ..] = number.to_be_bytes();
            let color = Color(channels);
            assert!(color.ink().contrast_with(color) > 4.5, "{color}");
        }
    }
}
