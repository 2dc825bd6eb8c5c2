//! CSV files that name image files and give their labels, and perhaps their split and group.

use super::folders::{self, Item};
use super::naming;
use super::pictures::is_picture_name;
use super::table::{self, Table};
use crate::data::classes::class_name;
use crate::data::error::{DataError, Result, counted, some_of};
use crate::data::files::Entry;
use crate::data::source::Request;
use std::collections::{HashMap, HashSet};

/// Finds images by what a table calls them: a path from any folder, a file name, or that without its extension.
struct Finder<'a> {
    entries: Vec<&'a Entry>,
    by_name: HashMap<String, Vec<usize>>,
}

impl<'a> Finder<'a> {
    fn new(items: &[Item<'a>]) -> Self {
        let mut by_name: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, item) in items.iter().enumerate() {
            for name in [item.entry.file_name().to_lowercase(), item.entry.stem()] {
                by_name.entry(name).or_default().push(index);
            }
        }
        Self { entries: items.iter().map(|item| item.entry).collect(), by_name }
    }

    /// The images that fit `cell` best: by their folders, then by the letter case, then by lying with the table.
    fn find(&self, cell: &str, table: &Entry) -> Vec<usize> {
        let mut parts = cell.rsplit(['/', '\\']);
        let name = parts.next().unwrap_or_default();
        let fit = |index: &usize| {
            let entry = self.entries[*index];
            let shared = entry
                .name
                .rsplit('/')
                .skip(1)
                .zip(parts.clone())
                .take_while(|(a, b)| a.eq_ignore_ascii_case(b))
                .count();
            let same_split = naming::split_in(entry.folder()) == naming::split_of(table);
            (
                shared,
                entry.file_name().starts_with(name),
                same_split,
                entry.folder().starts_with(table.folder()),
            )
        };
        let candidates = self.by_name.get(&name.to_lowercase()).map_or(&[][..], Vec::as_slice);
        let best = candidates.iter().map(fit).max();
        candidates.iter().copied().filter(|index| Some(fit(index)) == best).collect()
    }
}

/// A table with the columns that matter.
struct Columns<'a> {
    table: Table<'a>,
    file: usize,
    label: Option<usize>,
    split: Option<usize>,
    group: Option<usize>,
}

impl<'a> Columns<'a> {
    /// None if the table names no image. With `must_label`, folders give no classes, so any one column may.
    fn of(entry: &'a Entry, finder: &Finder, must_label: bool, request: &Request) -> Result<Option<Self>> {
        let mut table = Table::open(entry)?;
        let found = |row: &Vec<String>, column: usize| {
            row.get(column).and_then(|cell| finder.find(cell, entry).first().copied())
        };
        // Row numbers and labels can look like the names `0.png` and `1.png`, so names with an extension win.
        let evidence = |&column: &usize| {
            let images: HashSet<usize> = table.sample.iter().filter_map(|row| found(row, column)).collect();
            let named = |row: &&Vec<String>| row.get(column).is_some_and(|cell| is_picture_name(cell));
            (!images.is_empty(), table.sample.iter().filter(named).count(), images.len())
        };
        let Some(file) = (0..table.width()).max_by_key(evidence).filter(|column| evidence(column).0) else {
            return Ok(None);
        };
        let is_data = |row: &Vec<String>| {
            found(row, file).is_some() || row.get(file).is_some_and(|cell| is_picture_name(cell))
        };
        let start = table.sample.iter().position(is_data).unwrap_or(0);
        let is_header =
            |row: &Vec<String>| row.iter().filter(|cell| !cell.is_empty()).count() >= table.width().min(2);
        let header = table.sample[..start].iter().rposition(|row| {
            is_header(row) && row.get(file).is_some_and(|cell| Table::number(cell).is_none())
        });
        table.start_at(header.map_or(start, |header| header + 1), header);

        let split = table.split_column();
        let group = request.settings.group_by.as_deref().and_then(|title| table.column(&[title]));
        let mut label = table.label_column().filter(|&column| column != file);
        if label.is_none() && must_label {
            let has_title = |column: usize| {
                header.is_none() || table.titles().get(column).is_some_and(|title| !title.is_empty())
            };
            let is_filled = |column: usize| {
                table.sample.iter().any(|row| row.get(column).is_some_and(|cell| !cell.is_empty()))
            };
            let taken = [Some(file), split, group, table.column(&["id", "index"])];
            let others: Vec<usize> = (0..table.width())
                .filter(|&column| has_title(column) && is_filled(column) && !taken.contains(&Some(column)))
                .collect();
            if others.len() > 1 {
                let titles =
                    if header.is_some() { format!(" ({})", some_of(table.titles())) } else { String::new() };
                let problem = format!(
                    "cannot tell which column holds the labels{titles}; call it \"label\" in a header"
                );
                return Err(DataError::file(&entry.shown, problem));
            }
            label = others.first().copied();
        }
        Ok(Some(Self { table, file, label, split, group }))
    }
}

