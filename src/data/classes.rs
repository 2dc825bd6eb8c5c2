//! Class names, and the indices that stand for them.

use super::error::{counted, some_of};
use super::source::{Part, Request, Split};
use std::collections::{BTreeSet, HashMap};
use unicode_normalization::UnicodeNormalization;

/// Names in the order in which a reader met them.
#[derive(Default)]
pub(super) struct Names {
    names: Vec<String>,
    indices: HashMap<String, u32>,
}

impl Names {
    pub fn index(&mut self, name: &str) -> u32 {
        if let Some(&index) = self.indices.get(name) {
            return index;
        }
        // macOS stores an accented letter as two characters, and keyboards type it as one.
        let composed: String = name.nfc().collect();
        let index = *self.indices.entry(composed.clone()).or_insert_with(|| {
            self.names.push(composed);
            self.names.len() as u32 - 1
        });
        self.indices.insert(name.to_owned(), index);
        index
    }

    /// Labels for class numbers, named by `known` where it reaches and else by the number itself.
    pub fn numbered(&mut self, numbers: &[u8], known: &[impl AsRef<str>]) -> Vec<u32> {
        let mut labels = [None; 256];
        let mut name = |number: usize| match known.get(number) {
            Some(name) => self.index(name.as_ref()),
            None => self.index(&number.to_string()),
        };
        numbers.iter().map(|&n| *labels[usize::from(n)].get_or_insert_with(|| name(n.into()))).collect()
    }

    /// The names that `labels` use, sorted by name, or by value where all are numbers.
    pub fn sorted(&self, labels: &[u32]) -> Vec<String> {
        let used: BTreeSet<u32> = labels.iter().copied().collect();
        let mut classes: Vec<String> = used.iter().map(|&label| self.names[label as usize].clone()).collect();
        classes.sort();
        let value = |name: &String| name.parse::<f64>().ok().filter(|value| value.is_finite());
        if classes.iter().all(|name| value(name).is_some()) {
            classes.sort_by(|a, b| value(a).unwrap_or_default().total_cmp(&value(b).unwrap_or_default()));
        }
        classes
    }

    /// Turns the part's labels into indices of `classes`, and leaves out the images of any other class.
    pub fn relabel(&self, part: &mut Part, split: Split, classes: &[String], request: &Request) {
        let exact: HashMap<&String, u32> = classes.iter().zip(0..).collect();
        // `train/Cat` and `test/cat` are one class, unless the classes themselves differ only in case.
        let mut caseless: HashMap<String, Option<u32>> = HashMap::new();
        for (class, index) in classes.iter().zip(0..) {
            caseless.entry(class.to_lowercase()).and_modify(|only| *only = None).or_insert(Some(index));
        }
        let find =
            |name: &String| exact.get(name).copied().or_else(|| *caseless.get(&name.to_lowercase())?);
        let indices: Vec<Option<u32>> = self.names.iter().map(find).collect();

        let (mut kept, mut unknown) = (Vec::new(), BTreeSet::new());
        for (example, label) in part.examples.labels_mut().iter_mut().enumerate() {
            match indices[*label as usize] {
                Some(index) => {
                    *label = index;
                    kept.push(example);
                }
                None => drop(unknown.insert(&self.names[*label as usize])),
            }
        }
        if !unknown.is_empty() {
            request.note(format!(
                "left out {} of classes that training does not have: {}",
                counted(part.examples.len() - kept.len(), &format!("{split} image")),
                some_of(unknown.iter().map(|name| format!("{name:?}")))
            ));
            part.select(&kept);
        }
    }
}

/// Two classes that are probably one, typed in two ways. Short names such as `a` and `A` are taken as meant.
pub(super) fn near_namesakes(classes: &[String]) -> Option<[&String; 2]> {
    let mut seen = HashMap::new();
    classes.iter().find_map(|class| {
        let plain = class.nfkc().collect::<String>().to_lowercase().trim_end_matches('.').to_owned();
        let is_long = plain.chars().count() > 2;
        seen.insert(plain, class).filter(|_| is_long).map(|earlier| [earlier, class])
    })
}

/// The class that a stored label names: `1.0`, `1,0` and `1.0000000e+00` are all class `1`.
/// What pandas and spreadsheets write for a missing value names none, as an empty label does.
pub(super) fn class_name(label: &str) -> String {
    match label.replace(',', ".").parse::<f64>() {
        _ if ["NaN", "nan", "N/A", "#N/A"].contains(&label) => String::new(),
        Ok(value) if label.contains(['.', ',']) && value.fract() == 0.0 => (value + 0.0).to_string(),
        _ => label.to_owned(),
    }
}
