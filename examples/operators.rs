//! A search with its own fitness, selection and survival, which is then resumed for two more generations.
//!
//!     cargo run --release --example operators

use std::cmp::Reverse;

use evocnn::config::Settings;
use evocnn::evolution::{Context, Fitness, Individual, Operators};
use evocnn::genome::Blueprint;
use evocnn::search::Extension;
use evocnn::{Result, Runner};
use rand::seq::IndexedRandom;

/// The oldest die, however good they are, and every million MACs cost a point of error.
struct Ageing;

impl Operators for Ageing {
    fn name(&self) -> &str {
        "ageing"
    }

    fn judge(&self, network: &Blueprint, measured: Fitness) -> Fitness {
        Fitness { soft_error: measured.soft_error + network.macs() as f64 / 1e8, ..measured }
    }

    fn select<'a>(&self, members: &'a [Individual], context: &mut Context) -> &'a Individual {
        let (measure, drawn) = (context.settings.rank_by, members.sample(context.rng, 3));
        drawn.min_by(|left, right| left.fitness.rank(&right.fitness, measure)).expect("a member")
    }

    fn survive(&self, mut pool: Vec<Individual>, context: &mut Context) -> Vec<Individual> {
        pool.sort_by_key(|member| Reverse(member.id));
        pool.truncate(context.settings.population);
        pool
    }
}

fn main() -> Result<()> {
    let runner = Runner::new().operators(&Ageing);
    let first =
        runner.evolve(Settings::new("quick", &["data.dataset=mnist-basic", "evolution.generations=2"])?)?;
    println!("after two generations: {}", first.best.arch);
    let second = runner.resume(first.folder.path(), Some(Extension::Generations(4)))?;
    println!("after four: {}", second.best.arch);
    Ok(())
}
