//! The flags of every command that reads data.

use evocnn::config::Layer;
use evocnn::data::{DataEvent, ImageSize};

use super::output::note;

#[derive(clap::Args)]
#[command(next_help_heading = "Data")]
pub struct DataArgs {
    /// Scale images to N x N or W x H pixels
    #[arg(long, value_name = "N|WxH")]
    image_size: Option<ImageSize>,
    /// Keep shots of one object in one split: `subfolder`, a CSV column, or a pattern for file names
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
pub fn reporter() -> impl Fn(DataEvent) + Sync {
    |event| {
        if let DataEvent::Note(text) = event {
            note(text);
        }
    }
}
