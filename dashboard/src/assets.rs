//! The files that pages load, embedded in the binary.

use std::sync::LazyLock;

use axum::{
    extract::{Path, RawQuery},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};

use crate::{form::digest, world};

/// Name, media type and content.
const ASSETS: [(&str, &str, &str); 7] = [
    ("dashboard.css", "text/css; charset=utf-8", include_str!("../assets/dashboard.css")),
    ("dashboard.js", "text/javascript; charset=utf-8", include_str!("../assets/dashboard.js")),
    ("drafts.js", "text/javascript; charset=utf-8", include_str!("../assets/drafts.js")),
    ("chart.js", "text/javascript; charset=utf-8", include_str!("../assets/chart.js")),
    ("shared.js", "text/javascript; charset=utf-8", include_str!("../assets/shared.js")),
    ("map.svg", "image/svg+xml", world::MAP),
    ("icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

/// The query of every asset's URL. It changes with their content.
pub(crate) static VERSION: LazyLock<String> =
    LazyLock::new(|| digest(ASSETS.map(|(_, _, content)| content))[..12].to_owned());

pub(crate) async fn serve(Path(name): Path<String>, RawQuery(version): RawQuery) -> Response {
    let Some((_, media_type, content)) = ASSETS.into_iter().find(|(known, ..)| *known == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    // During a rolling upgrade, one version's page may ask a node of the other.
    let caching = if version.as_ref() == Some(&VERSION) {
        "public, max-age=31536000, immutable"
    } else {
        "private, no-store"
    };
    ([(header::CONTENT_TYPE, media_type), (header::CACHE_CONTROL, caching)], content).into_response()
}
