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

impl Settings {
    /// Makes a `change`, and remembers what each setting that it touches was at first.
    pub fn decide(&mut self, change: impl FnOnce(&mut Self)) {
        let before = flatten(&self.to_table());
        change(self);
        let after = flatten(&self.to_table());
        for (key, value) in before.into_iter().filter(|(key, value)| after.get(key) != Some(value)) {
            self.requested.entry(key).or_insert(value);
        }
    }

    /// The settings as they were asked for, by their dotted keys.
    pub fn request(&self) -> Table {
        let mut flat = flatten(&self.to_table());
        flat.extend(self.requested.clone());
        flat
    }
}
