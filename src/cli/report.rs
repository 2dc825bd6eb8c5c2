//! `evocnn report`

use std::path::PathBuf;

use anyhow::Result;
use evocnn::report::write_report;
use evocnn::search::RunFolder;
use serde_json::json;

use super::locate;
use super::output::Output;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  evocnn report                  the newest run, also while it is going
  evocnn report runs/photos-1")]
pub struct Args {
    /// The folder of a run [default: the newest run]
    run: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> Result<Output> {
        let file = write_report(&RunFolder::open(locate::or_newest_run(self.run)?)?)?;
        Ok(Output { text: file.display().to_string(), json: json!({ "file": file.to_string_lossy() }) })
    }
}
