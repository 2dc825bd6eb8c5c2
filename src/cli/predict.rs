//! `evocnn predict`

use std::path::PathBuf;

use anyhow::{Result, bail};
use evocnn::data::ImageFile;
use evocnn::{Error, Prediction, Predictor};
use serde_json::{Value, json};

use super::compute_args::ComputeArgs;
use super::locate;
use super::output::{Output, inert, note, printable, table};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  evocnn predict runs/photos-1 new.jpg
  evocnn predict model.safetensors inbox/ --format csv > labels.csv")]
pub struct Args {
    /// A run, a weights file, or a best.json with its weights beside it; before one image, the newest run if left out
    model: PathBuf,
    /// Images, or folders or archives of them
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// How many classes the table or the CSV shows for each image
    #[arg(long, value_name = "N", default_value = "3", value_parser = clap::value_parser!(u32).range(1..))]
    top: u32,
    /// How to print; CSV has probabilities as fractions, and --json has those of all classes
    #[arg(long, default_value = "table", value_parser = ["table", "csv"], conflicts_with = "json")]
    format: String,
    #[command(flatten)]
    compute: ComputeArgs,
}

impl Args {
    /// The output grows with the images, so only the form that is wanted is made.
    pub fn run(mut self, is_json: bool) -> Result<Output> {
        let mut model = Some(self.model.clone());
        if self.paths.is_empty() {
            if !ImageFile::is_named_as_one(&self.model) {
                Err(Error::Setting(
                    "name a model and then images, as in: evocnn predict runs/photos-1 inbox/".to_owned(),
                ))?;
            }
            self.paths.extend(model.take());
        }
        let predictor = Predictor::open_with(locate::or_newest_run(model)?, self.compute.layer()?)?;
        predictor.engine().warning().inspect(|text| note(text));
        let mut files = Vec::new();
        for path in &self.paths {
            files.extend(ImageFile::list(path)?);
        }
        let (mut predictions, mut skipped) = (Vec::new(), Vec::new());
        for (file, result) in
            files.iter().zip(self.compute.threads.install(|| Ok(predictor.predict_files(&files)?))?)
        {
            match result {
                Ok(prediction) => predictions.push((file.path(), prediction)),
                Err(error) if files.len() == 1 => return Err(error.into()),
                Err(error) => {
                    note(format_args!("skipped {}", printable(&error.to_string())));
                    skipped.push(file.path());
                }
            }
        }
        if predictions.is_empty() {
            bail!("none of the {} images can be read", files.len());
        }
        if is_json {
            let entry = |(input, it): &(&str, Prediction)| json!({ "input": input, "label": predictor.label(it), "probabilities": it.probabilities });
            let mut json = json!({ "classes": predictor.classes(), "skipped": skipped });
            json["predictions"] = predictions.iter().map(entry).collect();
            return Ok(Output { text: String::new(), json });
        }
        Ok(Output { text: self.as_text(predictor.classes(), &predictions)?, json: Value::Null })
    }

    fn as_text(&self, classes: &[String], predictions: &[(&str, Prediction)]) -> Result<String> {
        let top = (self.top as usize).min(classes.len());
        let likeliest = |it: &Prediction| {
            Vec::from_iter(
                it.ranking().into_iter().take(top).map(|class| (&classes[class], it.probabilities[class])),
            )
        };
        if self.format == "table" {
            let rows = predictions.iter().map(|(input, prediction)| {
                let cells = likeliest(prediction)
                    .into_iter()
                    .map(|(class, share)| format!("{:5.1}% {}", 100.0 * share, printable(class)));
                Vec::from_iter([printable(input)].into_iter().chain(cells))
            });
            return Ok(table(&["image", "likeliest", "next"][..3.min(1 + top)], rows, usize::MAX));
        }
        let mut writer = csv::Writer::from_writer(Vec::new());
        let others = (2..=top).flat_map(|rank| [format!("label_{rank}"), format!("probability_{rank}")]);
        writer
            .write_record(["input", "label", "probability"].map(str::to_owned).into_iter().chain(others))?;
        for (input, prediction) in predictions {
            let cells = likeliest(prediction)
                .into_iter()
                .flat_map(|(class, share)| [inert(class), format!("{share:.6}")]);
            writer.write_record([inert(input)].into_iter().chain(cells))?;
        }
        Ok(String::from_utf8(writer.into_inner()?)?)
    }
}
