//! `evocnn evolve`

use std::path::Path;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use evocnn::evolution::{Seed, Strategy, Survival};
use evocnn::genome::Limit;
use evocnn::search::GenomeFile;
use strum::VariantNames;

use super::output::Output;
use super::run_args::{RunArgs, counted};
use super::{locate, running};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  evocnn evolve --dataset mnist-basic
  evocnn evolve --dataset photos/ --time 10m --max-params 50k
  evocnn evolve --dataset convex --config paper --executor slurm")]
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
        let settings = self.run.settings(None, flags)?;
        running::run(&self.run.compute.threads, self.run.out.as_deref(), |runner| runner.evolve(settings))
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
