//! Writes clicks as a table for other programs: `link_id`, `at`, `clicks`, and a text for each dimension.

use std::{
    fs::File,
    io::{self, Seek},
    sync::Arc,
};

use chrono::{DateTime, SecondsFormat};
use linkstone_domain::click::{ByDimension, Dimension, Values};
use parquet::{
    data_type::{ByteArray, ByteArrayType, DataType, Int64Type},
    errors::ParquetError,
    file::writer::{SerializedFileWriter, SerializedRowGroupWriter},
    schema::parser::parse_message_type,
};
use uuid::Uuid;

use crate::export::FORMULA_STARTS;

/// The rows of a Parquet row group. A file's size is checked after so many.
const GROUP_ROWS: usize = 65_536;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClickFormat {
    Csv,
    Parquet,
}

#[derive(Default)]
pub struct ClickRows {
    pub rows: Vec<ClickRow>,
    pub texts: ByDimension<Vec<String>>,
}

pub struct ClickRow {
    pub link: Uuid,
    pub at_ms: i64,
    pub clicks: u64,
    /// Indexes into the `texts` beside this row.
    pub values: Values,
}

pub struct ClickWriter {
    file: Output,
    max_bytes: u64,
}

enum Output {
    Csv(Box<csv::Writer<File>>),
    Parquet(Box<SerializedFileWriter<File>>),
}

#[derive(Debug, thiserror::Error)]
pub enum Unwritable {
    #[error("the file is too large")]
    TooLarge,
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Csv(#[from] csv::Error),
    #[error(transparent)]
    Parquet(#[from] ParquetError),
}

impl ClickFormat {
    pub fn parse(name: &str) -> Option<Self> {
        [Self::Csv, Self::Parquet].into_iter().find(|format| format.extension() == name)
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Csv => "csv",
            Self::Parquet => "parquet",
        }
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Csv => "text/csv; charset=utf-8",
            Self::Parquet => "application/vnd.apache.parquet",
        }
    }
}

impl ClickWriter {
    pub fn new(format: ClickFormat, file: File, max_bytes: u64) -> Result<Self, Unwritable> {
        let names = Dimension::ALL.iter().map(|dimension| dimension.name());
        if format == ClickFormat::Csv {
            let mut csv = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(file);
            csv.write_record(["link_id", "at", "clicks"].into_iter().chain(names))?;
            return Ok(Self { file: Output::Csv(csv.into()), max_bytes });
        }
        let dimensions: String = names.map(|name| format!("required binary {name} (STRING);")).collect();
        let schema = parse_message_type(&format!(
            "message clicks {{
                required binary link_id (STRING);
                required int64 at (TIMESTAMP(MILLIS, true));
                required int64 clicks;
                {dimensions}
            }}"
        ))?;
        let parquet = SerializedFileWriter::new(file, Arc::new(schema), Arc::default())?;
        Ok(Self { file: Output::Parquet(parquet.into()), max_bytes })
    }

    pub fn write(&mut self, ClickRows { rows, texts }: &ClickRows) -> Result<(), Unwritable> {
        for group in rows.chunks(GROUP_ROWS) {
            let bytes = match &mut self.file {
                Output::Csv(csv) => write_lines(csv, group, texts)?,
                Output::Parquet(parquet) => write_group(parquet, group, texts)?,
            };
            if bytes > self.max_bytes {
                return Err(Unwritable::TooLarge);
            }
        }
        Ok(())
    }

    /// The file, to be read from its start, and its size.
    pub fn finish(self) -> Result<(File, u64), Unwritable> {
        let mut file = match self.file {
            Output::Csv(csv) => csv.into_inner().map_err(csv::IntoInnerError::into_error)?,
            Output::Parquet(parquet) => parquet.into_inner()?,
        };
        let bytes = file.stream_position()?;
        file.rewind()?;
        Ok((file, bytes))
    }
}

/// Returns about how large the file is now.
fn write_lines(
    csv: &mut csv::Writer<File>,
    rows: &[ClickRow],
    texts: &ByDimension<Vec<String>>,
) -> Result<u64, Unwritable> {
    for row in rows {
        let at = DateTime::from_timestamp_millis(row.at_ms).unwrap_or_default();
        csv.write_field(row.link.hyphenated().encode_lower(&mut Uuid::encode_buffer()).as_bytes())?;
        csv.write_field(at.to_rfc3339_opts(SecondsFormat::Secs, true))?;
        csv.write_field(row.clicks.to_string())?;
        for (dimension, &number) in row.values.iter() {
            let text = &texts[dimension][number as usize];
            // Visitors choose some of these, and a spreadsheet would run one that looks like a formula.
            if text.starts_with(FORMULA_STARTS) {
                csv.write_field(format!("'{text}"))?;
            } else {
                csv.write_field(text)?;
            }
        }
        csv.write_record(None::<&[u8]>)?;
    }
    Ok(csv.get_ref().metadata()?.len())
}

/// Returns how large the file is now.
fn write_group(
    parquet: &mut SerializedFileWriter<File>,
    rows: &[ClickRow],
    texts: &ByDimension<Vec<String>>,
) -> Result<u64, Unwritable> {
    let mut group = parquet.next_row_group()?;
    let links = rows.chunk_by(|a, b| a.link == b.link).flat_map(|of_link| {
        std::iter::repeat_n(ByteArray::from(of_link[0].link.to_string().as_str()), of_link.len())
    });
    write_column::<ByteArrayType>(&mut group, links)?;
    write_column::<Int64Type>(&mut group, rows.iter().map(|row| row.at_ms))?;
    write_column::<Int64Type>(&mut group, rows.iter().map(|row| row.clicks.try_into().unwrap_or(i64::MAX)))?;
    for (dimension, texts) in texts.iter() {
        let texts: Vec<ByteArray> = texts.iter().map(|text| text.as_str().into()).collect();
        write_column::<ByteArrayType>(
            &mut group,
            rows.iter().map(|row| texts[row.values[dimension] as usize].clone()),
        )?;
    }
    group.close()?;
    Ok(parquet.bytes_written() as u64)
}

fn write_column<T: DataType>(
    group: &mut SerializedRowGroupWriter<File>,
    values: impl Iterator<Item = T::T>,
) -> Result<(), ParquetError> {
    let mut column =
        group.next_column()?.ok_or_else(|| ParquetError::General("a column is missing".into()))?;
    column.typed::<T>().write_batch(&Vec::from_iter(values), None, None)?;
    column.close()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_ends_at_its_bound() {
        let row = |at_ms| ClickRow { link: Uuid::nil(), at_ms, clicks: 1, values: Values::default() };
        let texts = ByDimension::from_fn(|_| vec!["other".to_owned()]);
        let rows = ClickRows { rows: (0..2000).map(row).collect(), texts };
        for format in [ClickFormat::Csv, ClickFormat::Parquet] {
            let write = |max_bytes| ClickWriter::new(format, tempfile::tempfile()?, max_bytes)?.write(&rows);
            assert!(write(1 << 20).is_ok());
            assert!(matches!(write(1000), Err(Unwritable::TooLarge)));
        }
    }
}
