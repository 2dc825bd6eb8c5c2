//! The `[budget]` table of a config.

use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::genome::Count;

/// Less than a month, which is what `1M` would mean.
const LONGEST: Duration = Duration::from_secs(30 * 24 * 3600);

/// `configs/default.toml` describes each key.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BudgetSettings {
    pub time: TimeLimit,
    pub work: Count,
    pub search_share: f64,
}

/// Written as `"90s"`, `"10m"`, `"1h30m"` or `"none"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct TimeLimit(pub Option<Duration>);

impl FromStr for TimeLimit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match humantime::parse_duration(text) {
            _ if text == "none" => Ok(Self(None)),
            Ok(time) if !time.is_zero() && time <= LONGEST => Ok(Self(Some(time))),
            _ => Err(format!(
                "{text:?} is not a time limit; expected one such as 90s, 10m or 2h, up to 30 days"
            )),
        }
    }
}

impl TryFrom<String> for TimeLimit {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<TimeLimit> for String {
    fn from(limit: TimeLimit) -> Self {
        limit.0.map_or_else(|| "none".to_owned(), |time| humantime::format_duration(time).to_string())
    }
}
