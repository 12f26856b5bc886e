//! Made-up clicks, about as varied as a real site's.

use chrono::Utc;
use linkstone_domain::click::{ByDimension, Click, Dimension, VisitorHash};
use linkstone_event_store::click_log::{ClickBatch, ClickLog};
use linkstone_sql::{Db, Durability};
use linkstone_tests::Deployment;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use uuid::Uuid;

pub const DAYS: u64 = 30;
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

/// Clicks that fall evenly on the last 29 days. They are the same each time.
pub struct Clicks<'a> {
    pub count: usize,
    pub pick: Box<dyn Fn(&mut StdRng) -> Uuid + 'a>,
}

impl<'a> Clicks<'a> {
    pub fn evenly(links: &'a [Uuid], count: usize) -> Self {
        Self { count, pick: Box::new(|random| links[random.random_range(0..links.len())]) }
    }

    pub fn batches(self) -> impl Iterator<Item = ClickBatch> {
        let span_ms = (DAYS as i64 - 1) * 86_400_000;
        let first_ms = Utc::now().timestamp_millis() - span_ms;
        let producer = Uuid::new_v4();
        let mut audience = Audience::new(1);
        (0..self.count).step_by(ClickBatch::MAX_CLICKS).map(move |first| {
            let mut batch = ClickBatch { producer, first_sequence: first as u64, ..ClickBatch::default() };
            for n in first..self.count.min(first + ClickBatch::MAX_CLICKS) {
                let link = (self.pick)(&mut audience.random);
                let at_ms = first_ms + span_ms * n as i64 / self.count as i64;
                audience.visit(&mut batch, Click { link, at_ms, ..Click::default() });
            }
            batch
        })
    }

    /// Straight into the click log, which is in the data directory unless there is a `database_url`.
    pub fn append(self, deployment: &Deployment, database_url: Option<&str>) {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let db = match database_url {
                Some(url) => Db::postgres(url, 1).unwrap(),
                None => Db::sqlite(&deployment.data_dir().join("clicks.db"), Durability::Full).await.unwrap(),
            };
            let log = ClickLog::new(db.clone());
            for batch in self.batches() {
                log.append(&[batch.encode()], None).await.unwrap();
            }
            db.close().await;
        });
    }
}
