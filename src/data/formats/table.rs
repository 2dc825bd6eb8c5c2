//! Lines and CSV rows as spreadsheets save them: with any usual separator, a title, and empty rows and columns.

use super::naming;
use crate::data::Split;
use crate::data::error::{DataError, Result};
use crate::data::files::Entry;
use crate::data::limits::MAX_LINE_BYTES;
use csv::StringRecord;
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Read};

/// How many rows are looked at to find the separator and the header.
const SAMPLE_ROWS: usize = 24;
const SEPARATORS: [u8; 5] = *b",;\t| ";
const LABEL_TITLES: [&str; 12] = [
    "label",
    "labels",
    "class",
    "classname",
    "classid",
    "category",
    "target",
    "digit",
    "species",
    "breed",
    "diagnosis",
    "y",
];

pub(super) fn is_table(entry: &Entry) -> bool {
    entry.has_extension(&["csv", "tsv"])
}

/// Text, without its byte-order mark, that fails once too much is read without `line_bytes` being reset.
struct Text<'a> {
    decoded: Box<dyn Read + 'a>,
    line_bytes: &'a Cell<u64>,
}

impl<'a> Text<'a> {
    fn new(content: &'a mut dyn Read, line_bytes: &'a Cell<u64>) -> Self {
        let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(content);
        Self { decoded: Box::new(decoded), line_bytes }
    }
}

impl Read for Text<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.decoded.read(buffer)?;
        self.line_bytes.update(|bytes| bytes + count as u64);
        if self.line_bytes.get() > MAX_LINE_BYTES {
            return Err(io::Error::other(format!(
                "a line is longer than the limit of {} MiB",
                MAX_LINE_BYTES >> 20
            )));
        }
        Ok(count)
    }
}

/// Calls `visit` with each line and its number.
pub(super) fn for_each_line(entry: &Entry, mut visit: impl FnMut(u64, &str) -> Result<()>) -> Result<()> {
    entry.read(|content| {
        let (line_bytes, mut line) = (Cell::new(0), String::new());
        let mut text = BufReader::with_capacity(1 << 16, Text::new(content, &line_bytes));
        for number in 1.. {
            line.clear();
            line_bytes.set(0);
            match text.read_line(&mut line) {
                Ok(0) => break,
                Ok(_) => visit(number, &line)?,
                Err(cause) => return Err(DataError::file(format!("{}, line {number}", entry.shown), cause)),
            }
        }
        Ok(())
    })
}

pub(super) fn ragged(place: impl Display, found: usize, expected: usize) -> DataError {
    DataError::file(
        place,
        format!(
            "has {found} values where other rows have {expected}; the rows are ragged or the file is truncated"
        ),
    )
}

pub(super) fn not_a_number(place: impl Display, text: &str) -> DataError {
    DataError::file(
        place,
        format!("{:?} is not a number; expected a pixel value", text.chars().take(40).collect::<String>()),
    )
}

pub(super) struct Row<'a> {
    file: &'a str,
    record: &'a StringRecord,
}

impl Row<'_> {
    /// Empty past the end of the row.
    pub fn cell(&self, column: usize) -> &str {
        self.record.get(column).unwrap_or_default().trim()
    }

    /// Up to the last cell that holds something.
    pub fn width(&self) -> usize {
        (0..self.record.len()).rfind(|&column| !self.cell(column).is_empty()).map_or(0, |last| last + 1)
    }

    pub fn split(&self, column: usize) -> Result<Split> {
        let problem =
            || format!("{:?} is not a split; expected train, validation or test", self.cell(column));
        naming::split_in(self.cell(column)).ok_or_else(|| DataError::file(self.place(), problem()))
    }

    pub fn place(&self) -> String {
        format!("{}, line {}", self.file, self.record.position().map_or(0, csv::Position::line))
    }
}

