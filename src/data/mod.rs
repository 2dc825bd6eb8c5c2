//! Labelled images: the built-in benchmarks, a reader for each format, and the splits.
//!
//! A source ([`benchmarks`] by name, [`formats`] by path) yields the splits that it supplies. [`Dataset::open`]
//! makes the ones that it lacks and keeps the training and validation images. Test images come only from
//! [`load_split`], which holds them against the [`DataRecord`] of the model that they will score.

mod augmentation;
mod batch;
mod benchmarks;
mod classes;
mod collector;
mod contact_sheet;
mod copies;
mod dataset;
mod error;
mod evaluation;
mod examples;
mod export;
mod files;
mod formats;
pub mod limits;
mod normalization;
mod record;
mod scaling;
mod settings;
mod snapshot;
mod source;
mod splitting;
mod thumbnail;

pub use augmentation::{Augmentation, Change, Transform};
pub use batch::Batch;
pub use benchmarks::{BENCHMARKS, Benchmark, Cache};
pub use dataset::{Dataset, WholeDataset};
pub use error::DataError;
pub use evaluation::load_split;
pub use examples::{Examples, ImageShape};
pub use formats::unlabelled::ImageFile;
pub use normalization::Normalization;
pub use record::DataRecord;
pub use settings::{DataSettings, ImageSize};
pub use snapshot::Fingerprint;
pub use source::{DataEvent, Provenance, Split};
