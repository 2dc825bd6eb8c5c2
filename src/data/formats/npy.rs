//! One NumPy array. `npyz` parses its header; the values are streamed, since it would hold them all at once.

use super::numbers::{Levels, check_promise, expect_end, read_bytes};
use crate::data::error::{DataError, Result};
use crate::data::files::Entry;
use crate::data::limits;
use npyz::{DType, Endianness, NpyFile, NpyHeader, Order, TypeChar};
use std::io::{Cursor, Read};

/// NumPy itself refuses headers past 10,000 bytes.
const MAX_HEADER_BYTES: usize = 10_000;

pub(super) struct Array<'a> {
    file: &'a str,
    header: NpyHeader,
    pub shape: Vec<usize>,
    kind: TypeChar,
    item_bytes: usize,
    big_endian: bool,
    /// The values, last index fastest.
    values: Box<dyn Read + 'a>,
}

impl Array<'_> {
    pub fn open<T>(entry: &Entry, consume: impl FnOnce(Array) -> Result<T>) -> Result<T> {
        entry.read(|content| {
            let file = entry.shown.as_str();
            let header = read_header(file, content)?;
            let stored = match header.dtype() {
                DType::Plain(stored) if !stored.uses_pickled_array() => stored,
                _ => {
                    let problem =
                        "holds Python objects or records; save plain arrays of numbers, or of str for names";
                    return Err(DataError::file(file, problem));
                }
            };
            let item_bytes = stored.num_bytes().unwrap_or(usize::MAX).max(1);
            check_promise(file, header.shape(), item_bytes as u64, entry.most_bytes())?;
            let shape: Vec<usize> = header.shape().iter().map(|&length| length as usize).collect();
            let values: Box<dyn Read> = match header.order() {
                Order::C => Box::new(content),
                Order::Fortran => Box::new(Cursor::new(in_c_order(file, content, &shape, item_bytes)?)),
            };
            let big_endian = stored.endianness() == Endianness::Big;
            consume(Array { file, header, shape, kind: stored.type_char(), item_bytes, big_endian, values })
        })
    }

    /// The ranges that its values may have as pixels.
    pub fn possible_levels(&self) -> &'static [Levels] {
        match (self.kind, self.item_bytes) {
            (TypeChar::Uint, 1) => &[Levels::BYTE],
            (TypeChar::Uint, 2) => &[Levels::UNIT, Levels::BYTE, Levels::WORD],
            _ => Levels::USUAL,
        }
    }

    /// Appends the next `count` values as grey levels.
    pub fn read_pixels(&mut self, count: usize, levels: Levels, pixels: &mut Vec<u8>) -> Result<()> {
        if self.possible_levels() == [Levels::BYTE] {
            return read_bytes(self.file, &mut self.values, count, pixels);
        }
        for value in self.read_numbers(count)? {
            pixels.push(levels.convert(value as f32, || self.file.to_owned())?);
        }
        Ok(())
    }

    pub fn read_numbers(&mut self, count: usize) -> Result<Vec<f64>> {
        let mut bytes = Vec::new();
        read_bytes(self.file, &mut self.values, count.saturating_mul(self.item_bytes), &mut bytes)?;
        if self.big_endian {
            bytes.chunks_exact_mut(self.item_bytes).for_each(<[u8]>::reverse);
        }
        macro_rules! each {
            ($stored:ty, $convert:expr) => {
                bytes.as_chunks().0.iter().map(|&item| <$stored>::from_le_bytes(item)).map($convert).collect()
            };
        }
        Ok(match (self.kind, self.item_bytes) {
            (TypeChar::Uint | TypeChar::Bool, 1) => each!(u8, f64::from),
            (TypeChar::Uint, 2) => each!(u16, f64::from),
            (TypeChar::Uint, 4) => each!(u32, f64::from),
            (TypeChar::Uint, 8) => each!(u64, |value| value as f64),
            (TypeChar::Int, 1) => each!(i8, f64::from),
            (TypeChar::Int, 2) => each!(i16, f64::from),
            (TypeChar::Int, 4) => each!(i32, f64::from),
            (TypeChar::Int, 8) => each!(i64, |value| value as f64),
            (TypeChar::Float, 2) => each!(half::f16, f64::from),
            (TypeChar::Float, 4) => each!(f32, f64::from),
            (TypeChar::Float, 8) => each!(f64, f64::from),
            _ => {
                return Err(DataError::file(
                    self.file,
                    format!("holds {}; expected numbers", self.header.dtype().descr()),
                ));
            }
        })
    }

    pub fn is_text(&self) -> bool {
        matches!(self.kind, TypeChar::UnicodeStr | TypeChar::ByteStr)
    }

    pub fn into_text(mut self) -> Result<Vec<String>> {
        let mut bytes = Vec::new();
        read_bytes(
            self.file,
            &mut self.values,
            (self.header.len() as usize).saturating_mul(self.item_bytes),
            &mut bytes,
        )?;
        if bytes.is_empty() {
            return Ok(Vec::new());
        }
        let text = NpyFile::with_header(self.header, &bytes[..]).into_vec();
        text.map_err(|cause| DataError::file(self.file, format!("holds unreadable text: {cause}")))
    }

    pub fn finish(mut self) -> Result<()> {
        expect_end(self.file, &mut self.values)
    }
}

