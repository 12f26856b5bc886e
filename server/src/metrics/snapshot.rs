//! The figures of one scrape, and their way into prometheus-client's encoder.

use std::{
    fmt,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use linkstone_query_redirect::Histogram;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet, text},
    metrics::MetricType,
    registry::Registry,
};

type Label = (&'static str, &'static str);

#[derive(Debug, Default)]
pub struct MetricsSnapshot(Vec<Metric>);

#[derive(Debug)]
pub struct Metric {
    name: &'static str,
    help: &'static str,
    kind: MetricType,
    series: Vec<(Option<Label>, Sample)>,
}

#[derive(Debug)]
pub enum Sample {
    Count(u64),
    Level(f64),
    Buckets { sum: f64, buckets: Vec<(f64, u64)> },
}

impl MetricsSnapshot {
    /// The name gets `linkstone_` in front, and `_total` behind.
    pub fn counter(&mut self, name: &'static str, help: &'static str) -> &mut Metric {
        self.add(name, help, MetricType::Counter)
    }

    pub fn gauge(&mut self, name: &'static str, help: &'static str) -> &mut Metric {
        self.add(name, help, MetricType::Gauge)
    }

    pub fn histogram(&mut self, name: &'static str, help: &'static str) -> &mut Metric {
        self.add(name, help, MetricType::Histogram)
    }

    pub fn into_text(self) -> Result<String, fmt::Error> {
        let (mut registry, mut out) = (Registry::with_prefix("linkstone"), String::new());
        registry.register_collector(Box::new(self));
        text::encode(&mut out, &registry).map(|()| out)
    }

    fn add(&mut self, name: &'static str, help: &'static str, kind: MetricType) -> &mut Metric {
        self.0.push_mut(Metric { name, help, kind, series: Vec::new() })
    }
}

impl Metric {
    /// The one series of a metric without labels.
    pub fn set(&mut self, sample: impl Into<Sample>) {
        self.series.push((None, sample.into()));
    }

    /// A series for each value of a label.
    pub fn set_by<S: Into<Sample>>(
        &mut self,
        label: &'static str,
        series: impl IntoIterator<Item = (&'static str, S)>,
    ) {
        self.series.extend(series.into_iter().map(|(value, sample)| (Some((label, value)), sample.into())));
    }
}

impl Collector for MetricsSnapshot {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for Metric { name, help, kind, series } in self.0.iter().filter(|metric| !metric.series.is_empty()) {
            let mut metric = encoder.encode_descriptor(name, help, None, *kind)?;
            for (label, sample) in series {
                match label {
                    Some(label) => sample.encode(&mut metric.encode_family(&[*label])?)?,
                    None => sample.encode(&mut metric)?,
                }
            }
        }
        Ok(())
    }
}

impl Sample {
    fn encode(&self, encoder: &mut MetricEncoder) -> fmt::Result {
        match self {
            Self::Count(count) => encoder.encode_counter::<NoLabelSet, _, u64>(count, None),
            Self::Level(level) => encoder.encode_gauge(level),
            Self::Buckets { sum, buckets } => {
                let count = buckets.iter().map(|(_, count)| count).sum();
                encoder.encode_histogram::<NoLabelSet>(*sum, count, buckets, None)
            }
        }
    }
}

macro_rules! sample_from {
    ($($value:ident: $source:ty => $sample:expr;)*) => {$(
        impl From<$source> for Sample {
            fn from($value: $source) -> Self {
                $sample
            }
        }
    )*};
}

sample_from! {
    counter: &AtomicU64 => Self::Count(counter.load(Relaxed));
    level: f64 => Self::Level(level);
    level: u64 => Self::Level(level as f64);
    flag: bool => Self::Level(flag.into());
    time: Duration => Self::Level(time.as_secs_f64());
    times: &Histogram => Self::Buckets { sum: times.sum().as_secs_f64(), buckets: times.buckets() };
}
