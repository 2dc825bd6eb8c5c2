//! A picture of the training images, exactly as a network gets them.

use super::dataset::Dataset;
use super::error::{DataError, InFile, Result};
use image::{ImageFormat, Rgb, RgbImage};
use std::path::Path;

const COLUMNS: usize = 16;
const MOST_ROWS: usize = 100;
const GAP: usize = 2;
/// No grey image has this colour, so edges show against it.
const GAP_COLOUR: Rgb<u8> = Rgb([70, 110, 160]);

impl Dataset {
    /// Writes a PNG with a row of training images for each class, in the order of `classes`.
    /// It replaces no file but an earlier sheet.
    pub fn write_contact_sheet(&self, path: &Path) -> Result<()> {
        if ImageFormat::from_path(path).ok() != Some(ImageFormat::Png) {
            return Err(DataError::file(
                path.display(),
                "a contact sheet is a PNG; expected a name that ends in .png",
            ));
        }
        let is_sheet = |old: image::DynamicImage| {
            old.into_rgb8().rows().next().is_some_and(|mut top| top.all(|it| *it == GAP_COLOUR))
        };
        if path.exists() && !image::open(path).is_ok_and(is_sheet) {
            return Err(DataError::file(
                path.display(),
                "exists, and is no contact sheet; give --out a new file",
            ));
        }
        let (shape, rows) = (self.shape(), self.classes.len().min(MOST_ROWS));
        let start = |cell: usize, side: usize| (GAP + cell * (side + GAP)) as u32;
        let mut sheet =
            RgbImage::from_pixel(start(COLUMNS, shape.width), start(rows, shape.height), GAP_COLOUR);
        for row in 0..rows {
            let of_class = (0..self.train.len()).filter(|&index| self.train.labels()[index] as usize == row);
            for (column, index) in of_class.take(COLUMNS).enumerate() {
                for (at, pixel) in self.train.image(index).chunks_exact(shape.channels).enumerate() {
                    let x = start(column, shape.width) + (at % shape.width) as u32;
                    let y = start(row, shape.height) + (at / shape.width) as u32;
                    sheet.put_pixel(
                        x,
                        y,
                        Rgb(std::array::from_fn(|channel| pixel[channel % shape.channels])),
                    );
                }
            }
        }
        sheet.save_with_format(path, ImageFormat::Png).in_file(path.display())
    }
}
