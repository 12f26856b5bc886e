//! The stored form of some facts: a Parquet file with one row group, and no compression but its encodings.
//!
//! `link` is set on a link's first fact, and null on those that follow. A dimension's column holds numbers, and the
//! file's metadata has their texts under the same name: one a line, from number 1 on. A dimension that a segment lacks
//! is unknown for all its facts, so a new dimension needs no migration.

use std::{
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, LazyLock},
};

use bytes::Bytes;
use linkstone_domain::click::{Dictionaries, Dimension, Renumbering, UNKNOWN, VisitorHash};
use parquet::{
    basic::Encoding,
    data_type::{BoolType, DataType, FixedLenByteArray, FixedLenByteArrayType, Int32Type, Int64Type},
    errors::ParquetError,
    file::{
        metadata::KeyValue,
        properties::{EnabledStatistics, WriterProperties},
        reader::{FileReader, SerializedFileReader},
        writer::{SerializedFileWriter, SerializedRowGroupWriter},
    },
    schema::{parser::parse_message_type, types::TypePtr},
};
use uuid::Uuid;

use super::fact::{Fact, Facts, Span};
use crate::{Error, Result};

/// A report on one link reads a whole segment from each layer, so they are small: about 200 KB.
pub const MAX_FACTS: usize = 16_384;
const NO_FIRST_VISITS: i32 = -1;

static SCHEMA: LazyLock<TypePtr> = LazyLock::new(|| {
    let dimensions: String =
        Dimension::ALL.iter().map(|it| format!("required int32 {};", it.name())).collect();
    let message = format!(
        "message facts {{
            optional fixed_len_byte_array(16) link (UUID);
            required int32 quarter;
            required int32 span;
            required boolean is_bot;
            required int64 clicks;
            required int32 visitor;
            required int32 first_visits;
            {dimensions}
        }}"
    );
    Arc::new(parse_message_type(&message).expect("the schema is a constant"))
});

/// A segment, with what is stored beside it so that it can be found.
pub struct Segment {
    pub period: u32,
    pub first_link: Uuid,
    pub last_link: Uuid,
    /// The earliest and the latest start of a fact.
    pub first_at_ms: i64,
    pub last_at_ms: i64,
    /// The earliest start of a fact that has not been rolled up, or `i64::MAX`.
    pub detailed_from_ms: i64,
    pub facts: u64,
    pub file: SegmentFile,
}

pub struct SegmentFile {
    pub checksum: u32,
    pub data: Vec<u8>,
}

impl SegmentFile {
    pub fn is_intact(&self) -> bool {
        crc32fast::hash(&self.data) == self.checksum
    }
}

/// Cuts [sorted](Facts::sort) facts into segments of about equal size, each within one period.
pub fn encode_all(facts: &Facts) -> Result<Vec<Segment>> {
    let mut segments = Vec::new();
    for period in facts.list.chunk_by(|a, b| a.period() == b.period()) {
        let count = period.len().div_ceil(MAX_FACTS);
        for part in period.chunks(period.len().div_ceil(count)) {
            segments.extend(encode(part, &facts.texts)?);
        }
    }
    Ok(segments)
}

/// `None` if there are no facts.
pub fn encode(facts: &[Fact], texts: &Dictionaries) -> Result<Option<Segment>> {
    let (Some(first), Some(last)) = (facts.first(), facts.last()) else { return Ok(None) };
    let data = write(facts, texts)?;
    let starts = || facts.iter().map(Fact::start_ms);
    let detailed = facts.iter().filter(|fact| fact.span != Span::Day);
    Ok(Some(Segment {
        period: first.period(),
        first_link: first.link,
        last_link: last.link,
        first_at_ms: starts().min().unwrap_or(0),
        last_at_ms: starts().max().unwrap_or(0),
        detailed_from_ms: detailed.map(Fact::start_ms).min().unwrap_or(i64::MAX),
        facts: facts.len() as u64,
        file: SegmentFile { checksum: crc32fast::hash(&data), data },
    }))
}

