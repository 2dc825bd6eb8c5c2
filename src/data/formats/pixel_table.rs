//! CSV with an image a row, and its label in the first or last column or in one that the header names.

use super::naming;
use super::numbers::Levels;
use super::pictures::is_picture_name;
use super::table::{self, Row, Table};
use crate::data::classes::class_name;
use crate::data::collector::{self, Channels, Collector};
use crate::data::error::{DataError, Result};
use crate::data::files::Entry;
use crate::data::limits::MAX_CLASSES;
use crate::data::source::{Contents, Request, Split};
use std::collections::{BTreeSet, HashSet};
use xxhash_rust::xxh3::xxh3_64;

/// Fewer numbers a row than a 4x4 image has are measurements or identifiers.
const FEWEST_PIXELS: usize = 16;

fn numbers_in(row: &[String]) -> usize {
    row.iter().filter(|cell| Table::number(cell).is_some()).count()
}

/// Whether a table holds images itself, rather than the names of their files.
pub(super) fn holds_pixels(entry: &Entry) -> Result<bool> {
    let table = Table::open(entry)?;
    let names_a_picture = |cell: &String| is_picture_name(cell);
    Ok(table.sample.iter().any(|row| numbers_in(row) >= FEWEST_PIXELS)
        && !table.sample.iter().flatten().any(names_a_picture))
}

pub(super) fn read(entries: &[&Entry], request: &Request) -> Result<Contents> {
    let mut items = Vec::new();
    let mut tables = Vec::new();
    for entry in entries.iter().filter(|entry| table::is_table(entry)) {
        if holds_pixels(entry)? {
            tables.push(PixelTable::open(entry, request)?);
        }
    }
    for table in &tables {
        let (entry, several) = (table.table.entry, tables.len() > 1);
        if several && naming::split_of(entry) == Some(Split::Test) && table.lacks_labels(request) {
            request.note(format!("{} has no labels and is left out", entry.shown));
        } else if table.split.is_some() {
            let mut splits = BTreeSet::new();
            table.table.for_each_row(|row| {
                splits.insert(table.split_of(row)?);
                Ok(())
            })?;
            items.extend(splits.into_iter().map(|split| (split, (table, split))));
        } else {
            items.push((naming::split_of(entry), (table, None)));
        }
    }
    naming::read_splits(items, request, |(table, marked), split, contents| {
        let label = table.label_column(request)?;
        Levels::first_that_fits(Levels::USUAL, |levels| {
            table.read(label, marked, levels, split, contents, request)
        })
    })
}

struct PixelTable<'a> {
    table: Table<'a>,
    width: usize,
    split: Option<usize>,
    group: Option<usize>,
    /// The pixels and the label.
    columns: Vec<usize>,
}

impl<'a> PixelTable<'a> {
    fn open(entry: &'a Entry, request: &Request) -> Result<Self> {
        let mut table = Table::open(entry)?;
        let width = table.width();
        // A data frame's default titles are the numbers of its columns.
        let counts_up = |row: &[String]| {
            let numbers: Vec<usize> = row.iter().filter_map(|cell| cell.parse().ok()).collect();
            numbers.windows(2).filter(|pair| pair[0].checked_add(1) == Some(pair[1])).count() + 4 >= width
        };
        let is_data =
            |row: &Vec<String>| 2 * numbers_in(row) > row.len().max(FEWEST_PIXELS) && !counts_up(row);
        let start = table
            .sample
            .iter()
            .position(is_data)
            .ok_or_else(|| DataError::file(&entry.shown, "holds no images"))?;
        let header = table.sample[..start]
            .iter()
            .rposition(|row| 2 * row.iter().filter(|cell| !cell.is_empty()).count() > width);
        table.start_at(start, header);

        let split = table.split_column();
        let group = request.settings.group_by.as_deref().and_then(|title| table.column(&[title]));
        let row_number = table.column(&["id", "index", "Unnamed: 0"]).or(table
            .titles()
            .first()
            .filter(|title| title.is_empty())
            .map(|_| 0));
        let is_empty =
            |column: usize| table.sample.iter().all(|row| row.get(column).is_none_or(String::is_empty));
        let columns = (0..width)
            .skip_while(|&column| is_empty(column))
            .filter(|&column| ![split, group, row_number].contains(&Some(column)))
            .collect();
        Ok(Self { table, width, split, group, columns })
    }

    fn lacks_labels(&self, request: &Request) -> bool {
        let makes_an_image = |values| collector::flat_shape(values, request).is_some();
        self.table.label_column().is_none() && makes_an_image(self.columns.len())
    }

