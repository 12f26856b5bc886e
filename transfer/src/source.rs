//! A file to import: what it is, and its rows.

use std::io::{Read, Seek};

use linkstone_domain::Time;

use crate::{
    Choices, Layout, MAX_ROWS, ParsedRow, Question, Shape, Unreadable,
    cells::custom_urls,
    columns::{Columns, Field, Roles},
    container::Container,
    doubts, lists,
    remarks::Remarks,
    roles,
    row::RowReader,
};

/// A file that has been read through once and leaves no question open, though single rows may still be bad.
pub struct Source<F> {
    file: F,
    container: Container,
    roles: Roles,
    reader: RowReader,
    layout: Layout,
    shape: Shape,
    rows: u64,
    notes: Vec<String>,
}

impl<F: Read + Seek> Source<F> {
    /// Recognises the file by its content. `now` judges what the file says only in words, such as "expired".
    pub fn open(file: F, choices: &Choices, now: Time) -> Result<Self, Unreadable> {
        Self::open_up_to(MAX_ROWS, file, choices, now)
    }

    pub(crate) fn open_up_to(
        max_rows: u64,
        mut file: F,
        choices: &Choices,
        now: Time,
    ) -> Result<Self, Unreadable> {
        let (mut container, mut shape) = Container::recognise(&mut file, choices)?;
        let sample = container.sample(&mut file, choices)?;
        let (roles, question) = roles::assign(&sample, choices);
        shape.columns = roles::uses(&sample, &roles);
        let ask = |question| Unreadable::from(Question { shape: Box::new(shape.clone()), ..question });
        if let Some(question) = question {
            return Err(ask(question));
        }
        if !sample.columns.is_empty() && !Columns::new(&sample.names(), &roles).has(Field::Destination) {
            return Err(Unreadable::NoHeader);
        }
        container.take_roles(&roles);

        let guessed = container.encoding().filter(|used| choices.encoding.is_none() && !used.is_unicode());
        let mut layout = container.table().map(|table| table.layout());
        let mut remarks = Remarks::default();
        let mut reader = RowReader::new(choices, now);
        let mut rows = 0;
        let mut further_links = 0;
        container.walk(&mut file, &roles, &mut remarks, |found| {
            if let Ok(record) = found {
                let about_encoding = guessed.and_then(|guess| doubts::about_encoding(&record, guess));
                if let Some(question) = about_encoding.or_else(|| doubts::about_columns(&record, &roles)) {
                    return Err(ask(question));
                }
                layout.get_or_insert(record.layout);
                reader.survey(&record);
                further_links += custom_urls(&record).len().saturating_sub(1) as u64;
            }
            rows += 1;
            if rows + further_links > max_rows { Err(Unreadable::TooManyRows) } else { Ok(()) }
        })?;

        let mut notes = Vec::from_iter(guessed.map(|encoding| {
            format!("the file is not Unicode and was read as {encoding}; if letters look wrong, name another with --encoding")
        }));
        notes.extend(container.notes(&mut remarks));
        notes.extend(remarks.notes(rows));
        notes.extend(lists::note(&shape));
        let layout = layout.unwrap_or(Layout::Other);
        Ok(Self { file, container, roles, reader, layout, shape, rows, notes })
    }

    /// From now on, reading hashes the file's passwords, which is slow. Until then a link with one accepts none.
    pub fn hash_passwords(&mut self, new_salt: fn() -> [u8; 16]) {
        self.reader.properties.new_salt = Some(new_salt);
    }

    /// Hands over every row in the file's order, until `each` fails. A row with several aliases comes once for each,
    /// under a number that only they share. Rows of JSON may share a line.
    pub fn read<E: From<Unreadable>>(
        &mut self,
        mut each: impl FnMut(u64, ParsedRow) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut number = 0;
        self.reader.properties.passwords_read.set(0);
        self.container.walk(&mut self.file, &self.roles, &mut Remarks::default(), |found| {
            number += 1;
            match found {
                Ok(record) => self.reader.rows(&record, |row| each(number, row)),
                Err(problem) => each(number, Err(problem)),
            }
        })
    }

    /// What the file was recognised as, for a person.
    pub fn kind(&self) -> &'static str {
        match self.layout {
            Layout::Other => self.container.kind(),
            tool => tool.as_str(),
        }
    }

    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// How many rows the file has, good or bad.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// What someone should know about the file as a whole before importing it.
    pub fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }
}
