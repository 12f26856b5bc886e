//! Merges layers into one for each period, a range of links at a time.
//!
//! A step moves the lowest links' facts from the inputs to the output, in one transaction. So a merge can stop after
//! any step: what is left of its inputs and what it has made of its output are layers like any other.

use foldhash::HashMap;
use linkstone_sql::Tx;
use uuid::Uuid;

use super::{
    fact::Facts,
    layers::{self, Entry, LayerWriter, State},
    roll_up::RollUp,
    segment::{self, Segment, SegmentFile, SegmentReader},
};
use crate::{
    Result,
    counts::{self, CountTable, Tally},
    off_thread,
};

/// A step reads one segment for each input, which it may have to cut, and so many more. That is 10 MB as facts.
const STEP_SEGMENTS: usize = 8;
pub const MAX_INPUTS: usize = 20;

pub struct Merge {
    inputs: Vec<u64>,
    output: LayerWriter,
    purpose: Purpose,
}

#[derive(Default)]
pub enum Purpose {
    /// Fewer layers.
    #[default]
    Compact,
    /// The inputs are unsettled. Their clicks are added to the rows as they move.
    Settle,
    RollUp(RollUp),
}

/// What a step writes.
struct Moved {
    rests: Vec<(Entry, Option<Segment>)>,
    merged: Vec<Segment>,
    tallies: Vec<Tally>,
}

impl Merge {
    /// Takes the first [`MAX_INPUTS`] of the layers.
    pub fn new(mut inputs: Vec<u64>, purpose: Purpose) -> Self {
        inputs.truncate(MAX_INPUTS);
        Self { inputs, output: LayerWriter::new(State::Settled), purpose }
    }

    pub fn uses(&self, layer: u64) -> bool {
        self.inputs.contains(&layer) || self.output.layers().any(|output| output == layer)
    }

    /// Returns true once the inputs are gone. After an error, or if `tx` is not committed, the merge must be dropped.
    pub async fn step(&mut self, tx: &mut Tx) -> Result<bool> {
        let limit = self.inputs.len() + STEP_SEGMENTS;
        let mut taken = Vec::new();
        for &layer in &self.inputs {
            taken.extend(layers::entries(tx, layer, (Uuid::nil(), 0), limit + 1).await?);
        }
        taken.sort_by_key(|entry| (entry.first_link, entry.layer, entry.id));
        // No segment that stays has a link below this, so the output remains in order.
        let through = taken.get(limit).map(|next| next.first_link);
        taken.truncate(limit);
        let files = layers::files(tx, &Vec::from_iter(taken.iter().map(|entry| entry.id))).await?;

        let mut purpose = std::mem::take(&mut self.purpose);
        let work = move || {
            let moved = move_facts(taken, files, through.unwrap_or(Uuid::max()), &mut purpose)?;
            Ok((moved, purpose))
        };
        let (moved, purpose) = off_thread(work).await?;
        self.purpose = purpose;

        layers::shorten(tx, moved.rests).await?;
        self.output.append(tx, moved.merged).await?;
        counts::add(tx, CountTable::Hours, moved.tallies).await?;
        if through.is_none() {
            layers::remove(tx, &self.inputs).await?;
        }
        Ok(through.is_none())
    }
}

fn move_facts(
    mut taken: Vec<Entry>,
    files: Vec<(u64, SegmentFile)>,
    through: Uuid,
    purpose: &mut Purpose,
) -> Result<Moved> {
    let mut files: HashMap<u64, SegmentFile> = files.into_iter().collect();
    let mut facts = Facts { list: Vec::with_capacity(taken.len() * segment::MAX_FACTS), ..Facts::default() };
    let mut rests = Vec::new();
    // Layer by layer, so that the sort finds long stretches in order.
    taken.sort_by_key(|entry| (entry.layer, entry.id));
    for entry in taken {
        let Some(file) = files.remove(&entry.id) else { continue };
        let first = facts.list.len();
        SegmentReader::open(file)?.read_into(&mut facts)?;
        let cut = first + facts.list[first..].partition_point(|fact| fact.link <= through);
        rests.push((entry, segment::encode(&facts.list[cut..], &facts.texts)?));
        facts.list.truncate(cut);
    }
    if let Purpose::RollUp(roll_up) = purpose {
        roll_up.apply(&mut facts);
    }
    facts.tidy();
    let tallies = if matches!(purpose, Purpose::Settle) { counts::tally(&facts) } else { Vec::new() };
    Ok(Moved { rests, merged: segment::encode_all(&facts)?, tallies })
}

/// Settles every layer in this one transaction.
pub async fn settle_all(tx: &mut Tx) -> Result<()> {
    for inputs in layers::unsettled(tx).await?.chunks(MAX_INPUTS) {
        let mut merge = Merge::new(inputs.to_vec(), Purpose::Settle);
        while !merge.step(tx).await? {}
    }
    Ok(())
}
