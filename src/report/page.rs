//! Gathers what a run's folder holds so far into the page.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Value, json};

use super::EvaluationFile;
use super::charts::{self, Quantity};
use crate::evolution::pareto::front_of;
use crate::evolution::{Fitness, Measure, Operator};
use crate::export::{diagram, peak_activation_bytes};
use crate::search::{Candidate, GenomeFile, RunFolder};
use crate::text::render;
use crate::training::Epoch;
use crate::{Result, stored};

/// With more classes, only their most frequent confusions are listed.
const MOST_IN_A_MATRIX: usize = 30;

#[derive(Clone, Serialize)]
struct Point {
    id: usize,
    generation: usize,
    arch: String,
    macs: u64,
    fitness: Fitness,
    is_widened: bool,
    is_winner: bool,
}

/// Writes the `report.html` of a run, finished or not, and returns its path.
pub fn write_report(folder: &RunFolder) -> Result<PathBuf> {
    let (data, seconds, is_finished) = folder.standing()?;
    let settings = folder.settings()?;
    let best = folder.best().exists().then(|| GenomeFile::read(&folder.best())).transpose()?;
    let mut points = Vec::new();
    folder.read_candidates(
        |Candidate { id, generation, arch, macs, fitness, operators, genome, .. }| {
            let (is_widened, is_winner) =
                (operators == [Operator::Widen], best.as_ref().is_some_and(|best| best.genome == genome));
            points.push(Point { id, generation, arch, macs, fitness, is_widened, is_winner });
        },
    )?;
    points.sort_by_key(|point| point.id);
    let candidates = points.len();
    points.retain(|point| !point.fitness.diverged);
    let error = Quantity { title: "validation error, %", floor: half_an_image(data.validation) };
    let evaluation = EvaluationFile::read(folder)?;
    let values = json!({
        "version": crate::VERSION,
        "data": data,
        "seed": settings.seed,
        "seconds": seconds.round() as u64,
        "is_finished": is_finished,
        "augment": settings.training.augment,
        "candidates": candidates,
        "diverged": candidates - points.len(),
        "best": best.as_ref().map(describe).transpose()?,
        "search": (!points.is_empty()).then(|| search(points, error)),
        "training": training(&folder.history()?, half_an_image(data.train)),
        "confusion": evaluation.as_ref().map(|evaluation| confusion(evaluation, data.classes.len())),
        "evaluation": evaluation,
    });
    stored::write_text(&folder.report(), &render("report.html", include_str!("report.html.jinja"), values))?;
    Ok(folder.report())
}

/// In percent of so many `images`: where a logarithmic axis draws no error at all.
fn half_an_image(images: usize) -> f64 {
    50.0 / images.max(1) as f64
}

fn describe(best: &GenomeFile) -> Result<Value> {
    let blueprint = best.blueprint()?;
    Ok(json!({
        "arch": best.arch,
        "parameters": blueprint.parameters(),
        "macs": blueprint.macs(),
        "activation_bytes": peak_activation_bytes(&blueprint),
        "fitness": best.fitness,
        "diagram": diagram(best)?,
    }))
}

fn search(points: Vec<Point>, error: Quantity) -> Value {
    let (mut lowest, mut lines) = (f64::MAX, [Vec::new(), Vec::new()]);
    for generation in points.chunk_by(|left, right| left.generation == right.generation) {
        let mut errors: Vec<_> =
            generation.iter().filter(|it| !it.is_widened).map(|it| 100.0 * it.fitness.error).collect();
        errors.sort_by(f64::total_cmp);
        let Some(median) = errors.get(errors.len() / 2) else { continue };
        lowest = lowest.min(errors[0]);
        lines[0].push((generation[0].generation as u64, lowest));
        lines[1].push((generation[0].generation as u64, *median));
    }
    let place = |point: &Point| (point.fitness.parameters as f64, 100.0 * point.fitness.error);
    let front = front_of(points.clone(), |point| point.fitness, Measure::Error).0;
    let trade_off = charts::trade_off(
        error,
        &Vec::from_iter(points.iter().map(place)),
        front.iter().map(place).collect(),
    );
    let on_front: HashSet<_> = front.iter().map(|point| point.id).collect();
    let mut marks: Vec<_> =
        points.iter().zip(&trade_off.points).map(|(it, at)| (it, at, on_front.contains(&it.id))).collect();
    // The last is drawn on top.
    marks.sort_by_key(|(point, _, is_on_front)| (point.is_winner, *is_on_front));
    json!({ "progress": charts::course("generation", error, lines), "marks": marks, "trade_off": trade_off, "front": front })
}

fn training(history: &[Epoch], floor: f64) -> Option<Value> {
    let line = |value: &dyn Fn(&Epoch) -> Option<f64>, factor: f64| {
        Vec::from_iter(history.iter().filter_map(|epoch| Some((epoch.epoch as u64, factor * value(epoch)?))))
    };
    let losses = [line(&|it| it.validation_loss, 1.0), line(&|it| Some(it.train_loss), 1.0)];
    let errors = [line(&|it| it.validation_error, 100.0), line(&|it| Some(it.train_error), 100.0)];
    Some(json!({
        "is_validated": history.last()?.validation_error.is_some(),
        "loss": charts::course("epoch", Quantity { title: "loss", floor: 1e-4 }, losses),
        "error": charts::course("epoch", Quantity { title: "error, %", floor }, errors),
    }))
}

fn confusion(evaluation: &EvaluationFile, classes: usize) -> Value {
    if classes > MOST_IN_A_MATRIX {
        let mut frequent: Vec<_> =
            evaluation.confusion.iter().filter(|(label, predicted, _)| label != predicted).collect();
        frequent.sort_by_key(|(.., count)| Reverse(count));
        frequent.truncate(MOST_IN_A_MATRIX);
        return json!({ "matrix": null, "frequent": frequent });
    }
    let count = |label, predicted| {
        evaluation.confusion.iter().find(|it| (it.0, it.1) == (label, predicted)).map_or(0, |it| it.2)
    };
    let row = |label| Vec::from_iter((0..classes as u32).map(|predicted| count(label, predicted)));
    json!({ "matrix": Vec::from_iter((0..classes as u32).map(row)) })
}
