//! What the folders above an image say about its split, its class and its group.

use super::naming::{split_in, words};
use crate::data::Split;
use crate::data::files::Entry;
use std::collections::{BTreeMap, BTreeSet};

pub(super) struct Item<'a> {
    pub entry: &'a Entry,
    pub split: Option<Split>,
    /// None for an image that nothing labels.
    pub class: Option<String>,
    /// The folder below the class's.
    pub subfolder: Option<&'a str>,
    /// The value in the CSV column that `--group-by` names.
    pub group: Option<String>,
}

/// The split of a folder that is named for one, such as `Testing` or `seg_train`, but not `test tube`.
pub(super) fn split_folder(name: &str) -> Option<Split> {
    const FILLERS: [&str; 8] = ["set", "data", "dataset", "images", "imgs", "img", "split", "dir"];
    let words = words(name);
    let last =
        words.iter().rfind(|word| !FILLERS.contains(&word.as_str()) && word.parse::<u32>().is_err())?;
    split_in(last)
}

/// Reads `[wrappers/][split/]class/[subfolders/]image` and `class/split/image`.
pub(super) fn describe<'a>(pictures: &[&'a Entry]) -> Vec<Item<'a>> {
    let folders_of =
        |entry: &&'a Entry| entry.name.split('/').take(entry.name.matches('/').count()).collect();
    let mut paths: Vec<Vec<&str>> = pictures.iter().map(folders_of).collect();
    strip_wrappers(&mut paths.iter_mut().collect::<Vec<_>>());

    let names_at =
        |depth: usize| paths.iter().filter_map(|path| path.get(depth).copied()).collect::<BTreeSet<&str>>();
    let splits_at =
        |depth: usize| names_at(depth).into_iter().filter_map(split_folder).collect::<BTreeSet<Split>>();
    // One folder called `train` among `car` and `bus` is a class.
    let split_depth = if splits_at(0).len() > 1 {
        Some(0)
    } else {
        (splits_at(1).len() > 1 && names_at(1).into_iter().all(|name| split_folder(name).is_some()))
            .then_some(1)
    };
    let mut splits = vec![None; paths.len()];
    if let Some(depth) = split_depth {
        for (path, split) in paths.iter_mut().zip(&mut splits) {
            *split = path.get(depth).copied().and_then(split_folder);
            // Beside the splits lie previews and images to predict, which have no class.
            if split.is_some() {
                path.remove(depth);
            } else {
                path.clear();
            }
        }
    }
    if split_depth == Some(0) {
        let classes: BTreeSet<&str> = (paths.iter().zip(&splits))
            .filter(|(_, split)| **split == Some(Split::Train))
            .filter_map(|(path, _)| path.first().copied())
            .collect();
        for wanted in Split::ALL {
            let of_split = paths.iter_mut().zip(&splits).filter(|(_, split)| **split == Some(wanted));
            let mut of_split: Vec<_> = of_split.map(|(path, _)| path).collect();
            let starts_with_a_class = classes.len() > 1
                && of_split.iter().any(|path| path.first().is_some_and(|first| classes.contains(first)));
            if !starts_with_a_class {
                strip_wrappers(&mut of_split);
            }
        }
    }
    let item = |((entry, path), split): ((&&'a Entry, Vec<&'a str>), _)| Item {
        entry,
        split,
        class: path.first().map(|&class| class.to_owned()),
        subfolder: path.get(1).copied(),
        group: None,
    };
    pictures.iter().zip(paths).zip(splits).map(item).collect()
}

/// Two "classes" that look like splits: one is named like a split, and their subfolders are alike.
pub(super) fn splits_in_disguise<'a>(items: &'a [Item]) -> Option<[&'a str; 2]> {
    let mut subfolders: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for item in items {
        if let (Some(class), Some(subfolder)) = (&item.class, item.subfolder) {
            subfolders.entry(class).or_default().insert(subfolder);
        }
    }
    let (split, own) = subfolders.iter().find(|(name, _)| split_folder(name).is_some())?;
    let is_alike =
        |(name, theirs): &(&&str, &BTreeSet<&str>)| *name != split && own.intersection(theirs).count() > 1;
    subfolders.iter().find(is_alike).map(|(other, _)| [*split, *other])
}

/// Removes leading folders that hold all the others, as zipping a folder adds one.
fn strip_wrappers(paths: &mut [&mut Vec<&str>]) {
    loop {
        let tops: BTreeSet<&str> = paths.iter().filter_map(|path| path.first().copied()).collect();
        let nested = paths.iter().filter(|path| path.len() > 1).count();
        if tops.len() != 1 || 2 * nested <= paths.len() {
            return;
        }
        for path in paths.iter_mut().filter(|path| !path.is_empty()) {
            path.remove(0);
        }
    }
}
