//! Brings an image to the size and channels that a network takes. Images are stretched, never cropped.

use super::error::Result;
use super::examples::{Examples, ImageShape};
use super::limits;
use super::settings::ImageSize;
use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::{U8, U8x3};
use fast_image_resize::{FilterType, PixelTrait, ResizeAlg, ResizeOptions, Resizer};
use rayon::prelude::*;
use std::borrow::Cow;

/// A search trains hundreds of networks, so by default no image has more pixels than a square of this side.
const WORKABLE_SIDE: usize = 64;
/// A long, thin image keeps this many pixels across, so that it can still be pooled.
const NARROWEST_SIDE: usize = 16;
/// The decoder takes a JPEG down to this multiple of its final size, and the filter does the rest.
pub(super) const OVERSAMPLING: usize = 4;

/// The size to train at when the user names none: the stored size, or one of the same proportions.
pub(super) fn workable_size(stored: ImageSize) -> ImageSize {
    let (long, short) = (stored.width.max(stored.height) as f64, stored.width.min(stored.height) as f64);
    let (side, area) = (WORKABLE_SIDE as f64, (WORKABLE_SIDE * WORKABLE_SIDE) as f64);
    if long * short <= area {
        return stored;
    }
    let factor = (side / long).max(NARROWEST_SIDE as f64 / short).min((area / (long * short)).sqrt());
    let scaled = |side: usize| ((side as f64 * factor).round() as usize).clamp(1, limits::MAX_TRAINING_SIDE);
    ImageSize { width: scaled(stored.width), height: scaled(stored.height) }
}

/// Lossy formats tint a grey image by a level or two, which is not colour.
pub(super) fn has_colour(pixels: &[u8], channels: usize) -> bool {
    let is_coloured = |pixel: &[u8]| pixel[0].abs_diff(pixel[1]).max(pixel[1].abs_diff(pixel[2])) > 2;
    channels >= 3 && pixels.chunks_exact(channels).any(is_coloured)
}

/// Lays an image with an alpha channel (two or four channels) on white, as a viewer does.
fn flatten(image: &[u8], channels: usize) -> Vec<u8> {
    let mut flat = Vec::with_capacity(image.len() / channels * (channels - 1));
    for pixel in image.chunks_exact(channels) {
        let alpha = u32::from(pixel[channels - 1]);
        let blend = |&value: &u8| ((u32::from(value) * alpha + 255 * (255 - alpha) + 127) / 255) as u8;
        flat.extend(pixel[..channels - 1].iter().map(blend));
    }
    flat
}

/// The channels that remain once alpha is gone.
pub(super) fn visible_channels(channels: usize) -> usize {
    if channels < 3 { 1 } else { 3 }
}

/// ITU-R BT.601. The weights sum to 256, so a grey pixel keeps its value.
fn luma(pixel: &[u8]) -> u8 {
    ((77 * u32::from(pixel[0]) + 150 * u32::from(pixel[1]) + 29 * u32::from(pixel[2]) + 128) >> 8) as u8
}

/// With the antialiased bilinear filter of Pillow, which a deployed model is likely to meet.
fn resize<P: PixelTrait>(image: &[u8], from: ImageSize, to: ImageSize) -> Vec<u8> {
    const SHAPE: &str = "the caller's shape describes the image";
    let source = TypedImageRef::<P>::from_buffer(from.width as u32, from.height as u32, image).expect(SHAPE);
    let mut scaled = vec![0; to.width * to.height * P::size()];
    let mut target =
        TypedImage::<P>::from_buffer(to.width as u32, to.height as u32, &mut scaled).expect(SHAPE);
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Bilinear));
    Resizer::new().resize_typed(&source, &mut target, &options).expect("no cropping");
    scaled
}

/// Writes an image of one to four channels into `out`, which is grey or colour.
pub(super) fn scale_into(image: &[u8], from: ImageShape, to: ImageShape, out: &mut [u8]) {
    let channels = visible_channels(from.channels);
    let mut image = Cow::Borrowed(image);
    if channels != from.channels {
        image = flatten(&image, from.channels).into();
    }
    if from.size() != to.size() {
        let resize = if channels == 1 { resize::<U8> } else { resize::<U8x3> };
        image = resize(&image, from.size(), to.size()).into();
    }
    match (channels, to.channels) {
        (3, 1) => out.iter_mut().zip(image.as_chunks::<3>().0).for_each(|(grey, pixel)| *grey = luma(pixel)),
        (1, 3) => out
            .as_chunks_mut::<3>()
            .0
            .iter_mut()
            .zip(image.iter())
            .for_each(|(pixel, &grey)| pixel.fill(grey)),
        _ => out.copy_from_slice(&image),
    }
}

/// Appends `images` to `out`, each brought from one shape to the other.
pub(super) fn scale_all(images: &[u8], from: ImageShape, to: ImageShape, out: &mut Vec<u8>) {
    if from == to {
        return out.extend_from_slice(images);
    }
    let start = out.len();
    out.resize(start + images.len() / from.values() * to.values(), 0);
    let pairs = images.par_chunks_exact(from.values()).zip(out[start..].par_chunks_exact_mut(to.values()));
    pairs.for_each(|(image, out)| scale_into(image, from, to, out));
}

pub(super) fn reshaped(file: &str, examples: Examples, shape: ImageShape) -> Result<Examples> {
    if examples.shape() == shape {
        return Ok(examples);
    }
    let mut pixels = Vec::new();
    limits::reserve(file, &mut pixels, examples.len(), shape)?;
    scale_all(examples.pixels(), examples.shape(), shape, &mut pixels);
    Ok(Examples::new(shape, pixels, examples.labels().to_vec()))
}
