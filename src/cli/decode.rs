//! `evocnn decode`

use std::path::PathBuf;

use anyhow::Result;
use evocnn::genome::{Form, Layer, PoolingKind};
use evocnn::search::GenomeFile;
use serde_json::json;

use super::locate;
use super::output::{Output, count, percent, table};

#[derive(clap::Args)]
pub struct Args {
    /// A genome or a run [default: the newest run]
    genome: Option<PathBuf>,
    /// How to show the network
    #[arg(long, value_parser = ["table"], default_value = "table")]
    format: String,
}

fn kind(layer: Layer) -> &'static str {
    match layer {
        Layer::Convolution(it) if it.form == Form::Separable => "separable convolution",
        Layer::Convolution(it) if it.form == Form::Transposed => "transposed convolution",
        Layer::Convolution(_) => "convolution",
        Layer::Pooling(it) if it.kind == PoolingKind::Max => "max pooling",
        Layer::Pooling(_) => "average pooling",
        Layer::GlobalPooling => "global average pooling",
        Layer::Dense(_) | Layer::Output => "fully connected",
        Layer::Dropout(_) => "dropout",
    }
}

impl Args {
    pub fn run(self) -> Result<Output> {
        let file = GenomeFile::read(&locate::genome(self.genome)?)?;
        let blueprint = file.blueprint()?;
        let mut genes = file.genome.weight_genes();
        let (mut rows, mut layers) =
            (vec![vec!["input".to_owned(), String::new(), file.input.to_string()]], Vec::new());
        for placed in &blueprint.layers {
            let (name, kind) = (placed.layer.to_string(), kind(placed.layer));
            let genes = if placed.weights() > 0 { genes.next() } else { None };
            let mut row = vec![name.clone(), kind.to_owned(), placed.output.to_string()];
            if let Some([mean, std]) = genes {
                row.extend([
                    count(placed.parameters()),
                    count(placed.macs()),
                    format!("{mean:.3}"),
                    format!("{std:.3}"),
                ]);
            }
            rows.push(row);
            layers.push(json!({
                "layer": name,
                "kind": kind,
                "output": placed.output,
                "parameters": placed.parameters(),
                "macs": placed.macs(),
                "weight_mean": genes.map(|it| it[0]),
                "weight_std": genes.map(|it| it[1]),
            }));
        }
        let (parameters, macs) = (blueprint.parameters(), blueprint.macs());
        rows.push(vec!["total".to_owned(), String::new(), String::new(), count(parameters), count(macs)]);
        let header = ["layer", "kind", "output", "parameters", "MACs", "weight mean", "weight std"];
        let fitness =
            file.fitness.map(|it| format!("Validation error as a candidate: {}", percent(it.error)));
        let text = format!("{}\n\n{}\n\n{}", file.arch, table(header, rows, 3), fitness.unwrap_or_default());
        let json = json!({
            "arch": file.arch,
            "input": file.input,
            "classes": file.classes,
            "parameters": parameters,
            "macs": macs,
            "fitness": file.fitness,
            "layers": layers,
        });
        Ok(Output { text, json })
    }
}
