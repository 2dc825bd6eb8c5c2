//! Counts as people type them, and limits on them.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::GenomeError;

/// Reads a whole number such as `300`, `50k` or `2.5M`.
pub fn parse_count(text: &str) -> Result<u64, GenomeError> {
    let lower = text.trim().replace('_', "").to_ascii_lowercase();
    let scaled = [('k', "e3"), ('m', "e6"), ('g', "e9"), ('t', "e12")]
        .iter()
        .find_map(|(suffix, exponent)| Some(format!("{}{exponent}", lower.strip_suffix(*suffix)?)));
    match scaled.unwrap_or(lower).parse::<f64>() {
        Ok(count) if count.fract() == 0.0 && (0.0..1e18).contains(&count) => Ok(count as u64),
        _ => Err(GenomeError(format!(
            "{text:?} is not a count; expected a whole number such as 300, 50k or 2M"
        ))),
    }
}

/// An upper limit. Written as a count, or `"none"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Written", into = "Written")]
pub struct Limit(pub Option<u64>);

impl FromStr for Limit {
    type Err = GenomeError;

    fn from_str(text: &str) -> Result<Self, GenomeError> {
        Ok(Self(if text == "none" { None } else { Some(parse_count(text)?) }))
    }
}

/// A count that a config may write as `"50k"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Limit")]
pub struct Count(pub u64);

impl TryFrom<Limit> for Count {
    type Error = &'static str;

    fn try_from(limit: Limit) -> Result<Self, Self::Error> {
        limit.0.map(Self).ok_or("expected a count such as \"2T\"")
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a count such as 300, \"50k\" or \"2M\", or \"none\"")]
enum Written {
    Number(u64),
    Text(String),
}

impl TryFrom<Written> for Limit {
    type Error = GenomeError;

    fn try_from(written: Written) -> Result<Self, GenomeError> {
        match written {
            Written::Number(count) => Ok(Self(Some(count))),
            Written::Text(text) => text.parse(),
        }
    }
}

impl From<Limit> for Written {
    fn from(limit: Limit) -> Self {
        limit.0.map_or_else(|| Self::Text("none".to_owned()), Self::Number)
    }
}