    fn split_of(&self, row: &Row) -> Result<Option<Split>> {
        self.split.map(|column| row.split(column)).transpose()
    }

    fn label_column(&self, request: &Request) -> Result<usize> {
        let file = &self.table.entry.shown;
        if let Some(column) = self.table.label_column() {
            return Ok(column);
        }
        if self.lacks_labels(request) || self.columns.is_empty() {
            return Err(DataError::file(
                file,
                "has pixels but no labels; expected them in the first or the last column",
            ));
        }
        let ends = [self.columns[0], self.columns[self.columns.len() - 1]];
        let mut values = [HashSet::new(), HashSet::new()];
        self.table.for_each_row(|row| {
            self.check_width(row)?;
            for (values, column) in
                values.iter_mut().zip(ends).filter(|(values, _)| values.len() <= MAX_CLASSES)
            {
                values.insert(class_name(row.cell(column)));
            }
            Ok(())
        })?;
        match label_likeness(&values[0]).cmp(&label_likeness(&values[1])) {
            std::cmp::Ordering::Greater => Ok(ends[0]),
            std::cmp::Ordering::Less => Ok(ends[1]),
            std::cmp::Ordering::Equal => {
                let problem = "cannot tell whether the labels are in the first or the last column, or there is only one class; \
                               add a header that calls their column \"label\"";
                Err(DataError::file(file, problem))
            }
        }
    }

    /// Titles such as `pixel0` and `pixel1` give the order, and tell the pixels from a few other columns.
    fn pixel_columns(&self, label: usize) -> Vec<usize> {
        let all: Vec<usize> = self.columns.iter().copied().filter(|&column| column != label).collect();
        let title = |column: usize| self.table.titles().get(column).map_or("", String::as_str);
        let middle = all.get(all.len() / 2).map_or("", |&column| title(column));
        let prefix = middle.trim_end_matches(|c: char| c.is_ascii_digit());
        let number = |&column: &usize| Some((title(column).strip_prefix(prefix)?.parse().ok()?, column));
        let numbered: BTreeSet<(u32, usize)> = all.iter().filter_map(number).collect();
        if 4 * numbered.len() > 3 * all.len() { numbered.into_iter().map(|it| it.1).collect() } else { all }
    }

    fn check_width(&self, row: &Row) -> Result<()> {
        if row.width() == self.width {
            Ok(())
        } else {
            Err(table::ragged(row.place(), row.width(), self.width))
        }
    }

    /// Reads the rows that are `marked` with a split, or all if the table marks none.
    fn read(
        &self,
        label: usize,
        marked: Option<Split>,
        levels: Levels,
        split: Split,
        contents: &mut Contents,
        request: &Request,
    ) -> Result<()> {
        let file = &self.table.entry.shown;
        let pixels = self.pixel_columns(label);
        let shape = collector::flat_shape(pixels.len(), request)
            .ok_or_else(|| collector::not_an_image(file, pixels.len()))?;
        let mut collector = Collector::new(file, shape, Channels::Unstated, request)?;
        let (mut labels, mut groups, mut image) = (Vec::new(), Vec::new(), Vec::new());
        self.table.for_each_row(|row| {
            self.check_width(row)?;
            if self.split_of(row)? != marked {
                return Ok(());
            }
            if class_name(row.cell(label)).is_empty() {
                return Err(DataError::file(row.place(), format!("has no label in column {}", label + 1)));
            }
            image.clear();
            for &column in &pixels {
                let (text, place) = (row.cell(column), || format!("{}, column {}", row.place(), column + 1));
                image.push(levels.convert(
                    Table::number(text).ok_or_else(|| table::not_a_number(place(), text))?,
                    place,
                )?);
            }
            labels.push(contents.names.index(&class_name(row.cell(label))));
            groups.extend(self.group.map(|column| xxh3_64(row.cell(column).as_bytes())));
            collector.push(&image)
        })?;
        collector.finish(labels, groups, split, contents)
    }
}

/// How much the distinct values of a column look like classes rather than like a corner pixel.
fn label_likeness(values: &HashSet<String>) -> u8 {
    if values.iter().all(|value| Table::number(value).is_none()) {
        return 3;
    }
    let Some(numbers) = values.iter().map(|value| value.parse().ok()).collect::<Option<BTreeSet<i32>>>()
    else {
        return 0;
    };
    match (numbers.first(), numbers.last()) {
        (Some(&low), Some(&high)) if low == high || high == 255 => 0,
        (Some(&low), Some(&high)) if low <= 1 && low.abs_diff(high) < 2 * numbers.len() as u32 => 2,
        _ => 1,
    }
}