/// `npyz` allocates whatever length a header claims and multiplies its dimensions unchecked, so both are checked first.
fn read_header(file: &str, content: &mut dyn Read) -> Result<NpyHeader> {
    let invalid =
        |cause: &dyn std::fmt::Display| DataError::file(file, format!("is not a NumPy array: {cause}"));
    let mut bytes = Vec::new();
    read_bytes(file, content, 12, &mut bytes)?;
    let length = match bytes[..] {
        [0x93, b'N', b'U', b'M', b'P', b'Y', 1, _, a, b, ..] => 10 + usize::from(u16::from_le_bytes([a, b])),
        [0x93, b'N', b'U', b'M', b'P', b'Y', _, _, a, b, c, d] => {
            12 + u32::from_le_bytes([a, b, c, d]) as usize
        }
        _ => return Err(invalid(&"it does not start like one")),
    };
    if !(16..=MAX_HEADER_BYTES).contains(&length) {
        return Err(invalid(&format!("its header claims {length} bytes")));
    }
    read_bytes(file, content, length - 12, &mut bytes)?;
    let text = String::from_utf8_lossy(&bytes[10..]);
    let numbers = text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse::<f64>().ok());
    // Each bracket doubles the time that the header's parser takes.
    if numbers.map(|number| number.max(1.0)).product::<f64>() > 1e18
        || text.matches(['(', '[', '{']).count() > 8
    {
        return Err(invalid(&"its header promises more than any plain array holds"));
    }
    NpyHeader::from_reader(&bytes[..])
        .map_err(|cause| invalid(&cause.to_string().lines().next().unwrap_or_default()))
}

/// Reads a whole array that is stored first index fastest, as NumPy saves a transposed one.
fn in_c_order(file: &str, content: &mut dyn Read, shape: &[usize], item_bytes: usize) -> Result<Vec<u8>> {
    let (items, mut stored) = (shape.iter().product::<usize>(), Vec::new());
    limits::check_memory(
        file,
        2 * (items * item_bytes) as u64,
        "its two copies, as it is in Fortran order,",
        "save it in C order",
    )?;
    read_bytes(file, content, items * item_bytes, &mut stored)?;
    let mut ordered = Vec::with_capacity(stored.len());
    for index in 0..items {
        let (_, position) = shape
            .iter()
            .rev()
            .fold((index, 0), |(rest, position), &length| (rest / length, position * length + rest % length));
        ordered.extend_from_slice(&stored[position * item_bytes..][..item_bytes]);
    }
    Ok(ordered)
}
