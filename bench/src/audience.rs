//! Made-up visitors, about as varied as a real site's.

use linkstone_domain::click::{ByDimension, Click, Dimension, VisitorHash};
use linkstone_event_store::click_log::ClickBatch;
use rand::{RngExt, SeedableRng, rngs::StdRng};

/// Most clicks are someone's only one that day.
const PEOPLE: u32 = 2_000_000;

pub struct Audience {
    random: StdRng,
    texts: ByDimension<Vec<String>>,
}

impl Audience {
    pub fn new(seed: u64) -> Self {
        let words = |words: &str| words.split(' ').map(str::to_owned).collect();
        let texts = ByDimension::from_fn(|dimension| match dimension {
            Dimension::Country => {
                (0..120).map(|n| [b'A' + n % 26, b'A' + n / 26].map(char::from).iter().collect()).collect()
            }
            Dimension::Device => words("mobile desktop tablet other"),
            Dimension::Os => words("android ios windows macos linux other"),
            Dimension::Browser => words("chrome safari instagram edge firefox samsung facebook opera other"),
            Dimension::Source => words("none newsletter instagram poster linkedin podcast"),
            Dimension::Destination => words("1"),
            // The referrer, and any dimension that is added.
            _ => (0..500).map(|n| format!("{}-{n}.example", dimension.name())).collect(),
        });
        Self { random: StdRng::seed_from_u64(seed), texts }
    }

    /// Adds a person's click. Each dimension is drawn by itself, by Zipf's law, which is harder to pack than real clicks.
    pub fn visit(&mut self, batch: &mut ClickBatch, click: Click) {
        let Self { random, texts } = self;
        let visitor = VisitorHash::new(random.random_range(1..=PEOPLE).wrapping_mul(0x9e37_79b9));
        let texts =
            ByDimension::from_fn(|dimension| texts[dimension][zipf(random, texts[dimension].len())].as_str());
        batch.push(Click { visitor, ..click }, texts);
    }
}

/// An index below `count`. The nth is drawn about 1/n as often as the first.
pub fn zipf(random: &mut StdRng, count: usize) -> usize {
    (((count + 1) as f64).powf(random.random()) as usize).clamp(1, count) - 1
}
