//! `evocnn evolve`

use std::path::Path;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use evocnn::config::Settings;
use evocnn::evolution::{Seed, Strategy, Survival};
use evocnn::genome::Limit;
use evocnn::search::{GenomeFile, Outcome, RunFolder, Search};
use indicatif::HumanDuration;
use serde_json::json;
use strum::VariantNames;

use super::locate;
use super::output::{Output, count, note, percent, quoted};
use super::progress::RunProgress;
use super::run_args::{RunArgs, Start, counted};

#[derive(clap::Args)]
pub struct Args {
    /// Networks in each generation
    #[arg(long, value_name = "N", value_parser = counted)]
    population: Option<i64>,
    /// Generations, the first of which is random
    #[arg(long, value_name = "N", value_parser = counted)]
    generations: Option<i64>,
    /// Whether later generations are bred, or drawn at random as the first is
    #[arg(long, value_parser = PossibleValuesParser::new(Strategy::VARIANTS))]
    strategy: Option<String>,
    /// Runs, genomes or architectures to put into the first generation
    #[arg(long, value_name = "NETWORK", num_args = 1..)]
    start_from: Vec<String>,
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
        let mut flags = self.run.flags()?;
        flags.set_some("evolution.population", self.population);
        flags.set_some("evolution.generations", self.generations);
        flags.set_some("evolution.strategy", self.strategy.clone());
        if !self.start_from.is_empty() {
            let seeds: Vec<_> = self.start_from.iter().map(|name| seed(name)).collect::<Result<_>>()?;
            flags.set("evolution.start_from", toml::Value::try_from(seeds)?);
        }
        flags.set_some("evolution.survival", self.survival.clone());
        flags.set_some("space.max_params", self.max_params.map(toml::Value::try_from).transpose()?);
        flags.set_some("space.max_macs", self.max_macs.map(toml::Value::try_from).transpose()?);
        self.run.compute.threads.install(|| {
            let start = self.run.start(None, flags)?;
            let mut run = start.run();
            let search = Search::new(&mut run)?;
            let folder = self.run.create_folder(&start, search.settings())?;
            let progress = announce(&search)?;
            let outcome = search.run(&folder, &|event| progress.show(event))?;
            summary(&outcome, &folder, &start, &run.settings)
        })
    }
}

/// An architecture has no dot or slash before its first dash, so such a name means a file.
fn seed(name: &str) -> Result<Seed> {
    let (path, head) = (Path::new(name), name.split('-').next().unwrap_or_default());
    if path.exists() || head.contains(['.', '/', '\\']) {
        return Ok(Seed::Genome(GenomeFile::read(&locate::genome(Some(path.to_owned()))?)?.genome));
    }
    Ok(Seed::Spelling(name.to_owned()))
}

/// Says how large the search is, and how long it will take.
fn announce(search: &Search) -> Result<RunProgress> {
    let (Settings { evolution, .. }, time) = (search.settings(), search.estimate()?);
    let generations = search.generations()?;
    let length = match generations {
        Some(generations) => format!(
            "{generations} generations. This takes about {}; --time sets a limit",
            HumanDuration(time)
        ),
        None => "as many generations as there is time for".to_owned(),
    };
    note(format_args!("{} networks in each of {length}.", evolution.population));
    Ok(RunProgress::of_search(generations.map(|generations| generations * evolution.population), time))
}

fn summary(
    outcome: &Outcome,
    folder: &RunFolder,
    Start { data, at, .. }: &Start,
    settings: &Settings,
) -> Result<Output> {
    let seconds = at.elapsed().as_secs_f64();
    let (blueprint, best) = (outcome.best.blueprint()?, &outcome.best);
    let error = best.fitness.map_or(1.0, |fitness| fitness.error);
    let (generations, run) = (outcome.generations, quoted(folder.path()));
    let text = format!(
        "\nScored {} candidates in {generations} generations, in {seconds:.0} s ({} data).\n\
         Winner  {}\n        {} parameters, {} MACs, {} validation error as a candidate\n\
         Model   {}, trained on {} images, with augmentation: {}\n\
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
        settings.training.augment.0.clone().unwrap_or_default(),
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
        "augment": settings.training.augment,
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
