//! `evocnn evolve`

use std::sync::LazyLock;
use std::time::Instant;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use evocnn::evolution::Survival;
use evocnn::genome::Limit;
use evocnn::search::{Event, Generation, Outcome, RunFolder, Search};
use serde_json::json;
use strum::VariantNames;

use super::output::{Output, count, percent, quoted};
use super::progress::{self, TrainingProgress};
use super::run_args::{RunArgs, Start, counted};

#[derive(clap::Args)]
pub struct Args {
    /// Networks in each generation
    #[arg(long, value_name = "N", value_parser = counted)]
    population: Option<i64>,
    /// Generations, the first of which is random
    #[arg(long, value_name = "N", value_parser = counted)]
    generations: Option<i64>,
    /// Who survives: the paper's 80/20 elite, or whoever no other beats on both error and size
    #[arg(long, value_parser = PossibleValuesParser::new(Survival::VARIANTS))]
    survival: Option<String>,
    /// The most parameters of a candidate, such as 50k, or none
    #[arg(long, value_name = "N")]
    max_params: Option<Limit>,
    /// The most multiply-accumulates of a candidate for one image, such as 2M, or none
    #[arg(long, value_name = "N")]
    max_macs: Option<Limit>,
    #[command(flatten)]
    run: RunArgs,
}

impl Args {
    pub fn run(self) -> Result<Output> {
        let started = Instant::now();
        let mut flags = self.run.flags()?;
        flags.set_some("evolution.population", self.population);
        flags.set_some("evolution.generations", self.generations);
        flags.set_some("evolution.survival", self.survival.clone());
        flags.set_some("space.max_params", self.max_params.map(toml::Value::try_from).transpose()?);
        flags.set_some("space.max_macs", self.max_macs.map(toml::Value::try_from).transpose()?);
        self.run.compute.threads.install(|| {
            let start = self.run.start(None, flags)?;
            let search = Search::new(&start.settings, &start.data, start.engine)?;
            let folder = self.run.create_folder(&start)?;
            let outcome = watch(search, &folder, &start)?;
            summary(&outcome, &folder, &start, started.elapsed().as_secs_f64())
        })
    }
}

fn watch(search: Search, folder: &RunFolder, Start { settings, .. }: &Start) -> Result<Outcome> {
    let generations = settings.evolution.generations;
    let bar = progress::bar(
        "Searching",
        (generations * settings.evolution.population) as u64,
        "{pos}/{len} candidates",
    );
    let training = LazyLock::new(|| {
        bar.finish_and_clear();
        TrainingProgress::new(settings.training.epochs)
    });
    Ok(search.run(folder, &|event| match event {
        Event::Scored(candidates) => bar.inc(candidates as u64),
        Event::Generation(generation) => progress::line(&bar, generation_line(&generation, generations)),
        Event::Winner(progress) => drop(training.show(progress)),
    })?)
}

fn generation_line(&Generation { number, best, population, .. }: &Generation, generations: usize) -> String {
    let mut errors: Vec<f64> = population.iter().map(|member| member.fitness.error).collect();
    errors.sort_by(f64::total_cmp);
    format!(
        "generation {number:width$}/{generations}  median {:>6}  best {:>6}  {:>9} parameters  {}",
        percent(errors[errors.len() / 2]),
        percent(best.fitness.error),
        count(best.fitness.parameters),
        best.genome.architecture(),
        width = generations.to_string().len(),
    )
}

fn summary(
    outcome: &Outcome,
    folder: &RunFolder,
    Start { settings, data, .. }: &Start,
    seconds: f64,
) -> Result<Output> {
    let (blueprint, best) = (outcome.best.blueprint()?, &outcome.best);
    let error = best.fitness.map_or(1.0, |fitness| fitness.error);
    let (generations, run) = (settings.evolution.generations, quoted(folder.path()));
    let text = format!(
        "\nScored {} candidates in {generations} generations, in {seconds:.0} s ({} data).\n\
         Winner  {}\n        {} parameters, {} MACs, {} validation error as a candidate\n\
         Model   {}, trained on {} images\n\
         Front   {} in {}\n\n\
         Next:\n  evocnn decode {run}\n  evocnn eval {run} --split test",
        count(outcome.evaluations),
        data.provenance(),
        best.arch,
        count(blueprint.parameters()),
        count(blueprint.macs()),
        percent(error),
        folder.model().display(),
        count(outcome.training.examples),
        outcome.front,
        folder.path().join("front").display(),
    );
    let json = json!({
        "run": folder.path().to_string_lossy(),
        "model": folder.model().to_string_lossy(),
        "seed": settings.seed,
        "data": data.provenance(),
        "generations": generations,
        "evaluations": outcome.evaluations,
        "front": outcome.front,
        "seconds": seconds,
        "best": {
            "arch": best.arch,
            "parameters": blueprint.parameters(),
            "macs": blueprint.macs(),
            "validation_error": error,
        },
    });
    Ok(Output { text, json })
}
