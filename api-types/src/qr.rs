//! QR codes.

use serde::Deserialize;
use utoipa::IntoParams;

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct QrQuery {
    /// Width and height in pixels. A URL that cannot be scanned so small gets a larger picture.
    #[param(value_type = Option<u32>, minimum = 64, maximum = 2048, default = 512)]
    pub size: Option<String>,
    /// Adds `?utm_source=` with this value to the code, so that reports tell its scans apart. 1 to 32 letters, digits or `_ . -`.
    #[param(example = "poster")]
    pub source: Option<String>,
    /// Hexadecimal digits, `brand`, or `none` for black. It is refused if its contrast with white is below 3 to 1. By
    /// default it is the colour of the domain's brand, or black if that is too light.
    #[param(example = "0b7285")]
    pub color: Option<String>,
    /// Whether the logo of the domain's brand is in the middle. By default it is, if there is one.
    #[param(value_type = Option<bool>)]
    pub logo: Option<String>,
}
