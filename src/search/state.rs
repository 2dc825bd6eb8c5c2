//! `state.json`: what a run must remember to go on, besides its settings and its journals.

use serde::{Deserialize, Serialize};

use super::SearchSummary;
use super::budget::Budget;
use crate::data::Fingerprint;
use crate::genome::Genome;
use crate::stored::Version;
use crate::training::Recipe;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct State {
    pub version: Version,
    pub subject: Subject,
    pub data: Fingerprint,
    /// The settings that the scores depend on, by dotted key.
    pub foundation: toml::Table,
    /// Each version and engine that has done a part of the work.
    pub engines: Vec<String>,
    pub budget: Budget,
    /// The running time so far.
    pub seconds: f64,
    /// The generations that have begun.
    pub generations: usize,
    /// The time of the latest.
    pub generation_seconds: f64,
    pub closing: Closing,
    /// The text of a `config.toml` that belongs with this state, until it has been written.
    pub pending_config: Option<String>,
}

impl State {
    /// Whether its numbers are such as a run could have written.
    pub fn is_sound(&self) -> bool {
        let has_images =
            |recipe: &Recipe| recipe.batch_size.min(recipe.most_examples).min(recipe.most_validation) > 0;
        self.budget.is_sound()
            && self.seconds.abs() < 1e9
            && self.closing.recipe.as_ref().is_none_or(has_images)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Subject {
    /// With the name of its operators.
    Search(String),
    Training(Genome),
}

/// What is decided after the last generation, in order. Extending a search takes it all back.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Closing {
    /// Whether the generations are over.
    pub has_begun: bool,
    /// The epochs that the trials of augmentation stand for, and their work.
    pub trials: Option<[f64; 2]>,
    /// Of the long training.
    pub recipe: Option<Recipe>,
    pub end: Option<End>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct End {
    pub search: Option<SearchSummary>,
    /// The images that the model was trained on.
    pub examples: usize,
}