fn write(facts: &[Fact], all_texts: &Dictionaries) -> Result<Vec<u8>, ParquetError> {
    let mut properties = WriterProperties::builder()
        .set_statistics_enabled(EnabledStatistics::None)
        .set_offset_index_disabled(true)
        .set_column_dictionary_enabled("link".into(), false);
    for column in ["quarter", "visitor"] {
        properties = properties
            .set_column_dictionary_enabled(column.into(), false)
            .set_column_encoding(column.into(), Encoding::DELTA_BINARY_PACKED);
    }
    let mut file = SerializedFileWriter::new(Vec::new(), SCHEMA.clone(), properties.build().into())?;
    let mut group = file.next_row_group()?;

    let mut links = Vec::new();
    let mut is_first = Vec::with_capacity(facts.len());
    for of_link in facts.chunk_by(|a, b| a.link == b.link) {
        links.push(FixedLenByteArray::from(of_link[0].link.as_bytes().to_vec()));
        is_first.push(1);
        is_first.resize(is_first.len() + of_link.len() - 1, 0);
    }
    let mut column = group.next_column()?.ok_or_else(no_column)?;
    column.typed::<FixedLenByteArrayType>().write_batch(&links, Some(&is_first), None)?;
    column.close()?;

    write_column::<Int32Type>(&mut group, facts, |fact| fact.quarter as i32)?;
    write_column::<Int32Type>(&mut group, facts, |fact| fact.span as i32)?;
    write_column::<BoolType>(&mut group, facts, |fact| fact.is_bot)?;
    write_column::<Int64Type>(&mut group, facts, |fact| fact.clicks.try_into().unwrap_or(i64::MAX))?;
    write_column::<Int32Type>(&mut group, facts, |fact| fact.visitor.map_or(0, |hash| hash.get() as i32))?;
    write_column::<Int32Type>(&mut group, facts, |fact| {
        fact.first_visits.map_or(NO_FIRST_VISITS, |visits| visits.try_into().unwrap_or(i32::MAX))
    })?;
    let mut texts = Dictionaries::default();
    let mut renumbering = Renumbering::new(all_texts, &mut texts);
    for &dimension in Dimension::ALL {
        let number = |fact: &Fact| renumbering.value(dimension, fact.values[dimension]) as i32;
        write_column::<Int32Type>(&mut group, facts, number)?;
    }
    group.close()?;
    for (dimension, dictionary) in texts.iter() {
        let lines = Vec::from_iter(dictionary.known_texts()).join("\n");
        file.append_key_value_metadata(KeyValue::new(dimension.name().to_owned(), lines));
    }
    file.into_inner()
}

fn write_column<T: DataType>(
    group: &mut SerializedRowGroupWriter<Vec<u8>>,
    facts: &[Fact],
    value: impl FnMut(&Fact) -> T::T,
) -> Result<(), ParquetError> {
    let values: Vec<T::T> = facts.iter().map(value).collect();
    let mut column = group.next_column()?.ok_or_else(no_column)?;
    column.typed::<T>().write_batch(&values, None, None)?;
    column.close()
}

fn no_column() -> ParquetError {
    ParquetError::General("a column is missing".into())
}

/// Reads a segment column by column, so that a report decodes only what it needs.
pub struct SegmentReader {
    file: SerializedFileReader<Bytes>,
    /// Each link with the rows of its facts. Together they cover all rows.
    pub links: Vec<(Uuid, Range<usize>)>,
}

/// What each of some rows says about time and people. The columns are equally long.
pub struct Columns {
    pub quarters: Vec<i32>,
    spans: Vec<i32>,
    pub is_bot: Vec<bool>,
    visitors: Vec<i32>,
    first_visits: Vec<i32>,
}

impl SegmentReader {
    pub fn open(stored: SegmentFile) -> Result<Self> {
        if !stored.is_intact() {
            return Err(damaged("its checksum does not match"));
        }
        without_panic(|| Self::read_links(stored.data))
    }

