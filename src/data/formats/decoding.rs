//! One image file, decoded as a viewer shows it. The content tells the format; the name may be wrong.

use crate::data::error::{DataError, InFile, Result};
use crate::data::files::Entry;
use crate::data::scaling::OVERSAMPLING;
use crate::data::{ImageShape, ImageSize, limits};
use image::metadata::Orientation;
use image::{
    DynamicImage, GrayImage, ImageBuffer, ImageDecoder, ImageError, ImageFormat, ImageReader, RgbImage,
};
use libjpeg_turbo_rs::{Decoder, PixelFormat, ScalingFactor};
use std::error::Error;
use std::io::Cursor;
use std::panic;
use tiff::ColorType;
use tiff::decoder::DecodingResult;
use tiff::tags::Tag;

type Decoding<T> = std::result::Result<T, Box<dyn Error>>;

pub(super) struct Picture {
    /// Upright, with one to four channels.
    pub pixels: Vec<u8>,
    pub shape: ImageShape,
    /// The size of the upright original, of which `pixels` may already be a reduction.
    pub original: ImageSize,
}

/// The size of the upright image, from its header.
pub(super) fn size(entry: &Entry) -> Result<ImageSize> {
    with_bytes(entry, |bytes| {
        let upright = match open_grey_tiff(bytes)? {
            Some((_, upright)) => upright,
            None if is_jpeg(bytes) => open_jpeg(bytes)?.1,
            None => open_other(bytes)?.1,
        };
        Ok(upright.size)
    })
}

/// Decodes an image that will be scaled to `target`.
pub(super) fn decode(entry: &Entry, target: ImageSize) -> Result<Picture> {
    with_bytes(entry, |bytes| {
        let (mut image, upright) = match open_grey_tiff(bytes)? {
            Some((decoder, upright)) => (decode_grey_tiff(decoder)?, upright),
            None if is_jpeg(bytes) => decode_jpeg(bytes, target)?,
            None => {
                let (decoder, upright) = open_other(bytes)?;
                (DynamicImage::from_decoder(decoder)?, upright)
            }
        };
        image.apply_orientation(upright.orientation);
        let (channels, width, height) = (image.color().channel_count(), image.width(), image.height());
        let pixels = match channels {
            1 => image.into_luma8().into_raw(),
            2 => image.into_luma_alpha8().into_raw(),
            3 => image.into_rgb8().into_raw(),
            _ => image.into_rgba8().into_raw(),
        };
        let shape = ImageShape { channels: channels.into(), height: height as usize, width: width as usize };
        Ok(Picture { pixels, shape, original: upright.size })
    })
}

/// Whether a file that did not decode is sound but of an unsupported kind, such as HEIC named `.jpg`.
pub(super) fn is_foreign(entry: &Entry) -> bool {
    // A damaged PNG, BMP or WebP can pass for an unsupported kind too.
    let is_sound_kind =
        |bytes: &[u8]| matches!(image::guess_format(bytes), Ok(ImageFormat::Tiff | ImageFormat::Gif));
    let is_unsupported = |bytes: &[u8]| {
        if is_jpeg(bytes) || open_grey_tiff(bytes)?.is_some() {
            return Ok(false);
        }
        let failure = open_other(bytes).err().and_then(|failure| failure.downcast::<ImageError>().ok());
        Ok(bytes.get(4..8) == Some(b"ftyp")
            || matches!(failure.as_deref(), Some(ImageError::Unsupported(_))) && is_sound_kind(bytes))
    };
    with_bytes(entry, is_unsupported).unwrap_or(false)
}

fn with_bytes<T>(entry: &Entry, decode: impl Fn(&[u8]) -> Decoding<T> + panic::RefUnwindSafe) -> Result<T> {
    if entry.size > limits::MAX_IMAGE_FILE_BYTES {
        let limit = limits::gibibytes(limits::MAX_IMAGE_FILE_BYTES);
        return Err(DataError::file(
            &entry.shown,
            format!("is past the limit of {limit} for an image; scale it down first"),
        ));
    }
    let bytes = entry.bytes(limits::MAX_IMAGE_FILE_BYTES)?;
    if bytes.is_empty() {
        return Err(DataError::file(&entry.shown, "the file is empty"));
    }
    // One damaged file must not end a run, even if it finds a flaw in a decoder.
    panic::catch_unwind(|| decode(&bytes))
        .unwrap_or_else(|_| Err("the decoder failed".into()))
        .in_file(&entry.shown)
}

struct Upright {
    orientation: Orientation,
    size: ImageSize,
}

impl Upright {
    fn new(width: usize, height: usize, orientation: Orientation) -> Decoding<Self> {
        use Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
        limits::check_pixels(width as u64, height as u64)?;
        let turned = matches!(orientation, Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH);
        let (width, height) = if turned { (height, width) } else { (width, height) };
        Ok(Self { orientation, size: ImageSize { width, height } })
    }
}

