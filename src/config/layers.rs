//! Lays configs and flags over each other.

use std::path::Path;

use toml::{Table, Value};

use super::Settings;
use super::request::{CLOSING, flatten};
use crate::{Error, Result, stored};

const BUILT_IN: [(&str, &str); 4] = [
    ("quick", include_str!("../../configs/quick.toml")),
    ("default", include_str!("../../configs/default.toml")),
    ("paper", include_str!("../../configs/paper.toml")),
    ("all-layers", include_str!("../../configs/all-layers.toml")),
];
const OPTIMIZERS: &str = include_str!("../../configs/optimizers.toml");
/// What a run fits to other settings, and to which.
const FITTED: [(&str, &[&str]); 2] = [
    ("training.dropout", &["training.epochs", "training.augment"]),
    ("training.weight_decay", &["training.epochs", "optimizer.learning_rate", "optimizer.weight_decay"]),
];

/// Some settings from one source.
#[derive(Clone, Debug, Default)]
pub struct Layer {
    /// What a message blames; nothing for flags.
    source: Option<String>,
    table: Table,
}

impl Layer {
    /// A built-in config by its name, or else a file by its path.
    pub fn open(name: &str) -> Result<Self> {
        match BUILT_IN.iter().find(|(built_in, _)| *built_in == name) {
            Some((_, text)) => Self::parse(name, text),
            None if Path::new(name).exists() => Self::read(Path::new(name)),
            None => Err(Error::Setting(format!(
                "there is no config {name:?}; expected quick, default, paper, all-layers or a TOML file"
            ))),
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&path.display().to_string(), &stored::read_text(path)?)
    }

    fn parse(source: &str, text: &str) -> Result<Self> {
        let table = text.parse().map_err(|cause| Error::Setting(format!("{source}: {cause}")))?;
        Ok(Self { source: Some(source.to_owned()), table })
    }

    /// Sets a dotted key.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        let nested = key
            .rsplit('.')
            .fold(value.into(), |value, name| Table::from_iter([(name.trim().to_owned(), value)]).into());
        if let Value::Table(table) = nested {
            merge(&mut self.table, table);
        }
    }

    /// Sets a dotted key, if there is a value.
    pub fn set_some(&mut self, key: &str, value: Option<impl Into<Value>>) {
        if let Some(value) = value {
            self.set(key, value);
        }
    }

    /// From `key=value` pairs. A value that is not TOML is text.
    pub fn from_assignments(assignments: &[impl AsRef<str>]) -> Result<Self> {
        let mut layer = Self::default();
        for assignment in assignments.iter().map(AsRef::as_ref) {
            let (key, text) = assignment.split_once('=').ok_or_else(|| {
                Error::Setting(format!(
                    "--set {assignment:?} has no `=`; expected key=value, such as fitness.epochs=3"
                ))
            })?;
            layer.set(key, text.trim().parse().unwrap_or_else(|_| Value::from(text.trim())));
        }
        Ok(layer)
    }

    /// Takes back what the run that stored this config decided.
    pub(crate) fn undecide(&mut self) {
        if let Some(Value::Table(requested)) = self.table.remove("requested") {
            requested.into_iter().for_each(|(key, value)| self.set(&key, value));
        }
    }

    /// Takes back what the run that stored this config decided for one dotted `key`.
    pub fn reopen(&mut self, key: &str) {
        let requested = self.remove("requested", key);
        self.set_some(key, requested);
    }

    /// Lays `above` over this. What a run decided lapses with its budget, and with what gives a step its size.
    fn cover(&mut self, above: Table) {
        let (old, changed) = (flatten(&self.table), flatten(&above));
        let is_new = |key: &str| changed.get(key).is_some_and(|value| old.get(key) != Some(value));
        if changed.contains_key("budget.work") {
            self.remove("requested", "budget.time");
        }
        if above.contains_key("budget") || is_new("training.batch_size") {
            self.undecide();
        }
        for (key, grounds) in FITTED {
            if grounds.iter().any(|ground| is_new(ground)) {
                self.reopen(key);
            }
        }
        if let Some(Value::Table(requested)) = self.table.get_mut("requested") {
            requested.retain(|key, _| !changed.contains_key(key));
        }
        merge(&mut self.table, above);
    }

    /// Removes a key of one of the tables.
    pub(crate) fn remove(&mut self, table: &str, key: &str) -> Option<Value> {
        self.table.get_mut(table)?.as_table_mut()?.remove(key)
    }
}