    fn read_links(data: Vec<u8>) -> Result<Self> {
        let file = SerializedFileReader::new(Bytes::from(data))?;
        if file.num_row_groups() != 1 {
            return Err(damaged("it has not one row group"));
        }
        let mut reader = Self { file, links: Vec::new() };
        let mut is_first = Vec::new();
        let mut links = Vec::new();
        let mut column = reader.column::<FixedLenByteArrayType>("link")?.ok_or_else(no_column)?;
        column.read_records(MAX_FACTS, Some(&mut is_first), None, &mut links)?;
        let mut start = 0;
        for (link, rows) in links.iter().zip(is_first.chunk_by(|_, next| *next == 0)) {
            let link = Uuid::from_slice(link.data()).map_err(|_| damaged("a link's id is cut"))?;
            reader.links.push((link, start..start + rows.len()));
            start += rows.len();
        }
        Ok(reader)
    }

    pub fn all_rows(&self) -> Range<usize> {
        0..self.links.last().map_or(0, |(_, rows)| rows.end)
    }

    pub fn clicks(&self, rows: &Range<usize>) -> Result<Vec<u64>> {
        let clicks = self.read::<Int64Type>("clicks", rows)?.ok_or_else(no_column)?;
        Ok(clicks.into_iter().map(|clicks| clicks.max(0) as u64).collect())
    }

    pub fn columns(&self, rows: &Range<usize>) -> Result<Columns> {
        let numbers = |name| -> Result<_> { Ok(self.read::<Int32Type>(name, rows)?.ok_or_else(no_column)?) };
        Ok(Columns {
            quarters: numbers("quarter")?,
            spans: numbers("span")?,
            is_bot: self.read::<BoolType>("is_bot", rows)?.ok_or_else(no_column)?,
            visitors: numbers("visitor")?,
            first_visits: numbers("first_visits")?,
        })
    }

    /// A dimension's texts, by number.
    pub fn texts(&self, dimension: Dimension) -> Vec<&str> {
        let mut entries = self.file.metadata().file_metadata().key_value_metadata().into_iter().flatten();
        let lines = entries.find(|entry| entry.key == dimension.name()).and_then(|it| it.value.as_deref());
        std::iter::once(UNKNOWN).chain(lines.unwrap_or_default().split_terminator('\n')).collect()
    }

    /// Each of them is below `text_count`.
    pub fn numbers(&self, dimension: Dimension, rows: &Range<usize>, text_count: usize) -> Result<Vec<u32>> {
        let Some(numbers) = self.read::<Int32Type>(dimension.name(), rows)? else {
            return Ok(vec![0; rows.len()]);
        };
        let numbers: Vec<u32> = numbers.into_iter().map(|number| number as u32).collect();
        if numbers.iter().copied().fold(0, u32::max) as usize >= text_count {
            return Err(damaged("a value has no text"));
        }
        Ok(numbers)
    }

    /// Appends all its facts.
    pub fn read_into(&self, facts: &mut Facts) -> Result<()> {
        // A merge would otherwise write the facts back without it.
        if self.file.metadata().file_metadata().schema_descr().num_columns() > SCHEMA.get_fields().len() {
            return Err(Error::NewerSegment);
        }
        let rows = self.all_rows();
        let columns = self.columns(&rows)?;
        let clicks = self.clicks(&rows)?;
        let first = facts.list.len();
        for (link, rows) in &self.links {
            facts.list.extend(rows.clone().map(|row| Fact {
                link: *link,
                quarter: columns.quarters[row] as u32,
                span: columns.span(row),
                is_bot: columns.is_bot[row],
                clicks: clicks[row],
                visitor: columns.visitor(row),
                first_visits: columns.first_visits(row),
                values: Default::default(),
            }));
        }
        for &dimension in Dimension::ALL {
            let texts = self.texts(dimension);
            let renumbered: Vec<u32> = texts.iter().map(|text| facts.texts[dimension].number(text)).collect();
            for (fact, number) in
                facts.list[first..].iter_mut().zip(self.numbers(dimension, &rows, texts.len())?)
            {
                fact.values[dimension] = renumbered[number as usize];
            }
        }
        Ok(())
    }

