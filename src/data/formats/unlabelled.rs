//! Image files to predict for.

use super::{decoding, pictures};
use crate::data::error::{DataError, InFile, Result};
use crate::data::files::{self, Entry};
use crate::data::{ImageShape, scaling};
use std::path::Path;

/// An image on disk or in an archive.
pub struct ImageFile(Entry);

impl ImageFile {
    /// The file that `path` is; or the images in that folder or archive, at any depth and sorted by name.
    pub fn list(path: &Path) -> Result<Vec<Self>> {
        let metadata = path.metadata().in_file(path.display())?;
        let entries = files::list(path)?;
        if !metadata.is_dir() && entries.len() == 1 {
            return Ok(entries.into_iter().map(Self).collect());
        }
        let images: Vec<_> = entries.into_iter().filter(pictures::is_picture).map(Self).collect();
        match images.is_empty() {
            true => Err(DataError::file(
                path.display(),
                "holds no image; expected PNG, JPEG, BMP, WebP or TIFF files",
            )),
            false => Ok(images),
        }
    }

    pub fn is_named_as_one(path: &Path) -> bool {
        pictures::is_picture_name(&path.to_string_lossy())
    }

    pub fn path(&self) -> &str {
        &self.0.shown
    }

    /// Its pixels, exactly as training at `shape` would get them.
    pub fn read(&self, shape: ImageShape) -> Result<Vec<u8>> {
        let (picture, mut pixels) = (decoding::decode(&self.0, shape.size())?, vec![0; shape.values()]);
        scaling::scale_into(&picture.pixels, picture.shape, shape, &mut pixels);
        Ok(pixels)
    }
}
