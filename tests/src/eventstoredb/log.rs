//! The rules of EventStoreDB's log, in memory.

use std::collections::{BTreeMap, HashMap};

use super::messages::*;

const MAX_APPEND_BYTES: usize = 1 << 20;
const RECORD_OVERHEAD_BYTES: usize = 100;

#[derive(Default)]
pub struct Log {
    /// By offset.
    records: BTreeMap<u64, Record>,
    streams: HashMap<String, Vec<u64>>,
    /// The revision of the first event that a read of the stream gives. `$all` has the others until a scavenge.
    truncated_before: HashMap<String, u64>,
    end: u64,
}

impl Log {
    pub fn append(
        &mut self,
        options: AppendOptions,
        events: Vec<Proposed>,
    ) -> Result<AppendResponse, &'static str> {
        let name = options.stream.name;
        if let Some(stream) = name.strip_prefix("$$") {
            let metadata =
                events.last().and_then(|event| serde_json::from_slice::<serde_json::Value>(&event.data).ok());
            self.truncated_before
                .insert(stream.to_owned(), metadata.and_then(|it| it["$tb"].as_u64()).unwrap_or(0));
        } else if name.starts_with('$') {
            return Err("The stream is reserved.");
        }
        if events.iter().map(prost::Message::encoded_len).sum::<usize>() > MAX_APPEND_BYTES {
            return Err("The append is too large.");
        }
        let length = self.length(&name);
        // Without an expectation, nothing is checked.
        let expected =
            options.no_stream.map(|()| 0).or(options.revision.map(|last| last + 1)).unwrap_or(length);
        let mut success =
            Success { revision: Some(expected + events.len() as u64 - 1), ..Default::default() };
        let there = self.stream(&name).filter(|record| record.revision >= expected).take(events.len());

        if there.map(|record| &record.id).eq(events.iter().map(|event| &event.id)) {
            // A repeat succeeds without writing, and need not say where the events are.
            success.no_position = Some(());
        } else if expected == length {
            for event in events {
                success.position = Some(self.write(&name, event));
            }
            self.write_foreign(&format!("$ce-{}", name.split('-').next().unwrap()));
        } else {
            let conflict = Conflict {
                revision: length.checked_sub(1),
                no_stream: (length == 0).then_some(()),
                expected_revision: options.revision,
                expected_no_stream: options.no_stream,
            };
            return Ok(AppendResponse { success: None, conflict: Some(conflict) });
        }
        Ok(AppendResponse { success: Some(success), conflict: None })
    }

    /// `None` if there is no such stream. Both directions include the start.
    pub fn read_stream(&self, from: &FromRevision, backwards: bool, count: usize) -> Option<Vec<Record>> {
        self.streams.get(&from.stream.name)?;
        let (start, records) =
            (from.revision.or(from.end.map(|()| u64::MAX)).unwrap_or(0), self.stream(&from.stream.name));
        let first = self.truncated_before.get(&from.stream.name).copied().unwrap_or(0);
        let records = records.filter(|record| record.revision >= first);
        Some(if backwards {
            records.rev().filter(|record| record.revision <= start).take(count).cloned().collect()
        } else {
            records.filter(|record| record.revision >= start).take(count).cloned().collect()
        })
    }

    /// Forwards includes the start, backwards does not.
    pub fn read_all(&self, start: u64, backwards: bool, count: usize) -> Vec<Record> {
        if backwards {
            self.records.range(..start).rev().take(count).map(|(_, record)| record.clone()).collect()
        } else {
            self.records.range(start..).take(count).map(|(_, record)| record.clone()).collect()
        }
    }

    /// `None` for an offset inside a record.
    pub fn offset(&self, from: &FromPosition) -> Option<u64> {
        let offset = from.position.as_ref().map_or(from.end.map_or(0, |()| self.end), |at| at.commit);
        let before = self.records.range(..offset).next_back();
        before.is_none_or(|(start, record)| start + size(record) <= offset).then_some(offset)
    }

    pub fn stream(&self, name: &str) -> impl DoubleEndedIterator<Item = &Record> {
        self.streams.get(name).into_iter().flatten().map(|offset| &self.records[offset])
    }

    pub fn write_foreign(&mut self, stream: &str) {
        let id = Id { halves: Some(IdHalves { high: 1, low: self.end as i64 }) };
        // A type that Linkstone has too: only the stream tells whose event it is.
        let metadata = [("type".into(), "disabled".into())].into();
        self.write(stream, Proposed { id, metadata, custom_metadata: Vec::new(), data: vec![0xff] });
    }

    pub fn retain(&mut self, keep: impl Fn(&str, u64) -> bool) {
        self.records.retain(|offset, record| keep(&record.stream.name, *offset));
        self.streams.retain(|name, offsets| {
            offsets.retain(|offset| keep(name, *offset));
            !offsets.is_empty()
        });
    }

    pub fn scavenge_truncated(&mut self) {
        let is_truncated = |record: &Record| {
            self.truncated_before.get(&record.stream.name).is_some_and(|&first| record.revision < first)
        };
        let gone: Vec<u64> = self
            .records
            .values()
            .filter(|record| is_truncated(record))
            .map(|record| record.prepare)
            .collect();
        self.retain(|_, offset| !gone.contains(&offset));
    }

    pub fn holds_text(&self, text: &str) -> bool {
        self.records
            .values()
            .flat_map(|record| [&record.data, &record.custom_metadata])
            .any(|bytes| String::from_utf8_lossy(bytes).contains(text))
    }

    pub fn cut(&mut self, end: u64) {
        self.retain(|_, offset| offset < end);
        self.end = end;
    }

    fn length(&self, stream: &str) -> u64 {
        self.stream(stream).next_back().map_or(0, |record| record.revision + 1)
    }

    fn write(
        &mut self,
        stream: &str,
        Proposed { id, metadata, custom_metadata, data }: Proposed,
    ) -> Position {
        let (offset, revision, name) = (self.end, self.length(stream), stream.to_owned());
        self.streams.entry(name.clone()).or_default().push(offset);
        let stream = StreamName { name };
        let record =
            Record { id, stream, revision, prepare: offset, commit: offset, metadata, custom_metadata, data };
        self.end += size(&record);
        self.records.insert(offset, record);
        Position { commit: offset, prepare: offset }
    }
}

fn size(record: &Record) -> u64 {
    (RECORD_OVERHEAD_BYTES + record.stream.name.len() + record.custom_metadata.len() + record.data.len())
        as u64
}
