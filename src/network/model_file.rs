//! `model.safetensors`: a trained network with all that is needed to use it. `docs/formats.md` describes it.

use std::collections::HashMap;
use std::path::Path;
use std::{fs, io};

use burn::backend::TensorMetadata;
use burn::backend::flex::FlexTensor;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};

use super::module::Layer;
use super::plan::{plan, task_of, weight_shape};
use super::{Network, Weights, flex};
use crate::data::{DataRecord, ImageShape, Normalization};
use crate::genome::Genome;
use crate::stored::{self, Version};
use crate::{Error, Result, kernels};

/// One key, because the library writes several in a random order.
const METADATA_KEY: &str = "evocnn";

/// What a model knows besides its weights. It holds no time and no path.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelInfo {
    pub(crate) version: Version,
    pub genome: Genome,
    pub input: ImageShape,
    pub classes: Vec<String>,
    pub normalization: Normalization,
    pub data: DataRecord,
    /// Whether the validation images were trained on too.
    pub trained_on_validation: bool,
}

#[derive(Clone, Debug)]
pub struct Model {
    pub info: ModelInfo,
    pub network: Network,
}

fn tensor_name(layer: usize, part: &str) -> String {
    format!("layers.{layer}.{part}")
}

impl Model {
    pub fn save(&self, path: &Path) -> Result<()> {
        let mut tensors = Vec::new();
        let mut statistics = self.network.statistics.iter().cloned();
        for (index, Layer { weight, scale, shift }) in self.network.weights.layers.iter().enumerate() {
            let mut push =
                |part, tensor: Option<_>| tensors.extend(tensor.map(|it| (tensor_name(index, part), it)));
            push("weight", Some(flex::unwrap(weight.val())));
            push("scale", scale.as_ref().map(|it| flex::unwrap(it.val())));
            push("shift", shift.as_ref().map(|it| flex::unwrap(it.val())));
            push("statistics", scale.as_ref().and_then(|_| statistics.next()).map(flex::unwrap));
        }
        let views = tensors.iter().map(|(name, tensor)| {
            (
                name,
                TensorView::new(Dtype::F32, tensor.shape().to_vec(), tensor.bytes())
                    .expect("four bytes a value"),
            )
        });
        let info = serde_json::to_string(&self.info).expect("plain data");
        let metadata = HashMap::from([(METADATA_KEY.to_owned(), info)]);
        stored::replace(path, |partial| {
            safetensors::serialize_to_file(views, Some(metadata), partial).map_err(io::Error::other)
        })
    }

    pub fn load(path: &Path) -> Result<Self> {
        let bytes = fs::read(path).map_err(|cause| Error::unreadable(path, cause))?;
        Self::parse(&bytes).map_err(|problem| {
            Error::file(
                path,
                format!(
                    "{problem}; expected a model.safetensors as `evocnn evolve` and `evocnn train` write it"
                ),
            )
        })
    }

    fn parse(bytes: &[u8]) -> Result<Self, Box<dyn std::error::Error>> {
        let (_, header) = SafeTensors::read_metadata(bytes)?;
        let text =
            header.metadata().as_ref().and_then(|all| all.get(METADATA_KEY)).ok_or("it holds no genome")?;
        let info: ModelInfo = stored::parse_json(text)?;
        if [&info.normalization.mean, &info.normalization.std]
            .iter()
            .any(|it| it.len() != info.input.channels)
        {
            return Err("its normalization does not have one number for each channel".into());
        }
        let plan =
            plan(&info.genome.blueprint(task_of(info.input, info.classes.len()))?, &info.normalization);

        let tensors = SafeTensors::deserialize(bytes)?;
        let (mut parameters, mut statistics) = (Vec::new(), Vec::new());
        let shapes =
            (0..plan.stages.len()).filter_map(|it| Some((plan.stages[it], weight_shape(&plan, it)?)));
        for (layer, (stage, shape)) in shapes.enumerate() {
            let (maps, slices) = (stage.output.channels, stage.operation.parameter_slices());
            let read = |part, shape: &[usize]| read_tensor(&tensors, &tensor_name(layer, part), shape);
            parameters.push(read("weight", &shape)?);
            for part in &["scale", "shift"][3 - slices..] {
                parameters.push(read(part, &[maps])?);
            }
            if stage.operation.is_normalized() {
                statistics.push(flex::wrap(read("statistics", &[2, maps])?));
            }
        }
        Ok(Self { info, network: Network { weights: Weights::new(&plan, parameters), plan, statistics } })
    }
}

fn read_tensor(tensors: &SafeTensors, name: &str, shape: &[usize]) -> Result<FlexTensor, String> {
    let tensor = tensors.tensor(name).map_err(|cause| cause.to_string())?;
    if (tensor.dtype(), tensor.shape()) != (Dtype::F32, shape) {
        return Err(format!(
            "`{name}` is {} {:?}, and its genome needs F32 {shape:?}",
            tensor.dtype(),
            tensor.shape()
        ));
    }
    let mut values = kernels::zeros(shape.iter().product());
    bytemuck::cast_slice_mut(&mut values).copy_from_slice(tensor.data());
    Ok(flex::from_vec(values, shape.to_vec()))
}
