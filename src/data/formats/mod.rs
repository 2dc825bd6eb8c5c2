//! Readers for data given by path. The names of the files tell which format they are.

pub(super) mod amat;
pub(super) mod cifar;
mod decoding;
mod folders;
pub(super) mod idx;
mod image_files;
mod label_table;
mod naming;
mod npy;
mod npz;
mod numbers;
mod pictures;
mod pixel_table;
mod table;
pub(super) mod unlabelled;

use super::error::{DataError, Result, counted, some_of};
use super::files::{self, Entry};
use super::source::{Contents, Request};
use std::path::Path;

const EXPECTED: &str = "expected a folder of images for each class, images with a CSV of labels, \
                        or .npz, IDX, .amat, CIFAR or CSV files of pixels";

pub(super) fn read(path: &Path, request: &Request) -> Result<Contents> {
    let mut entries = files::list(path)?;
    let mut named_table = None;
    // Some files are half of a data set, whose other half lies beside them.
    if let [file] = &entries[..]
        && file.path_on_disk() == Some(path)
    {
        let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        if table::is_table(file) && !pixel_table::holds_pixels(file)? {
            named_table = Some(file.name.clone());
            entries = files::list_folder(folder, usize::MAX)?;
        } else if idx::is_idx(file) || npz::is_array(file) {
            let name = naming::without_role(file);
            entries = files::list_folder(folder, 1)?;
            entries.retain(|entry| {
                (idx::is_idx(entry) || npz::is_array(entry)) && naming::without_role(entry) == name
            });
        }
    }
    let entries: Vec<&Entry> = entries.iter().collect();
    if let Some(name) = named_table {
        return image_files::read(path, &entries, Some(&name), request);
    }

    // A picture or two beside the arrays is a preview, and an array beside many pictures is something else.
    let count = |is_kind: fn(&Entry) -> bool| entries.iter().filter(|entry| is_kind(entry)).count();
    let (pictures, arrays) = (count(pictures::is_picture), count(holds_arrays));
    if pictures > 0 && (pictures > arrays + 2 || arrays + count(is_pixel_table) == 0) {
        image_files::read(path, &entries, None, request)
    } else if count(idx::is_idx) > 0 {
        idx::read(&entries, &[], request)
    } else if count(npz::is_array) > 0 {
        npz::read(path, &entries, request)
    } else if count(amat::is_amat) > 0 {
        amat::read(&entries, request)
    } else if count(cifar::is_batch) > 0 {
        cifar::read(&entries, request)
    } else if count(is_pixel_table) > 0 {
        pixel_table::read(&entries, request)
    } else {
        read_only_archive(path, &entries, request)
    }
}

fn holds_arrays(entry: &Entry) -> bool {
    idx::is_idx(entry) || npz::is_array(entry) || amat::is_amat(entry) || cifar::is_batch(entry)
}

/// A table that cannot be read counts as one, so that its reader says what is wrong with it.
fn is_pixel_table(entry: &Entry) -> bool {
    table::is_table(entry) && pixel_table::holds_pixels(entry).unwrap_or(true)
}

/// Reads the one archive in a folder that holds no other data, or else says what the folder does hold.
fn read_only_archive(path: &Path, entries: &[&Entry], request: &Request) -> Result<Contents> {
    let archives: Vec<&Path> =
        entries.iter().filter(|entry| entry.is_archive()).filter_map(|entry| entry.path_on_disk()).collect();
    let problem = match (&archives[..], entries) {
        ([archive], _) => return read(archive, request),
        ([_, ..], _) => format!(
            "holds several archives ({}); name one of them",
            some_of(archives.iter().map(|archive| archive.display()))
        ),
        (_, []) => format!("is empty; {EXPECTED}"),
        (_, [file]) if file.path_on_disk() == Some(path) => {
            format!("is in no format that evocnn reads; {EXPECTED}")
        }
        _ => format!(
            "holds no images, only {} ({}); {EXPECTED}",
            counted(entries.len(), "other file"),
            some_of(entries.iter().map(|entry| &entry.name))
        ),
    };
    Err(DataError::file(path.display(), problem))
}
