//! Which files are pictures, and what to tell the user about those that cannot be read.

use super::decoding;
use crate::data::error::{DataError, Result, counted};
use crate::data::files::Entry;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

const READABLE: [&str; 10] = ["png", "jpg", "jpeg", "jpe", "jfif", "bmp", "dib", "webp", "tif", "tiff"];
const FOREIGN: [&str; 20] = [
    "heic", "heif", "hif", "avif", "jxl", "jp2", "gif", "ppm", "pgm", "pbm", "tga", "dcm", "dng", "cr2",
    "cr3", "nef", "arw", "orf", "raf", "rw2",
];

pub(super) fn is_picture_name(name: &str) -> bool {
    let is_known =
        |extension: &str| READABLE.iter().chain(&FOREIGN).any(|known| known.eq_ignore_ascii_case(extension));
    name.rsplit_once('.').is_some_and(|(_, extension)| is_known(extension))
}

pub(super) fn is_picture(entry: &Entry) -> bool {
    is_picture_name(&entry.name)
}

pub(super) fn is_named_foreign(entry: &Entry) -> bool {
    entry.has_extension(&FOREIGN)
}

/// Leaves out unreadable originals that lie beside their conversion, as a camera's raw files do too.
pub(super) fn without_converted(mut pictures: Vec<&Entry>) -> Vec<&Entry> {
    let mut readable: HashMap<(&str, String), usize> = HashMap::new();
    for entry in pictures.iter().filter(|entry| !is_named_foreign(entry)) {
        *readable.entry((entry.folder(), entry.stem())).or_default() += 1;
    }
    pictures.retain(|entry| {
        let namesakes = readable.get(&(entry.folder(), entry.stem())).copied().unwrap_or(0);
        if is_named_foreign(entry) { namesakes == 0 } else { namesakes == 1 || !decoding::is_foreign(entry) }
    });
    pictures
}

/// Skipping sound images would train on a part of the user's data, so they end the run with a way to convert them.
pub(super) fn refuse(path: &Path, foreign: Vec<&Entry>) -> Result<()> {
    let Some(first) = foreign.first() else { return Ok(()) };
    let (before, folder) = match first.path_on_disk() {
        Some(file) => ("", file.ancestors().nth(first.name.split('/').count()).unwrap_or(path)),
        None => ("unpack the archive, go into its folder and ", Path::new("")),
    };
    // With `./` in front, no name can pass for an option.
    let quoted = |path: &Path| {
        let path = Path::new(".").join(path).components().collect::<PathBuf>().display().to_string();
        shlex::try_quote(&path).unwrap_or_default().into_owned()
    };
    let extensions: BTreeSet<String> = foreign.iter().map(|entry| entry.stem_and_extension().1).collect();
    // The conversion must get another extension, or it would overwrite the original.
    let format =
        if extensions.contains("jpg") || extensions.iter().any(|extension| extension.starts_with("tif")) {
            "png"
        } else {
            "jpg"
        };
    let command = if foreign.len() <= 20 && !is_named_foreign(first) {
        let files: Vec<String> = foreign.iter().map(|entry| quoted(&folder.join(&entry.name))).collect();
        format!("mogrify -format {format} {}", files.join(" "))
    } else {
        let patterns: Vec<String> =
            extensions.iter().map(|extension| format!("-iname '*.{extension}'")).collect();
        format!(
            "find {} -type f \\( {} \\) -exec mogrify -format {format} {{}} +",
            quoted(folder),
            patterns.join(" -o ")
        )
    };
    let problem = format!(
        "has {} in a format that evocnn cannot read, such as {}. To convert with ImageMagick, {before}run:\n  {command}",
        counted(foreign.len(), "image"),
        first.name
    );
    Err(DataError::file(path.display(), problem))
}
