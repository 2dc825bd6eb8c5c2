//! What the name of a file, folder or array says about its split and its role.

use crate::data::error::{DataError, Result};
use crate::data::files::Entry;
use crate::data::source::{Contents, Request, Split};

/// The words of a name, in lower case: `xTrain`, `x_train` and `X-TRAIN` have the same.
pub(super) fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (letter, before) in name.chars().zip([' '].into_iter().chain(name.chars())) {
        if letter.is_uppercase() && before.is_lowercase() {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase());
    }
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// The split that a name mentions. Training wins, as in `train_valid`.
pub(super) fn split_in(name: &str) -> Option<Split> {
    let split_of = |word: &String| match word.trim_end_matches(|c: char| c.is_ascii_digit()) {
        "train" | "training" | "trainset" | "trainval" => Some(Split::Train),
        "val" | "valid" | "validation" | "validate" | "valset" | "dev" => Some(Split::Validation),
        "test" | "testing" | "testset" | "t10k" => Some(Split::Test),
        _ => None,
    };
    words(name).iter().filter_map(split_of).min()
}

/// The split in a file's name, or else in the nearest folder's.
pub(super) fn split_of(entry: &Entry) -> Option<Split> {
    entry.name.rsplit('/').find_map(split_in)
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Images,
    Labels,
}

fn role_in(word: &str) -> Option<Role> {
    match word {
        "x" | "image" | "images" | "imgs" | "data" | "pixels" | "features" | "inputs" | "idx3" | "idx4" => {
            Some(Role::Images)
        }
        "y" | "label" | "labels" | "target" | "targets" | "idx1" => Some(Role::Labels),
        _ => None,
    }
}

/// Whether an array's name says that it holds images or labels. Labels win, as in `image_labels`.
pub(super) fn role_of(entry: &Entry) -> Option<Role> {
    let roles: Vec<Role> = words(entry.file_name()).iter().filter_map(|word| role_in(word)).collect();
    if roles.contains(&Role::Labels) { Some(Role::Labels) } else { roles.first().copied() }
}

/// What the names of an array of images and of its labels have in common.
pub(super) fn without_role(entry: &Entry) -> Vec<String> {
    let mut words = words(&entry.name);
    words.retain(|word| role_in(word).is_none() && word != "gz");
    words
}

/// Pairs each array of images with its labels. Of a file that lies there both plain and gzipped, takes the first.
pub(super) fn pair_arrays<'a>(arrays: &[&'a Entry]) -> Result<Vec<(&'a Entry, &'a Entry)>> {
    let with_role = |role| arrays.iter().copied().filter(move |entry| role_of(entry) == Some(role));
    let mut pairs: Vec<(&Entry, &Entry)> = Vec::new();
    for images in with_role(Role::Images) {
        let name = without_role(images);
        match with_role(Role::Labels).find(|labels| without_role(labels) == name) {
            Some(labels) if pairs.iter().any(|(_, paired)| paired.name == labels.name) => {}
            Some(labels) => pairs.push((images, labels)),
            // A competition's test images come without labels, and then a test split is made instead.
            None if split_of(images) == Some(Split::Test) && arrays.len() > 1 => {}
            None => {
                let problem = "has no labels beside it; expected a name like its own with y for x, or labels for images";
                return Err(DataError::file(&images.shown, problem));
            }
        }
    }
    Ok(pairs)
}

/// Gives each item a split. What has none is for training, and so is everything when only one split is named.
pub(super) fn settle_splits<T>(items: Vec<(Option<Split>, T)>) -> Vec<(Split, T)> {
    let all_alike = items.windows(2).all(|pair| pair[0].0 == pair[1].0);
    let settle =
        |(split, item): (Option<Split>, T)| (split.filter(|_| !all_alike).unwrap_or(Split::Train), item);
    let mut items: Vec<_> = items.into_iter().map(settle).collect();
    // Training comes first, because the first images read decide the shape.
    items.sort_by_key(|(split, _)| *split);
    items
}

/// Reads those of a format's files that belong to the splits asked for.
pub(super) fn read_splits<T>(
    items: Vec<(Option<Split>, T)>,
    request: &Request,
    mut read: impl FnMut(T, Split, &mut Contents) -> Result<()>,
) -> Result<Contents> {
    let mut contents = Contents::default();
    for (split, item) in settle_splits(items) {
        contents.supplied.insert(split);
        if request.wants(split) {
            read(item, split, &mut contents)?;
        }
    }
    Ok(contents)
}
