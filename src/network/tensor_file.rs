//! A network in a safetensors file, with JSON that describes it: what models and checkpoints share.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;

use burn::backend::TensorMetadata;
use burn::backend::flex::FlexTensor;
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::module::Layer;
use super::plan::{plan, weight_shape};
use super::{Network, Weights, flex};
use crate::data::Normalization;
use crate::genome::Blueprint;
use crate::{Result, kernels, stored};

/// One key, because the library writes several in a random order.
const METADATA_KEY: &str = "evocnn";

type Reading<T> = Result<T, Box<dyn std::error::Error>>;

fn tensor_name(layer: usize, part: &str) -> String {
    format!("layers.{layer}.{part}")
}

fn vector_name(index: usize) -> String {
    format!("optimizer.{index}")
}

impl Network {
    /// Every tensor, under the name that it is stored by.
    pub(crate) fn named_tensors(&self) -> Vec<(String, FlexTensor)> {
        let (mut tensors, mut statistics) = (Vec::new(), self.statistics.iter().cloned());
        for (index, Layer { weight, scale, shift }) in self.weights.layers.iter().enumerate() {
            let mut push =
                |part, tensor: Option<_>| tensors.extend(tensor.map(|it| (tensor_name(index, part), it)));
            push("weight", Some(flex::unwrap(weight.val())));
            push("scale", scale.as_ref().map(|it| flex::unwrap(it.val())));
            push("shift", shift.as_ref().map(|it| flex::unwrap(it.val())));
            push("statistics", scale.as_ref().and_then(|_| statistics.next()).map(flex::unwrap));
        }
        tensors
    }
}

/// An open file, of which only the header has been read.
pub(crate) struct TensorFile {
    file: File,
    header: Metadata,
    data_start: u64,
}

impl TensorFile {
    /// Writes `network`, an optimiser's `vectors`, and a `description`.
    pub fn write(
        path: &Path,
        network: &Network,
        vectors: &[Cow<[f32]>],
        description: &impl Serialize,
    ) -> Result<()> {
        let tensors = network.named_tensors();
        let layers =
            tensors.iter().map(|(name, tensor)| (name.clone(), tensor.shape().to_vec(), tensor.bytes()));
        let vectors = (vectors.iter().enumerate())
            .map(|(index, vector)| (vector_name(index), vec![vector.len()], bytemuck::cast_slice(vector)));
        let (parts, mut end): (Vec<_>, _) = (layers.chain(vectors).collect(), 0);
        let places = parts.iter().map(|(name, shape, bytes)| {
            end += bytes.len();
            (
                name.clone(),
                TensorInfo {
                    dtype: Dtype::F32,
                    shape: shape.clone(),
                    data_offsets: (end - bytes.len(), end),
                },
            )
        });
        let metadata = HashMap::from([(METADATA_KEY.to_owned(), stored::to_json(description))]);
        let header = Metadata::new(Some(metadata), places.collect()).expect("four bytes a value");
        let mut header = stored::to_json(&header).into_bytes();
        header.resize(header.len().next_multiple_of(8), b' ');
        // The library's own writer makes a file that only its owner can read, under a name that we could not tidy up.
        stored::replace(path, |partial| {
            let mut file = BufWriter::new(File::create(partial)?);
            let (length, values) = ((header.len() as u64).to_le_bytes(), parts.iter().map(|part| part.2));
            [&length, &header[..]].into_iter().chain(values).try_for_each(|bytes| file.write_all(bytes))?;
            file.flush()
        })
    }

    /// Tensors are then read straight into their places, so that a large network is never in memory twice.
    pub fn open(mut file: File) -> Reading<Self> {
        let (mut length, size) = ([0; 8], file.metadata()?.len());
        file.read_exact(&mut length)?;
        let length =
            Some(u64::from_le_bytes(length)).filter(|length| *length < size).ok_or("it has no header")?;
        let header: Metadata = serde_json::from_reader(io::BufReader::new((&file).take(length)))?;
        if size - length != 8 + header.data_len() as u64 {
            return Err("its size is not what its header says".into());
        }
        Ok(Self { file, header, data_start: 8 + length })
    }

    pub fn description<T: DeserializeOwned>(&self) -> Reading<T> {
        let text = self.header.metadata().as_ref().and_then(|all| all.get(METADATA_KEY));
        Ok(stored::parse_json(text.ok_or("it holds no genome")?)?)
    }

    pub fn network(&self, blueprint: &Blueprint, normalization: &Normalization) -> Reading<Network> {
        let (plan, mut parameters, mut statistics) = (plan(blueprint, normalization), Vec::new(), Vec::new());
        let shapes =
            (0..plan.stages.len()).filter_map(|it| Some((plan.stages[it], weight_shape(&plan, it)?)));
        for (layer, (stage, shape)) in shapes.enumerate() {
            let (maps, slices) = (stage.output.channels, stage.operation.parameter_slices());
            let read = |part, shape: &[usize]| {
                self.values(&tensor_name(layer, part), shape)
                    .map(|values| flex::from_vec(values, shape.to_vec()))
            };
            parameters.push(read("weight", &shape)?);
            for part in &["scale", "shift"][3 - slices..] {
                parameters.push(read(part, &[maps])?);
            }
            if stage.operation.is_normalized() {
                statistics.push(flex::wrap(read("statistics", &[2, maps])?));
            }
        }
        Ok(Network { weights: Weights::new(&plan, parameters), plan, statistics })
    }

    pub fn vectors(&self) -> Reading<Vec<Vec<f32>>> {
        let found = (0..).map(vector_name).map_while(|name| Some((self.header.info(&name)?, name)));
        found.map(|(info, name)| self.values(&name, &info.shape)).collect()
    }

    fn values(&self, name: &str, shape: &[usize]) -> Reading<Vec<f32>> {
        let info = self.header.info(name).ok_or_else(|| format!("`{name}` is missing"))?;
        if (info.dtype, &info.shape[..]) != (Dtype::F32, shape) {
            let (dtype, found) = (info.dtype, &info.shape);
            return Err(format!("`{name}` is {dtype} {found:?}, and its genome needs F32 {shape:?}").into());
        }
        let mut values = kernels::zeros(shape.iter().product());
        (&self.file).seek(SeekFrom::Start(self.data_start + info.data_offsets.0 as u64))?;
        (&self.file).read_exact(bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }
}