/// Applies the tables among `entries`, or only the one that the user named, to the images' descriptions.
pub(super) fn apply(
    entries: &[&Entry],
    named: Option<&str>,
    items: &mut [Item],
    request: &Request,
) -> Result<()> {
    let is_wanted = |entry: &&&Entry| match named {
        Some(name) => entry.name == name,
        None => table::is_table(entry) && !entry.stem().contains("submission"),
    };
    let wanted: Vec<&Entry> = entries.iter().filter(is_wanted).copied().collect();
    if wanted.is_empty() {
        return Ok(());
    }
    let finder = Finder::new(items);
    let folder_classes: HashSet<&String> = items.iter().filter_map(|item| item.class.as_ref()).collect();
    let must_label = named.is_some() || folder_classes.len() < 2;
    let mut tables = Vec::new();
    for entry in wanted {
        match Columns::of(entry, &finder, must_label, request) {
            Ok(Some(columns)) => tables.push(columns),
            Ok(None) if named.is_some() => {
                let problem = "holds neither rows of pixels nor the names of images in its folder; \
                               expected an image and its label on each row, as pixel values or as a file name";
                return Err(DataError::file(&entry.shown, problem));
            }
            Ok(None) => {}
            Err(error) if must_label => return Err(error),
            Err(error) => request.note(format!("ignored {error}")),
        }
    }
    let labelled = |items: &[Item]| items.iter().filter(|item| item.class.is_some()).count();
    let (by_folders, labelling) = (labelled(items), tables.iter().find(|columns| columns.label.is_some()));
    if labelling.is_some() {
        for item in items.iter_mut() {
            item.class = None;
            item.split =
                item.split.or_else(|| item.entry.folder().split('/').find_map(folders::split_folder));
        }
    }
    tables.iter().try_for_each(|columns| apply_rows(columns, &finder, items, request))?;
    let Some(file) = labelling.map(|columns| &columns.table.entry.shown) else { return Ok(()) };
    if !must_label && 2 * labelled(items) < by_folders {
        let problem = format!(
            "labels only {} of the {by_folders} images that have a class folder; name this file as the data set \
             to use its labels, or move it away to use the folders",
            labelled(items)
        );
        return Err(DataError::file(file, problem));
    }
    request.note(format!("the labels come from {file}"));
    Ok(())
}

fn apply_rows(columns: &Columns, finder: &Finder, items: &mut [Item], request: &Request) -> Result<()> {
    let (entry, mut missing) = (columns.table.entry, Vec::new());
    let widest = columns.table.width().max(columns.table.titles().len());
    columns.table.for_each_row(|row| {
        if row.width() > widest {
            return Err(table::ragged(row.place(), row.width(), widest));
        }
        let name = row.cell(columns.file);
        let item = match finder.find(name, entry)[..] {
            [index] => &mut items[index],
            [] => {
                missing.push(format!("{name:?}"));
                return Ok(());
            }
            ref several => {
                let names = some_of(several.iter().map(|&index| &items[index].entry.name));
                return Err(DataError::file(
                    row.place(),
                    format!("{name:?} could be any of {names}; give its whole path"),
                ));
            }
        };
        if let Some(class) =
            columns.label.map(|column| class_name(row.cell(column))).filter(|class| !class.is_empty())
        {
            if let Some(earlier) = item.class.as_ref().filter(|earlier| **earlier != class) {
                let problem = format!(
                    "{name:?} is labelled both {earlier:?} and {class:?}; expected one class for each image"
                );
                return Err(DataError::file(row.place(), problem));
            }
            item.class = Some(class);
            item.split = naming::split_of(entry).or(item.split);
        }
        if let Some(column) = columns.split {
            item.split = Some(row.split(column)?);
        }
        if let Some(group) = columns.group.map(|column| row.cell(column)) {
            // An image without a group is a group of its own.
            item.group = Some(if group.is_empty() { item.entry.name.clone() } else { group.to_owned() });
        }
        Ok(())
    })?;
    if !missing.is_empty() {
        request.note(format!(
            "{}: skipped {} whose image is missing: {}",
            entry.shown,
            counted(missing.len(), "row"),
            some_of(missing)
        ));
    }
    Ok(())
}
