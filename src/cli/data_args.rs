//! The flags of every command that reads data.

use std::sync::Mutex;

use evocnn::config::Layer;
use evocnn::data::{DataEvent, ImageSize};
use indicatif::ProgressBar;

use super::output::note;
use super::progress;

#[derive(clap::Args)]
#[command(next_help_heading = "Data")]
pub struct DataArgs {
    /// Scale images to N x N or W x H pixels
    #[arg(long, value_name = "N|WxH")]
    image_size: Option<ImageSize>,
    /// Keep shots of one object in one split: `subfolder`, a CSV column, a pattern for file names, or `none`
    #[arg(long, value_name = "G")]
    group_by: Option<String>,
    /// Download a benchmark's original archive instead of regenerating it
    #[arg(long)]
    official: bool,
}

impl DataArgs {
    pub fn apply(&self, layer: &mut Layer) {
        layer.set_some("data.image_size", self.image_size.map(String::from));
        layer.set_some("data.group_by", self.group_by.clone());
        layer.set_some("data.official", self.official.then_some(true));
    }
}

/// Shows what happens while data loads.
#[derive(Default)]
pub struct Reporter {
    bar: Mutex<Option<ProgressBar>>,
    notes: Mutex<Vec<String>>,
}

impl Reporter {
    pub fn show(&self, event: DataEvent) {
        let mut bar = self.bar.lock().expect("no earlier panic");
        let (label, counter, done, total) = match event {
            DataEvent::Note(text) => {
                *bar = None;
                note(&text);
                return self.notes.lock().expect("no earlier panic").push(text);
            }
            DataEvent::Downloading { file, done, total } => {
                (format!("Downloading {file}"), "{bytes}", done, total)
            }
            DataEvent::Decoding { done, total } => {
                ("Reading".to_owned(), "{pos}/{len} images", done, Some(total))
            }
        };
        if total == Some(done) {
            *bar = None;
        } else {
            bar.get_or_insert_with(|| progress::bar(&label, total.unwrap_or(0), counter)).set_position(done);
        }
    }

    /// All that the user was told.
    pub fn into_notes(self) -> Vec<String> {
        self.notes.into_inner().expect("no earlier panic")
    }
}
