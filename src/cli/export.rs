//! `evocnn export`

use std::path::PathBuf;

use anyhow::Result;
use evocnn::export::write_onnx;
use evocnn::open_model;
use serde_json::json;

use super::locate;
use super::output::Output;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  evocnn export                                  the newest run's model
  evocnn export runs/photos-1 --out photos.onnx")]
pub struct Args {
    /// A run, a weights file, or a best.json with its weights beside it [default: the newest run]
    model: Option<PathBuf>,
    /// For source code, see `evocnn decode`
    #[arg(long, default_value = "onnx", value_parser = ["onnx"])]
    format: String,
    /// A new file, or an earlier export [default: model.onnx beside the weights]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> Result<Output> {
        let (model, weights) = open_model(locate::or_newest_run(self.model)?)?;
        let (file, input) =
            (self.out.unwrap_or_else(|| weights.with_extension(self.format)), model.info.input);
        write_onnx(&model, &file)?;
        let shape = [input.channels, input.height, input.width];
        let text = format!(
            "Wrote the ONNX model {}.\nIt takes float32 N x {} in [0, 1], and gives a logit for each of the {} classes in its metadata.",
            file.display(),
            shape.map(|side| side.to_string()).join(" x "),
            model.info.classes.len()
        );
        Ok(Output {
            text,
            json: json!({ "file": file.to_string_lossy(), "input": shape, "classes": model.info.classes }),
        })
    }
}
