//! The result of a finished run.

use anyhow::Result;
use evocnn::search::{Outcome, SearchSummary};
use serde_json::{Value, json};

use super::output::{Output, count, percent, quoted};

/// `epoch_seconds` are of the epochs that this process trained.
pub fn summary(outcome: &Outcome, epoch_seconds: &[f64]) -> Result<Output> {
    let Outcome { folder, settings, data, .. } = outcome;
    let (text, own) = match outcome.search {
        Some(search) => of_search(outcome, search)?,
        None => of_training(outcome, epoch_seconds)?,
    };
    let mut json = json!({
        "run": folder.path().to_string_lossy(),
        "model": folder.model().to_string_lossy(),
        "report": folder.report().to_string_lossy(),
        "seed": settings.seed,
        "data": data.provenance,
        "augment": settings.training.augment,
        "dropout": settings.training.dropout,
        "seconds": outcome.seconds,
    });
    own.as_object().into_iter().flatten().for_each(|(key, value)| json[key] = value.clone());
    let (run, report) = (quoted(folder.path()), folder.report());
    let next = ["decode", "eval", "export"].map(|command| format!("\n  evocnn {command} {run}")).concat();
    Ok(Output {
        text: format!("\n{text}\nReport  {}\n\nNext:{next}\n  evocnn predict {run} IMAGE", report.display()),
        json,
    })
}

fn of_search(outcome: &Outcome, search: SearchSummary) -> Result<(String, Value)> {
    let (Outcome { best, folder, seconds, .. }, SearchSummary { generations, evaluations, front, .. }) =
        (outcome, search);
    let (blueprint, error) = (best.blueprint()?, best.fitness.map_or(1.0, |fitness| fitness.error));
    let text = format!(
        "Scored {} candidates in {generations} generations, in {seconds:.0} s ({} data).\n\
         Winner  {}\n        {} parameters, {} MACs, {} validation error after its short training as a candidate\n\
         Model   {}, trained on {} images, with augmentation: {}\n\
         Front   {front} networks that trade error for size, in {}",
        count(evaluations),
        outcome.data.provenance,
        best.arch,
        count(blueprint.parameters()),
        count(blueprint.macs()),
        percent(error),
        folder.model().display(),
        count(outcome.examples),
        outcome.settings.training.augment.0.clone().unwrap_or_default(),
        folder.path().join("front").display(),
    );
    let json = json!({
        "generations": generations,
        "evaluations": evaluations,
        "front": front,
        "best": {
            "arch": best.arch,
            "parameters": blueprint.parameters(),
            "macs": blueprint.macs(),
            "validation_error": error,
        },
    });
    Ok((text, json))
}

fn of_training(outcome: &Outcome, epoch_seconds: &[f64]) -> Result<(String, Value)> {
    let (blueprint, last) = (outcome.best.blueprint()?, outcome.history.last());
    let (loss, error) = (last.map(|it| it.train_loss), last.and_then(|it| it.validation_error));
    let text = format!(
        "Trained {} on {} images ({} data).\n\
         {} parameters, {} MACs, training loss {:.4}, validation error {}\n\
         Model   {}",
        outcome.best.arch,
        count(outcome.examples),
        outcome.data.provenance,
        count(blueprint.parameters()),
        count(blueprint.macs()),
        loss.unwrap_or(f64::NAN),
        error.map(percent).unwrap_or_default(),
        outcome.folder.model().display(),
    );
    let json = json!({
        "arch": outcome.best.arch,
        "parameters": blueprint.parameters(),
        "macs": blueprint.macs(),
        "train_examples": outcome.examples,
        "train_loss": loss,
        "validation_error": error,
        "epochs": outcome.history,
        "epoch_seconds": epoch_seconds,
    });
    Ok((text, json))
}
