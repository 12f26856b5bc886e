//! The geometry of a bar chart. It is all in percent, so that the bars stretch to any width while the text keeps its size.

use crate::words;

const MAX_GRID_STEPS: u64 = 4;
const MAX_AXIS_LABELS: usize = 8;
/// The share of its slot that a bar fills.
const BAR_FILL: f64 = 0.72;
const MAX_BAR_PERCENT: f64 = 7.0;
/// One click stays visible beside a million.
const MIN_BAR_PERCENT: f64 = 1.0;

pub(crate) struct Point {
    /// For the axis.
    pub short: String,
    pub name: String,
    pub clicks: u64,
    pub visitors: u64,
    /// At the same place in the period before, if the chart compares.
    pub previous: Option<u64>,
}

pub(crate) struct Chart {
    pub bars: Vec<Bar>,
    /// Height and label.
    pub grid: Vec<(f64, String)>,
    pub slot_width: f64,
    pub bar_width: f64,
}

pub(crate) struct Bar {
    pub point: Point,
    pub middle: f64,
    pub height: f64,
    pub visitors_height: f64,
    pub previous_height: f64,
    /// The class of its label on the axis, if it has one. A narrow chart drops the `minor` ones.
    pub label: Option<&'static str>,
}

impl Point {
    /// A label such as `Mon 06:00` takes two lines, so that a narrow chart has room for several.
    pub fn day_and_hour(&self) -> Option<(&str, &str)> {
        self.short.split_once(' ').filter(|(_, hour)| hour.contains(':'))
    }
}

impl Chart {
    pub fn new(points: Vec<Point>) -> Self {
        let most = points
            .iter()
            .map(|point| point.clicks.max(point.previous.unwrap_or(0)))
            .max()
            .unwrap_or(0)
            .max(1);
        let step = grid_step(most);
        let steps = most.div_ceil(step);
        let height = |clicks: u64| 100.0 * clicks as f64 / (steps as f64 * step as f64);
        let bar_height = |clicks| if clicks == 0 { 0.0 } else { height(clicks).max(MIN_BAR_PERCENT) };
        let count = points.len();
        let slot_width = 100.0 / points.len().max(1) as f64;
        let stride = count.div_ceil(MAX_AXIS_LABELS).max(1);
        let bar = |(index, point): (usize, Point)| {
            // Counted from the end, so that the latest bar has a label.
            let place = count - 1 - index;
            Bar {
                middle: (index as f64 + 0.5) * slot_width,
                height: bar_height(point.clicks),
                visitors_height: bar_height(point.visitors),
                previous_height: bar_height(point.previous.unwrap_or(0)),
                label: (place.is_multiple_of(stride)).then_some(["major", "minor"][place / stride % 2]),
                point,
            }
        };
        Self {
            bars: points.into_iter().enumerate().map(bar).collect(),
            grid: (0..=steps)
                .map(|n| n.saturating_mul(step))
                .map(|clicks| (height(clicks), brief(clicks)))
                .collect(),
            slot_width,
            bar_width: (slot_width * BAR_FILL).min(MAX_BAR_PERCENT),
        }
    }

    /// What a screen reader says in place of the picture.
    pub fn summary(&self) -> String {
        match self.bars.iter().map(|bar| &bar.point).max_by_key(|point| point.clicks) {
            Some(peak) if peak.clicks > 0 => {
                format!("The highest is {}, with {}.", peak.name, words::count(peak.clicks, "click"))
            }
            _ => "There were no clicks.".to_owned(),
        }
    }
}

/// The smallest of 1, 2, 5, 10, 20… that reaches `most` in few enough steps.
fn grid_step(most: u64) -> u64 {
    let mut steps = (0..=18).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_u64.pow(power)));
    steps.find(|step| most.div_ceil(*step) <= MAX_GRID_STEPS).unwrap_or(most)
}

/// `500`, `1.5k`, `20M`
fn brief(clicks: u64) -> String {
    let units = [(1e9, "B"), (1e6, "M"), (1e3, "k")];
    let (size, suffix) = units.into_iter().find(|(size, _)| clicks as f64 >= *size).unwrap_or((1.0, ""));
    format!("{}{suffix}", clicks as f64 / size)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chart(clicks: impl IntoIterator<Item = u64>) -> Chart {
        Chart::new(
            clicks
                .into_iter()
                .map(|clicks| Point {
                    short: String::new(),
                    name: String::new(),
                    clicks,
                    visitors: 0,
                    previous: None,
                })
                .collect(),
        )
    }

    #[test]
    fn the_grid_has_round_whole_numbers() {
        let grid =
            |most| chart([most]).grid.into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(" ");
        assert_eq!(
            [0, 3, 7, 1337, 41_000_000].map(grid),
            ["0 1", "0 1 2 3", "0 2 4 6 8", "0 500 1k 1.5k", "0 20M 40M 60M"]
        );
    }

    #[test]
    fn bars_fit_and_only_an_empty_one_is_invisible() {
        let heights: Vec<_> = chart([0, 1, 500_000, 1_000_000]).bars.iter().map(|bar| bar.height).collect();
        assert_eq!(heights, [0.0, 1.0, 50.0, 100.0]);
        assert!(chart([u64::MAX]).bars[0].height <= 100.0);
    }

    #[test]
    fn labels_never_crowd() {
        for count in 0..400 {
            let bars = chart(0..count).bars;
            assert!(bars.iter().filter(|bar| bar.label.is_some()).count() <= MAX_AXIS_LABELS);
            assert!(bars.last().is_none_or(|bar| bar.label == Some("major")));
        }
    }
}