/// Tables merge key by key, but a whole range replaces the one below with its step.
fn merge(below: &mut Table, above: Table) {
    for (key, value) in above {
        match (below.get_mut(&key), value) {
            (Some(Value::Table(below)), Value::Table(above))
                if !(above.contains_key("min") && above.contains_key("max")) =>
            {
                merge(below, above);
            }
            (_, value) => drop(below.insert(key, value)),
        }
    }
}

fn optimizer_name(table: &Table) -> Option<&str> {
    table.get("optimizer")?.get("name")?.as_str()
}

/// The keys that an optimiser has, with their defaults.
fn optimizer_defaults(name: &str) -> Option<Table> {
    let mut all: Table = OPTIMIZERS.parse().expect("the built-in optimisers");
    let mut own = Table::from_iter([("name".to_owned(), name.into())]);
    own.extend(all.remove(name)?.as_table()?.clone());
    Some(own)
}

fn interpret(table: &Table) -> Result<Settings, String> {
    let defaults = optimizer_name(table).and_then(optimizer_defaults);
    if let (Some(defaults), Some(Value::Table(given))) = (&defaults, table.get("optimizer"))
        && let Some(key) = given.keys().find(|key| !defaults.contains_key(*key))
    {
        let own: Vec<_> = defaults.keys().skip(1).map(String::as_str).collect();
        return Err(format!(
            "optimizer.{key} is no setting of {}, which has {}",
            defaults["name"],
            own.join(", ")
        ));
    }
    let settings: Settings = serde_path_to_error::deserialize(table.clone())
        .map_err(|cause| format!("{}: {}", cause.path(), cause.inner().message()))?;
    settings.check(|key| defaults.as_ref().is_some_and(|defaults| defaults.contains_key(key)))?;
    Ok(settings)
}

impl Settings {
    /// A built-in `config` or a TOML file, under `key=value` pairs as `--set` takes them.
    pub fn new(config: &str, assignments: &[&str]) -> Result<Self> {
        Self::from_layers([Layer::open(config)?, Layer::from_assignments(assignments)?])
    }

    /// The default config under `layers`, each of which overrides those before it. A layer that chooses another
    /// optimiser starts from that one's defaults, as a rate or a decay means something else to each.
    pub fn from_layers(layers: impl IntoIterator<Item = Layer>) -> Result<Self> {
        let (mut all, mut settings) = (Layer::default(), None);
        for layer in [Layer::open("default")?].into_iter().chain(layers) {
            let chosen =
                optimizer_name(&layer.table).filter(|name| Some(*name) != optimizer_name(&all.table));
            if let Some(defaults) = chosen.and_then(optimizer_defaults) {
                all.undecide();
                all.table.insert("optimizer".to_owned(), defaults.into());
            }
            all.cover(layer.table);
            let blame = layer.source.map(|source| format!("{source}: ")).unwrap_or_default();
            settings = Some(interpret(&all.table).map_err(|problem| Error::Setting(blame + &problem))?);
        }
        Ok(settings.expect("the default config"))
    }

    /// Every setting, as a config that no later default can change the meaning of.
    pub fn to_toml(&self) -> String {
        self.to_table().to_string()
    }

    pub(crate) fn to_layer(&self) -> Layer {
        Layer { source: None, table: self.to_table() }
    }

    /// These settings without what the run decided after its last generation.
    pub(crate) fn reopened(&self) -> Result<Self> {
        let mut layer = self.to_layer();
        for key in CLOSING {
            layer.reopen(key);
        }
        Self::from_layers([layer])
    }

    pub(super) fn to_table(&self) -> Table {
        let mut table = Table::try_from(self).expect("settings are plain data");
        let own = optimizer_defaults(&self.optimizer.name.to_string()).expect("every optimiser has defaults");
        table["optimizer"].as_table_mut().expect("a table").retain(|key, _| own.contains_key(key));
        table
    }
}
