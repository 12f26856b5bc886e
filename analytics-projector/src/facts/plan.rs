//! Chooses the next merge of settled layers.

use super::{
    layers::Layer,
    merge::{MAX_INPUTS, Merge, Purpose},
    roll_up::RollUp,
};

/// A period that has facts from before this time to roll up. All its layers that have such go together, so that a visitor
/// who is in two of them counts once.
pub fn roll_up(layers: &[Layer], before_ms: i64) -> Option<Merge> {
    let due = || layers.iter().filter(|layer| layer.detailed_from_ms < before_ms);
    let period = due().next()?.period;
    let inputs: Vec<u64> = due().filter(|layer| layer.period == period).map(|layer| layer.id).collect();
    let purpose =
        if inputs.len() > MAX_INPUTS { Purpose::Compact } else { Purpose::RollUp(RollUp::new(before_ms)) };
    Some(Merge::new(inputs, purpose))
}

/// The smallest layers of some period, if the largest of them is worth rewriting for the others' sake.
///
/// In the present period a merge at least doubles the layer that a fact is in. So a fact is rewritten a logarithmic number
/// of times, and the layers are as few. A past period gets hardly any more facts, and is merged more eagerly.
pub fn compaction(layers: &[Layer], present_period: u32) -> Option<Vec<u64>> {
    let mut layers = layers.to_vec();
    layers.sort_by_key(|layer| (layer.period, layer.facts));
    for of_period in layers.chunk_by(|a, b| a.period == b.period) {
        let (min_inputs, max_ratio) = if of_period[0].period < present_period { (2, 16) } else { (4, 1) };
        for count in (min_inputs..=of_period.len().min(MAX_INPUTS)).rev() {
            let others: u64 = of_period[..count - 1].iter().map(|layer| layer.facts).sum();
            if of_period[count - 1].facts <= others.saturating_mul(max_ratio) {
                return Some(of_period[..count].iter().map(|layer| layer.id).collect());
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::facts::layers::State;

    fn layer(id: u64, facts: u64) -> Layer {
        Layer { id, period: 5, state: State::Settled, facts, detailed_from_ms: 0 }
    }

    #[test]
    fn many_flushes_leave_few_layers_and_are_rewritten_few_times() {
        const FLUSHES: u64 = 10_000;
        let mut layers = Vec::new();
        let mut rewritten = 0;
        for flush in 0..FLUSHES {
            layers.push(layer(2 * flush, 1));
            while let Some(inputs) = compaction(&layers, 5) {
                let facts = layers.extract_if(.., |it| inputs.contains(&it.id)).map(|it| it.facts).sum();
                rewritten += facts;
                layers.push(layer(2 * flush + 1, facts));
            }
            assert!(layers.len() <= 15, "{layers:?}");
        }
        assert!(rewritten <= 8 * FLUSHES, "{rewritten}");
    }

    #[test]
    fn a_past_period_is_merged_whole_but_not_for_one_late_click() {
        assert_eq!(compaction(&[layer(1, 1000), layer(2, 100)], 6), Some(vec![2, 1]));
        assert_eq!(compaction(&[layer(1, 1000), layer(2, 1)], 6), None);
    }
}
