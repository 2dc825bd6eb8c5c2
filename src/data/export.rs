//! Writes a data set as a NumPy archive.

use super::dataset::WholeDataset;
use super::error::{DataError, InFile, Result};
use super::source::Split;
use npyz::{DType, WriteOptions, WriterBuilder};
use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

impl WholeDataset {
    /// Writes `x_train`, `y_train`, `x_val`, `y_val`, `x_test`, `y_test` and `classes`: images as uint8,
    /// N x H x W x C, and labels as indices into `classes`. The file must be new: it might be the user's data.
    pub fn write_npz(&self, path: &Path) -> Result<()> {
        let file = File::create_new(path).map_err(|cause| {
            DataError::file(path.display(), format!("cannot be created: {cause}; give --out a new file"))
        })?;
        let written = self.write_arrays(BufWriter::new(file));
        written.inspect_err(|_| drop(fs::remove_file(path))).in_file(path.display())
    }

    fn write_arrays(&self, out: impl Write + Seek) -> io::Result<()> {
        let mut archive = ZipWriter::new(out);
        for (split, suffix) in Split::ALL.into_iter().zip(["train", "val", "test"]) {
            let (examples, shape) = (self.split(split), self.dataset.shape());
            let dimensions = [examples.len(), shape.height, shape.width, shape.channels];
            write_array(&mut archive, &format!("x_{suffix}"), "|u1", &dimensions, examples.pixels())?;
            let labels: Vec<i64> = examples.labels().iter().map(|&label| label.into()).collect();
            write_array(&mut archive, &format!("y_{suffix}"), "<i8", &[labels.len()], &labels)?;
        }
        let classes = &self.dataset.classes;
        let longest = classes.iter().map(|class| class.chars().count()).max().unwrap_or(1);
        write_array(
            &mut archive,
            "classes",
            &format!("<U{longest}"),
            &[classes.len()],
            classes.iter().map(String::as_str),
        )?;
        archive.finish()?.flush()
    }
}

fn write_array<'a, T: npyz::Serialize + ?Sized + 'a>(
    archive: &mut ZipWriter<impl Write + Seek>,
    name: &str,
    dtype: &str,
    dimensions: &[usize],
    values: impl IntoIterator<Item = &'a T>,
) -> io::Result<()> {
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    archive.start_file(format!("{name}.npy"), options)?;
    let dtype = DType::Plain(dtype.parse().map_err(io::Error::other)?);
    let shape: Vec<u64> = dimensions.iter().map(|&length| length as u64).collect();
    let mut buffer = BufWriter::new(archive);
    let mut array = WriteOptions::<T>::new().dtype(dtype).shape(&shape).writer(&mut buffer).begin_nd()?;
    values.into_iter().try_for_each(|value| array.push(value))?;
    array.finish()?;
    buffer.into_inner().map(drop).map_err(io::IntoInnerError::into_error)
}
