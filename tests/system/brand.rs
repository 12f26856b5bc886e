//! A domain's brand and well-known files, and the pages that its visitors see.

mod files;
mod pages;

use base64::prelude::{BASE64_STANDARD, Engine};
use linkstone_tests::{Response, Server};
use serde_json::{Value, json};

pub const GO: &str = "/v1/domains/go.example";
/// Enough of a right-to-left language for the 404 and the + page.
pub const ARABIC: &str = "not-found-title = الرابط غير موجود
not-found-text = تحقق من العنوان. ربما انتهت صلاحية الرابط.
about-title = حول هذا الرابط
about-leads-to = يؤدي إلى
rule-for = لـ { $conditions }
rule-country = البلد { $values }
";

/// An orange disc with a dark middle, on a clear ground.
pub fn logo(width: u32, height: u32) -> Vec<u8> {
    png(width, height, |x, y| {
        let across = 2.0 * (f64::from(x) + 0.5) / f64::from(width) - 1.0;
        let down = 2.0 * (f64::from(y) + 0.5) / f64::from(height) - 1.0;
        match across.hypot(down) {
            ..0.4 => [20, 20, 60, 255],
            0.4..1.0 => [240, 90, 10, 255],
            _ => [0; 4],
        }
    })
}

pub fn png(width: u32, height: u32, mut pixel: impl FnMut(u32, u32) -> [u8; 4]) -> Vec<u8> {
    let samples = Vec::from_iter((0..width * height).flat_map(|at| pixel(at % width, at / width)));
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgba);
    let mut writer = encoder.write_header().unwrap();
    writer.write_image_data(&samples).unwrap();
    writer.finish().unwrap();
    file
}

pub fn data_url(file: &[u8]) -> String {
    format!("data:image/png;base64,{}", BASE64_STANDARD.encode(file))
}

pub fn acme() -> Value {
    json!({"name": "Acme <&> Co", "logo": data_url(&logo(96, 96)), "color": "#0b7285", "language": "fr"})
}

pub fn on_go(server: &Server, path: &str) -> Response {
    server.visitor.request("GET", path).header("Host", "go.example").send()
}
