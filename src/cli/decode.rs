//! `evocnn decode`

use std::path::PathBuf;

use anyhow::Result;
use evocnn::export::{burn_source, diagram, peak_activation_bytes, pytorch_source};
use evocnn::genome::{Form, Layer, PoolingKind};
use evocnn::open_model;
use evocnn::search::GenomeFile;
use serde_json::json;

use super::locate;
use super::output::{Output, count, percent, table};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  evocnn decode best.json
  evocnn decode runs/photos-1 --format pytorch > network.py")]
pub struct Args {
    /// A genome, a run or a weights file [default: the newest run]
    genome: Option<PathBuf>,
    /// How to show the network
    #[arg(long, default_value = "table")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Shapes, parameters, MACs and bytes
    Table,
    /// Rust source that loads the trained weights
    Burn,
    /// Python source that loads the trained weights
    Pytorch,
    /// A diagram
    Svg,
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
        let path = locate::genome(self.genome)?;
        let is_model =
            path.extension().is_some_and(|extension| extension == "safetensors" || extension == "onnx");
        let file = if is_model {
            GenomeFile::of_model(&open_model(path)?.0.info)?
        } else {
            GenomeFile::read(&path)?
        };
        let blueprint = file.blueprint()?;
        let mut genes = file.genome.weight_genes();
        let (mut rows, mut layers) =
            (vec![vec!["input".to_owned(), String::new(), file.input.to_string()]], Vec::new());
        for placed in &blueprint.layers {
            let (name, kind) = (placed.layer.to_string(), kind(placed.layer));
            let genes = if placed.weights() > 0 { genes.next() } else { None };
            let mut row = vec![name.clone(), kind.to_owned(), placed.output.to_string()];
            let [weight_bytes, output_bytes] =
                [placed.parameters(), placed.output.values() as u64].map(|count| 4 * count);
            let sizes = [placed.parameters(), placed.macs(), weight_bytes, output_bytes];
            row.extend(sizes.map(|size| if size == 0 { String::new() } else { count(size) }));
            row.extend(genes.into_iter().flatten().map(|gene| format!("{gene:.3}")));
            rows.push(row);
            layers.push(json!({
                "layer": name,
                "kind": kind,
                "output": placed.output,
                "parameters": placed.parameters(),
                "macs": placed.macs(),
                "weight_bytes": weight_bytes,
                "output_bytes": output_bytes,
                "weight_mean": genes.map(|it| it[0]),
                "weight_std": genes.map(|it| it[1]),
            }));
        }
        let (parameters, macs) = (blueprint.parameters(), blueprint.macs());
        let (total, peak) = (["total", "", ""].map(str::to_owned), peak_activation_bytes(&blueprint));
        rows.push([total, [parameters, macs, 4 * parameters].map(count)].concat());
        let header =
            ["layer", "kind", "output", "parameters", "MACs", "weight bytes", "output bytes", "mean", "std"];
        let fitness = file.fitness.map(|it| {
            format!("Validation error after its short training as a candidate: {}", percent(it.error))
        });
        let source = match self.format {
            Format::Table => None,
            Format::Burn => Some(burn_source(&file)?),
            Format::Pytorch => Some(pytorch_source(&file)?),
            Format::Svg => Some(diagram(&file)?),
        };
        let text = source.clone().unwrap_or_else(|| {
            format!(
                "{}\n\n{}\n\nBytes are of f32; mean and std are the genes for the initial weights.\n\
                 Peak activations for one image: {} bytes\n{}",
                file.arch,
                table(header, rows, 3),
                count(peak),
                fitness.unwrap_or_default()
            )
        });
        let json = json!({
            "arch": file.arch,
            "input": file.input,
            "classes": file.classes,
            "parameters": parameters,
            "macs": macs,
            "fitness": file.fitness,
            "weight_bytes": 4 * parameters,
            "peak_activation_bytes": peak,
            "layers": layers,
            "source": source,
        });
        Ok(Output { text, json })
    }
}