/// Calls `visit` with each row that is not blank, until it returns false.
fn scan(entry: &Entry, separator: u8, mut visit: impl FnMut(&Row) -> Result<bool>) -> Result<()> {
    entry.read(|content| {
        let (line_bytes, mut record) = (Cell::new(0), StringRecord::new());
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(Text::new(content, &line_bytes));
        let unreadable = |cause: csv::Error| match (cause.kind(), cause.position()) {
            (csv::ErrorKind::Utf8 { .. }, Some(at)) => DataError::file(
                &entry.shown,
                format!("line {} is not UTF-8 text; save the file as CSV UTF-8", at.line()),
            ),
            _ => DataError::file(&entry.shown, cause),
        };
        while reader.read_record(&mut record).map_err(unreadable)? {
            line_bytes.set(0);
            let row = Row { file: &entry.shown, record: &record };
            if row.width() > 0 && !visit(&row)? {
                break;
            }
        }
        Ok(())
    })
}

/// A CSV file. Its first rows are at hand, and [`Table::for_each_row`] streams them all.
pub(super) struct Table<'a> {
    pub entry: &'a Entry,
    separator: u8,
    /// The first rows that are not blank.
    pub sample: Vec<Vec<String>>,
    /// The titles of the columns; empty if there is no header.
    titles: Vec<String>,
    /// How many rows come before the data.
    leading_rows: usize,
}

impl<'a> Table<'a> {
    pub fn open(entry: &'a Entry) -> Result<Self> {
        let mut best: Option<Self> = None;
        for separator in SEPARATORS {
            // Names have spaces in them, so a space separates only where nothing else does.
            if separator == b' ' && best.as_ref().is_some_and(|best| best.width() > 1) {
                break;
            }
            let mut sample = Vec::new();
            scan(entry, separator, |row| {
                sample.push((0..row.width()).map(|column| row.cell(column).to_owned()).collect());
                Ok(sample.len() < SAMPLE_ROWS)
            })?;
            let table = Self { entry, separator, sample, titles: Vec::new(), leading_rows: 0 };
            // Decimal commas can part a row into about as many cells as its true separator does.
            if best.as_ref().is_none_or(|best| table.width() > 1 && 2 * table.width() >= best.width()) {
                best = Some(table);
            }
        }
        Ok(best.expect("there is a separator"))
    }

    /// The width that most of the first rows have.
    pub fn width(&self) -> usize {
        let rows_of = |width: usize| self.sample.iter().filter(|row| row.len() == width).count();
        self.sample.iter().map(Vec::len).max_by_key(|&width| (rows_of(width), width)).unwrap_or(0)
    }

    /// Says that the data starts at this row of the sample, below the header if there is one.
    pub fn start_at(&mut self, row: usize, header: Option<usize>) {
        self.titles = header.map(|header| self.sample[header].clone()).unwrap_or_default();
        self.leading_rows = row;
        self.sample.drain(..row);
    }

    pub fn titles(&self) -> &[String] {
        &self.titles
    }

    /// The column with the first of these titles that any has, whatever its case and punctuation.
    pub fn column(&self, titles: &[&str]) -> Option<usize> {
        let plain = |title: &str| naming::words(title).concat();
        let own: Vec<String> = self.titles.iter().map(|title| plain(title)).collect();
        titles
            .iter()
            .map(|title| plain(title))
            .filter(|title| !title.is_empty())
            .find_map(|title| own.iter().position(|own| *own == title))
    }

    pub fn label_column(&self) -> Option<usize> {
        self.column(&LABEL_TITLES)
    }

    pub fn split_column(&self) -> Option<usize> {
        let names_a_split = |column: &usize| {
            self.sample.iter().filter_map(|row| row.get(*column)).any(|cell| naming::split_in(cell).is_some())
        };
        self.column(&["split", "subset", "set", "partition", "usage"]).filter(names_a_split)
    }

    /// Reads a number, with a decimal comma too.
    pub fn number(text: &str) -> Option<f32> {
        text.parse().ok().or_else(|| text.replace(',', ".").parse().ok())
    }

    pub fn for_each_row(&self, mut visit: impl FnMut(&Row) -> Result<()>) -> Result<()> {
        let mut rows = 0;
        scan(self.entry, self.separator, |row| {
            rows += 1;
            // Files that were joined end to end repeat their header.
            let is_header = !self.titles.is_empty()
                && self.titles.iter().enumerate().all(|(column, title)| row.cell(column) == title);
            if rows > self.leading_rows && !is_header {
                visit(row)?;
            }
            Ok(true)
        })
    }
}