    fn read<T: DataType>(&self, name: &str, rows: &Range<usize>) -> Result<Option<Vec<T::T>>> {
        let Some(mut column) = without_panic(|| self.column::<T>(name))? else { return Ok(None) };
        let mut values = Vec::with_capacity(rows.len());
        without_panic(|| {
            column.skip_records(rows.start)?;
            Ok(column.read_records(rows.len(), None, None, &mut values)?)
        })?;
        if values.len() != rows.len() {
            return Err(damaged("a column is short"));
        }
        Ok(Some(values))
    }

    fn column<T: DataType>(
        &self,
        name: &str,
    ) -> Result<Option<parquet::column::reader::ColumnReaderImpl<T>>> {
        let columns = self.file.metadata().file_metadata().schema_descr().columns();
        let Some(index) = columns.iter().position(|column| column.name() == name) else { return Ok(None) };
        let column = self.file.get_row_group(0)?.get_column_reader(index)?;
        T::get_column_reader(column).map(Some).ok_or_else(|| damaged("a column has another type"))
    }
}

impl Columns {
    pub fn span(&self, row: usize) -> Span {
        Span::ALL[(self.spans[row] as usize).min(Span::ALL.len() - 1)]
    }

    pub fn visitor(&self, row: usize) -> Option<VisitorHash> {
        VisitorHash::new(self.visitors[row] as u32)
    }

    pub fn first_visits(&self, row: usize) -> Option<u32> {
        self.first_visits[row].try_into().ok()
    }
}

/// `parquet` panics on some malformed files, and one from an archive may have a checksum that fits.
fn without_panic<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|_| Err(damaged("it cannot be decoded")))
}

pub fn damaged(cause: &str) -> Error {
    Error::DamagedSegment(ParquetError::General(cause.to_owned()))
}

#[cfg(test)]
mod tests {
    use linkstone_domain::click::ByDimension;

    use super::*;

    fn sample(count: u32) -> Facts {
        let mut facts = Facts::default();
        for n in 0..count {
            let text = format!("wért {}", n % 300);
            let values = facts
                .texts
                .number(ByDimension::from_fn(|it| if it == Dimension::Os { UNKNOWN } else { &text }));
            facts.list.push(Fact {
                link: Uuid::from_u128((n % 701).into()),
                quarter: 2_000_000 + n % 2000,
                span: Span::ALL[n as usize % 3],
                is_bot: n % 5 == 0,
                clicks: 1 << (n % 40),
                visitor: VisitorHash::new(n.wrapping_mul(0x9e37_79b9)),
                first_visits: (n % 7).checked_sub(1),
                values,
            });
        }
        facts.sort();
        facts
    }

    #[test]
    fn facts_read_back_from_segments_that_each_lie_in_one_period() {
        for count in [0, 1, 20_000] {
            let written = sample(count);
            let mut read = Facts::default();
            for segment in encode_all(&written).unwrap() {
                let first = read.list.len();
                SegmentReader::open(segment.file).unwrap().read_into(&mut read).unwrap();
                assert!(read.list[first..].iter().all(|fact| fact.period() == segment.period));
            }
            assert_eq!(read.list.len(), written.list.len());
            for (after, before) in read.list.iter().zip(&written.list) {
                assert_eq!(read.texts.texts(&after.values), written.texts.texts(&before.values));
                assert_eq!(Fact { values: before.values, ..*after }, *before);
            }
        }
    }

    #[test]
    fn a_changed_byte_is_noticed() {
        let mut file = encode_all(&sample(10)).unwrap().remove(0).file;
        file.data[40] ^= 1;
        assert!(matches!(SegmentReader::open(file), Err(Error::DamagedSegment(_))));
    }
}
