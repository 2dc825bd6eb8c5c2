//! The `[requested]` table of a stored config: what was asked for, wherever the run decided otherwise.

use toml::{Table, Value};

use super::Settings;

/// Every value of `table` under its dotted key. A range, or the stages of a training, is one value.
pub(super) fn flatten(table: &Table) -> Table {
    let mut flat = Table::new();
    for (key, value) in table.iter().filter(|(key, _)| *key != "requested") {
        match value {
            Value::Table(inner) if !inner.contains_key("min") && !inner.contains_key("steps") => {
                flat.extend(flatten(inner).into_iter().map(|(name, value)| (format!("{key}.{name}"), value)));
            }
            _ => drop(flat.insert(key.clone(), value.clone())),
        }
    }
    flat
}

/// What a search decides once its generations are over, and anew when it is extended.
pub(super) const CLOSING: [&str; 8] = [
    "evolution.generations",
    "fitness.finalists",
    "fitness.playoff_length",
    "training.epochs",
    "training.augment",
    "training.dropout",
    "training.weight_decay",
    "budget.time",
];

/// Whether a setting says only where a run computes or finds its data, and so may change when it resumes.
fn is_place(key: &str) -> bool {
    key == "data.dataset" || key.starts_with("compute.") || key.starts_with("slurm.")
}

impl Settings {
    /// The settings that every score of a run depends on, by their dotted keys.
    pub(crate) fn foundation(&self) -> Table {
        let mut flat = flatten(&self.to_table());
        flat.retain(|key, _| !is_place(key) && !CLOSING.contains(&key));
        flat
    }

    /// The first setting that `other` has otherwise, but for those that may change when a run resumes.
    pub(crate) fn first_difference(&self, other: &Self) -> Option<String> {
        let (own, other) = (flatten(&self.to_table()), flatten(&other.to_table()));
        own.keys().chain(other.keys()).find(|key| !is_place(key) && own.get(*key) != other.get(*key)).cloned()
    }

    /// Makes a `change`, and remembers what each setting that it touches was at first.
    pub fn decide(&mut self, change: impl FnOnce(&mut Self)) {
        let before = flatten(&self.to_table());
        change(self);
        let after = flatten(&self.to_table());
        for (key, value) in before.into_iter().filter(|(key, value)| after.get(key) != Some(value)) {
            self.requested.entry(key).or_insert(value);
        }
    }

    /// The settings as they were asked for, by their dotted keys, without those of the executor.
    pub fn request(&self) -> Table {
        let mut flat = flatten(&self.to_table());
        flat.extend(self.requested.clone());
        flat.retain(|key, _| key != "compute.executor" && !key.starts_with("slurm."));
        flat
    }
}
