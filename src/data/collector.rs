//! Gathers the images of an array or a table as they stream past, so that only the scaled ones are ever held.

use super::error::{DataError, InFile, Result};
use super::examples::{Examples, ImageShape};
use super::settings::ImageSize;
use super::source::{Contents, Part, Request, Split};
use super::{limits, scaling};

/// How many bytes of images are converted at a time.
const BATCH_BYTES: usize = 1 << 18;

/// Where the channels of a stored image lie.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Channels {
    /// H x W x C.
    Last,
    /// C x H x W.
    First,
    /// One flat row of values, which could be either.
    Unstated,
}

pub(super) struct Collector<'a> {
    file: &'a str,
    request: &'a Request<'a>,
    stored: ImageShape,
    channels: Channels,
    shape: ImageShape,
    waiting: Vec<u8>,
    pixels: Vec<u8>,
}

impl<'a> Collector<'a> {
    pub fn new(
        file: &'a str,
        stored: ImageShape,
        channels: Channels,
        request: &'a Request<'a>,
    ) -> Result<Self> {
        limits::check_pixels(stored.width as u64, stored.height as u64).in_file(file)?;
        let shape = request.size_for(stored.size()).with_channels(scaling::visible_channels(stored.channels));
        let channels = if stored.channels == 1 { Channels::Last } else { channels };
        Ok(Self { file, request, stored, channels, shape, waiting: Vec::new(), pixels: Vec::new() })
    }

    /// Adds `count` images. `read` appends so many more values to the buffer that it is given.
    pub fn read(
        &mut self,
        count: usize,
        mut read: impl FnMut(&mut Vec<u8>, usize) -> Result<()>,
    ) -> Result<()> {
        self.reserve(count)?;
        // Enough images for every thread to scale some, unless they are huge.
        let values = self.stored.values();
        let batch = (BATCH_BYTES / values).max((32 * BATCH_BYTES / values).clamp(1, 32));
        for start in (0..count).step_by(batch) {
            read(&mut self.waiting, batch.min(count - start) * values)?;
            if self.waiting.len() >= BATCH_BYTES {
                self.convert_waiting();
            }
        }
        Ok(())
    }

    pub fn push(&mut self, image: &[u8]) -> Result<()> {
        self.read(1, |buffer, _| {
            buffer.extend_from_slice(image);
            Ok(())
        })
    }

    /// Adds the images to `contents`, one for each label.
    pub fn finish(
        mut self,
        labels: Vec<u32>,
        groups: Vec<u64>,
        split: Split,
        contents: &mut Contents,
    ) -> Result<()> {
        if labels.is_empty() {
            return Err(DataError::file(self.file, "holds no images"));
        }
        self.convert_waiting();
        if self.stored.size() != self.shape.size() {
            contents.scaled_from.insert(self.stored.size().to_string());
        }
        contents.add(
            self.file,
            split,
            Part { examples: Examples::new(self.shape, self.pixels, labels), groups },
        )
    }

    fn reserve(&mut self, more: usize) -> Result<()> {
        let count =
            self.pixels.len() / self.shape.values() + self.waiting.len() / self.stored.values() + more;
        limits::reserve(self.file, &mut self.pixels, count, self.shape)
    }

    fn convert_waiting(&mut self) {
        if self.channels == Channels::Unstated {
            self.channels = likelier_order(&self.waiting, self.stored.width);
            let order =
                if self.channels == Channels::First { "channel by channel" } else { "pixel by pixel" };
            self.request
                .note(format!("{}: read each row as a {} image, stored {order}", self.file, self.stored));
        }
        if self.channels == Channels::First {
            let (channels, plane) = (self.stored.channels, self.stored.height * self.stored.width);
            for image in self.waiting.chunks_exact_mut(self.stored.values()) {
                for (channel, values) in image.to_vec().chunks_exact(plane).enumerate() {
                    image[channel..]
                        .iter_mut()
                        .step_by(channels)
                        .zip(values)
                        .for_each(|(to, from)| *to = *from);
                }
            }
        }
        scaling::scale_all(&self.waiting, self.stored, self.shape, &mut self.pixels);
        self.waiting.clear();
    }
}

/// A pixel resembles the one below it, which lies `width` values on in a plane and `3 * width` otherwise.
fn likelier_order(values: &[u8], width: usize) -> Channels {
    let change = |lag: usize| {
        let pairs = values.iter().zip(values.iter().skip(lag)).take(values.len().saturating_sub(3 * width));
        pairs.map(|(a, b)| u64::from(a.abs_diff(*b))).sum::<u64>()
    };
    if change(width) < change(3 * width) { Channels::First } else { Channels::Last }
}

/// The image that a flat row of `values` numbers holds: one of the size asked for, or else a square.
pub(super) fn flat_shape(values: usize, request: &Request) -> Option<ImageShape> {
    let square = |pixels: usize| ImageSize { width: pixels.isqrt(), height: pixels.isqrt() };
    let asked =
        request.fixed_size().into_iter().flat_map(|size| [size.with_channels(1), size.with_channels(3)]);
    let squares = [square(values).with_channels(1), square(values / 3).with_channels(3)];
    asked.chain(squares).find(|shape| shape.values() == values && values >= 4)
}

pub(super) fn not_an_image(file: &str, values: usize) -> DataError {
    let advice = "give the size of other images with --image-size WxH";
    DataError::file(
        file,
        format!("{values} pixel values a row make no square image, grey or colour; {advice}"),
    )
}
