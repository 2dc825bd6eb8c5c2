//! A setting that a run may decide for itself.

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const WORD: &str = "auto";

/// A value, or none yet, which is written `"auto"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Auto<T>(pub Option<T>);

/// A setting that is left out has its type's default, and is not up to the run.
impl<T: Default> Default for Auto<T> {
    fn default() -> Self {
        T::default().into()
    }
}

impl<T> From<T> for Auto<T> {
    fn from(value: T) -> Self {
        Self(Some(value))
    }
}

impl<T: Serialize> Serialize for Auto<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Some(value) => value.serialize(serializer),
            None => serializer.serialize_str(WORD),
        }
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Auto<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        if value.as_str() == Some(WORD) {
            return Ok(Self(None));
        }
        let chosen = T::deserialize(value).map(Self::from);
        chosen.map_err(|cause| D::Error::custom(format!("{}; or \"{WORD}\"", cause.message())))
    }
}
