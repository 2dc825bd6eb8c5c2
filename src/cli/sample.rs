//! `evocnn sample`

use anyhow::Result;
use evocnn::config::{Layer, Settings};
use evocnn::data::Dataset;
use evocnn::network::task_of;
use evocnn::search::sample;
use serde_json::json;

use super::compute_args::Threads;
use super::data_args::{DataArgs, Reporter};
use super::output::{Output, count, table};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  evocnn sample --dataset mnist-basic --config all-layers --count 20")]
pub struct Args {
    /// A benchmark's name, such as mnist-basic, or a path
    #[arg(long, value_name = "D")]
    dataset: Option<String>,
    /// The settings whose search space to draw from
    #[arg(long, value_name = "NAME|FILE")]
    config: Option<String>,
    /// How many networks to draw
    #[arg(long, value_name = "N", default_value = "10", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    count: u32,
    /// A search with this seed starts from the same networks
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(0..))]
    seed: Option<i64>,
    /// Change any setting, such as space.conv.stride=[1,2]; may be repeated
    #[arg(long = "set", value_name = "KEY=VALUE")]
    assignments: Vec<String>,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    data: DataArgs,
}

impl Args {
    pub fn run(self) -> Result<Output> {
        let mut flags = Layer::from_assignments(&self.assignments)?;
        self.data.apply(&mut flags);
        flags.set_some("data.dataset", self.dataset);
        flags.set_some("seed", self.seed);
        let config = self.config.as_deref().map(Layer::open).transpose()?;
        let mut settings = Settings::from_layers(config.into_iter().chain([flags]))?;
        settings.evolution.population = self.count as usize;
        let (seed, reporter) = (settings.resolve_seed(), Reporter::default());
        let data =
            self.threads.install(|| Ok(Dataset::open(&settings.data, &|event| reporter.show(event))?))?;

        let (mut rows, mut networks) = (Vec::new(), Vec::new());
        for genome in sample(settings, &data)? {
            let blueprint = genome.blueprint(task_of(data.shape(), data.classes.len()))?;
            let arch = genome.architecture().to_string();
            networks.push(
                json!({ "arch": arch, "parameters": blueprint.parameters(), "macs": blueprint.macs() }),
            );
            rows.push([arch, count(blueprint.parameters()), count(blueprint.macs())]);
        }
        let text = table(["network", "parameters", "MACs"], rows, 1);
        Ok(Output { text, json: json!({ "seed": seed, "networks": networks }) })
    }
}
