//! The `[data]` table of a configuration.

use super::benchmarks::Benchmark;
use super::error::{DataError, Result};
use super::examples::ImageShape;
use super::limits::MAX_TRAINING_SIDE;
use serde::{Deserialize, Deserializer, Serialize};
use std::{fmt, fs, str::FromStr};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DataSettings {
    /// A benchmark's name, or a path.
    pub dataset: String,
    /// The share of the training images held out for validation, if the data has no such split.
    pub validation_fraction: f64,
    /// The share of the training images held out for the test, if the data has no such split.
    pub test_fraction: f64,
    /// Decides which images are held out. It is apart from the search's seed, so that runs are comparable.
    pub split_seed: u64,
    /// Take a benchmark's original archive instead of regenerating it.
    pub official: bool,
    /// The size to scale images to; by default their own, if that is workable.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_size: Option<ImageSize>,
    /// What keeps shots of one object in one split: `subfolder`, a CSV column, or a pattern for file names.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "text_unless_none")]
    pub group_by: Option<String>,
}

/// `none` undoes what a config or a run has set.
fn text_unless_none<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> std::result::Result<Option<String>, D::Error> {
    Ok(Some(String::deserialize(deserializer)?).filter(|text| !["", "none"].contains(&text.as_str())))
}

impl Default for DataSettings {
    fn default() -> Self {
        Self {
            dataset: String::new(),
            validation_fraction: 0.2,
            test_fraction: 0.15,
            split_seed: 0,
            official: false,
            image_size: None,
            group_by: None,
        }
    }
}

impl DataSettings {
    /// The defaults, for a benchmark's name or a path.
    pub fn new(dataset: impl Into<String>) -> Self {
        Self { dataset: dataset.into(), ..Self::default() }
    }

    /// The same settings with a benchmark's full name or an absolute path, so that they hold in any folder.
    pub fn resolved(&self) -> Self {
        let dataset = match Benchmark::find(&self.dataset) {
            Some(benchmark) => Some(benchmark.name.to_owned()),
            None => fs::canonicalize(&self.dataset).ok().and_then(|path| path.to_str().map(str::to_owned)),
        };
        Self { dataset: dataset.unwrap_or_else(|| self.dataset.clone()), ..self.clone() }
    }

    pub(super) fn check(&self) -> Result<()> {
        let (validation, test) = (self.validation_fraction, self.test_fraction);
        let problem = if self.dataset.is_empty() {
            "no data set was named; give --dataset a benchmark's name, such as mnist-basic, or a path"
                .to_owned()
        } else if !(validation > 0.0 && validation < 1.0) {
            format!("data.validation_fraction is {validation}; expected a number above 0 and below 1")
        } else if !(0.0..1.0).contains(&test) {
            format!("data.test_fraction is {test}; expected a number from 0 to below 1")
        } else {
            return Ok(());
        };
        Err(DataError::Setting(problem))
    }
}

/// Written `N` or `WxH`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "SideOrText", into = "String")]
pub struct ImageSize {
    pub width: usize,
    pub height: usize,
}

impl ImageSize {
    pub fn with_channels(self, channels: usize) -> ImageShape {
        ImageShape { channels, height: self.height, width: self.width }
    }
}

impl FromStr for ImageSize {
    type Err = DataError;

    fn from_str(text: &str) -> Result<Self> {
        let side =
            |side: &str| side.trim().parse().ok().filter(|side| (1..=MAX_TRAINING_SIDE).contains(side));
        let (width, height) = text.split_once(['x', 'X', '×']).unwrap_or((text, text));
        side(width).zip(side(height)).map(|(width, height)| Self { width, height }).ok_or_else(|| {
            DataError::Setting(format!(
                "{text:?} is not an image size; expected N or WxH, such as 32 or 64x48, \
                 with sides from 1 to {MAX_TRAINING_SIDE}"
            ))
        })
    }
}

impl fmt::Display for ImageSize {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}x{}", self.width, self.height)
    }
}

impl From<ImageSize> for String {
    fn from(size: ImageSize) -> Self {
        size.to_string()
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected an image size, such as 32 or \"64x48\"")]
enum SideOrText {
    Side(i64),
    Text(String),
}

impl TryFrom<SideOrText> for ImageSize {
    type Error = DataError;

    fn try_from(size: SideOrText) -> Result<Self> {
        match size {
            SideOrText::Side(side) => side.to_string().parse(),
            SideOrText::Text(text) => text.parse(),
        }
    }
}