fn is_jpeg(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0xff, 0xd8])
}

fn open_jpeg(bytes: &[u8]) -> Decoding<(Decoder<'_>, Upright)> {
    let decoder = Decoder::new(bytes)?;
    let orientation =
        decoder.exif_orientation().and_then(Orientation::from_exif).unwrap_or(Orientation::NoTransforms);
    let upright = Upright::new(decoder.header().width.into(), decoder.header().height.into(), orientation)?;
    Ok((decoder, upright))
}

/// A JPEG decodes much faster at a half, a quarter or an eighth of its size, which is most of the scaling.
fn decode_jpeg(bytes: &[u8], target: ImageSize) -> Decoding<(DynamicImage, Upright)> {
    let (mut decoder, upright) = open_jpeg(bytes)?;
    let spare = (upright.size.width / target.width).min(upright.size.height / target.height) / OVERSAMPLING;
    decoder.set_scale(ScalingFactor::try_new(1, 1 << spare.clamp(1, 8).ilog2())?);
    let grey = decoder.header().components.len() == 1;
    decoder.set_output_format(if grey { PixelFormat::Grayscale } else { PixelFormat::Rgb });
    let decoded = decoder.decode_image()?;
    let (width, height) = (decoded.width as u32, decoded.height as u32);
    let image = match grey {
        true => GrayImage::from_raw(width, height, decoded.data).map(DynamicImage::from),
        false => RgbImage::from_raw(width, height, decoded.data).map(DynamicImage::from),
    };
    Ok((image.ok_or("the JPEG is incomplete")?, upright))
}

fn open_other(bytes: &[u8]) -> Decoding<(impl ImageDecoder, Upright)> {
    let mut reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?;
    if reader.format().is_none() {
        return Err("not a PNG, JPEG, BMP, WebP or TIFF image".into());
    }
    let mut allowed = image::Limits::default();
    // Four channels of 16 bits.
    allowed.max_alloc = Some(limits::MAX_IMAGE_PIXELS * 8);
    reader.limits(allowed);
    let mut decoder = reader.into_decoder()?;
    let (width, height) = decoder.dimensions();
    let upright = Upright::new(
        width as usize,
        height as usize,
        decoder.orientation().unwrap_or(Orientation::NoTransforms),
    )?;
    Ok((decoder, upright))
}

type TiffDecoder<'a> = tiff::decoder::Decoder<Cursor<&'a [u8]>>;

/// The TIFFs that `tiff` reads and `image` does not pass on: grey with alpha, and grey floats. None for all else.
fn open_grey_tiff(bytes: &[u8]) -> Decoding<Option<(TiffDecoder<'_>, Upright)>> {
    let Ok(mut decoder) = TiffDecoder::new(Cursor::new(bytes)) else { return Ok(None) };
    let is_float = decoder.get_tag_unsigned::<u16>(Tag::SampleFormat).is_ok_and(|format| format == 3);
    match decoder.colortype() {
        Ok(ColorType::Multiband { bit_depth: 8 | 16, num_samples: 2 }) => {}
        Ok(ColorType::Gray(32 | 64)) if is_float => {}
        _ => return Ok(None),
    }
    let (width, height) = decoder.dimensions()?;
    let orientation = decoder.get_tag_unsigned(Tag::Orientation).ok().and_then(Orientation::from_exif);
    let upright =
        Upright::new(width as usize, height as usize, orientation.unwrap_or(Orientation::NoTransforms))?;
    Ok(Some((decoder, upright)))
}

fn decode_grey_tiff(mut decoder: TiffDecoder) -> Decoding<DynamicImage> {
    let (width, height) = decoder.dimensions()?;
    let from_floats = |values: Vec<f32>| {
        let brightest = values.iter().copied().fold(0.0, f32::max);
        let scale = if brightest <= 1.0 { 255.0 } else { 255.0 / brightest.max(255.0) };
        GrayImage::from_raw(width, height, values.iter().map(|value| (value * scale + 0.5) as u8).collect())
    };
    let image = match decoder.read_image()? {
        DecodingResult::U8(values) => {
            ImageBuffer::from_raw(width, height, values).map(DynamicImage::ImageLumaA8)
        }
        DecodingResult::U16(values) => {
            ImageBuffer::from_raw(width, height, values).map(DynamicImage::ImageLumaA16)
        }
        DecodingResult::F32(values) => from_floats(values).map(DynamicImage::from),
        DecodingResult::F64(values) => {
            from_floats(values.into_iter().map(|value| value as f32).collect()).map(DynamicImage::from)
        }
        _ => None,
    };
    Ok(image.ok_or("the TIFF is incomplete")?)
}
