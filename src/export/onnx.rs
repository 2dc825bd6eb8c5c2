//! A model as an ONNX graph from float32 N x C x H x W in [0, 1] to logits.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use onnx_ir::{
    AttributeProto, AttributeType, GraphProto, Message, ModelProto, NodeProto, TensorProto, ValueInfoProto,
};
use serde_json::json;

use super::outline::{Kind, Step, outline};
use crate::kernels::NORM_EPSILON;
use crate::network::{Model, ModelInfo};
use crate::{Error, Result, stored};

/// Old enough for the runtimes of small boards.
const OPSET: i64 = 13;
const IR_VERSION: i64 = 7;
const FLOAT: i32 = 1;
const INT64: i32 = 7;
/// Protocol buffers end at 2 GiB.
const MOST_PARAMETERS: u64 = 500_000_000;
const PRODUCER: &str = "evocnn";

/// Writes `model` to `path`, and replaces no file but an earlier export.
pub fn write_onnx(model: &Model, path: &Path) -> Result<()> {
    // A model begins with the versions of its format and its operators, and then names its producer.
    let mut start = [0; 24];
    let is_export = File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start.starts_with(&[0x08, IR_VERSION as u8])
        && String::from_utf8_lossy(&start).contains(PRODUCER);
    if path.exists() && !is_export {
        return Err(Error::file(path, "exists, and is no earlier export; give --out a new file"));
    }
    if model.info.blueprint()?.parameters() > MOST_PARAMETERS {
        return Err(Error::file(path, "cannot hold more than 500 million parameters"));
    }
    let bytes = describe(model)?.write_to_bytes().map_err(|cause| Error::unwritable(path, cause))?;
    stored::replace(path, |partial| fs::write(partial, bytes))
}

/// Adds a message to a list, for those whose type the library does not name.
fn append<T: Default>(list: &mut Vec<T>) -> &mut T {
    list.push_mut(T::default())
}

fn describe(model: &Model) -> Result<ModelProto> {
    let ModelInfo { input, classes, normalization, genome, .. } = &model.info;
    let mut proto = ModelProto {
        ir_version: IR_VERSION,
        producer_name: PRODUCER.to_owned(),
        producer_version: crate::VERSION.to_owned(),
        graph: Some(graph(model)?).into(),
        ..ModelProto::default()
    };
    append(&mut proto.opset_import).version = OPSET;
    let preprocessing = json!({
        "width": input.width,
        "height": input.height,
        "mode": if input.channels == 1 { "L" } else { "RGB" },
        "steps": "turn upright by EXIF, lay on white, stretch with an antialiased bilinear filter, divide by 255",
        "normalized_in_the_graph_by": normalization,
    });
    let arch = genome.architecture().to_string();
    for (key, value) in
        [("classes", stored::to_json(classes)), ("preprocessing", preprocessing.to_string()), ("arch", arch)]
    {
        let entry = append(&mut proto.metadata_props);
        (entry.key, entry.value) = (key.to_owned(), value);
    }
    Ok(proto)
}

fn graph(Model { info, network }: &Model) -> Result<GraphProto> {
    let named = network.named_tensors();
    let tensors = named.iter().map(|(name, tensor)| (name.as_str(), tensor.storage())).collect();
    let mut builder = Builder { graph: GraphProto::default(), tensors };
    let mut value = "images".to_owned();
    for (operator, name, numbers) in
        [("Sub", "mean", &info.normalization.mean), ("Div", "std", &info.normalization.std)]
    {
        let constant = builder.floats(name, &[1, numbers.len(), 1, 1], numbers);
        value = builder.node(operator, [value, constant], []);
    }
    let (steps, mut inputs) = (outline(&info.blueprint()?), Vec::new());
    for step in &steps {
        inputs.push(value.clone());
        value = builder.step(step, value);
        if let Some((from, channels)) = step.skip {
            let skipped = builder.with_channels(inputs[from].clone(), [channels, step.output[0]]);
            value = builder.node("Add", [value, skipped], []);
        }
    }
    let mut graph = builder.graph;
    graph.node.last_mut().expect("the output layer").output = vec!["logits".to_owned()];
    Ok(GraphProto {
        name: info.genome.architecture().to_string(),
        input: vec![batch_of("images", &steps[0].input)],
        output: vec![batch_of("logits", &[info.classes.len()])],
        ..graph
    })
}

fn batch_of(name: &str, shape: &[usize]) -> ValueInfoProto {
    let mut info = ValueInfoProto { name: name.to_owned(), ..ValueInfoProto::default() };
    let tensor = info.type_.mut_or_insert_default().mut_tensor_type();
    tensor.elem_type = FLOAT;
    let sides = &mut tensor.shape.mut_or_insert_default().dim;
    append(sides).set_dim_param("batch".to_owned());
    shape.iter().for_each(|side| append(sides).set_dim_value(*side as i64));
    info
}

fn attribute(name: &str, kind: AttributeType) -> AttributeProto {
    AttributeProto { name: name.to_owned(), type_: kind.into(), ..AttributeProto::default() }
}

fn wholes(name: &str, values: &[usize]) -> AttributeProto {
    AttributeProto {
        ints: values.iter().map(|it| *it as i64).collect(),
        ..attribute(name, AttributeType::INTS)
    }
}

struct Builder<'a> {
    graph: GraphProto,
    tensors: HashMap<&'a str, &'a [f32]>,
}

/// Each method returns the name of the value that it adds.
impl Builder<'_> {
    fn node(
        &mut self,
        operator: &str,
        inputs: impl IntoIterator<Item = String>,
        attributes: impl IntoIterator<Item = AttributeProto>,
    ) -> String {
        let name = format!("{operator}_{}", self.graph.node.len());
        self.graph.node.push(NodeProto {
            name: name.clone(),
            op_type: operator.to_owned(),
            input: inputs.into_iter().collect(),
            output: vec![name.clone()],
            attribute: attributes.into_iter().collect(),
            ..NodeProto::default()
        });
        name
    }

    fn constant(&mut self, name: &str, shape: &[usize], data_type: i32, bytes: &[u8]) -> String {
        let (dims, raw_data) = (shape.iter().map(|side| *side as i64).collect(), bytes.to_vec().into());
        self.graph.initializer.push(TensorProto {
            name: name.to_owned(),
            dims,
            data_type,
            raw_data,
            ..TensorProto::default()
        });
        name.to_owned()
    }

    fn floats(&mut self, name: &str, shape: &[usize], values: &[f32]) -> String {
        self.constant(name, shape, FLOAT, bytemuck::cast_slice(values))
    }

    fn indices(&mut self, values: &[usize]) -> String {
        let (name, wide) = (
            format!("indices_{}", self.graph.initializer.len()),
            Vec::from_iter(values.iter().map(|it| *it as i64)),
        );
        self.constant(&name, &[values.len()], INT64, bytemuck::cast_slice(&wide))
    }

    fn vector(&mut self, layer: usize, part: &str) -> String {
        let name = format!("layers.{layer}.{part}");
        let values = self.tensors[&*name];
        self.floats(&name, &[values.len()], values)
    }

    /// `value` with zeros for the channels that it lacks, and without those that are not `wanted`.
    fn with_channels(&mut self, value: String, [own, wanted]: [usize; 2]) -> String {
        let (operator, lists) = match wanted.checked_sub(own) {
            Some(0) => return value,
            Some(missing) => ("Pad", vec![self.indices(&[0, 0, 0, 0, 0, missing, 0, 0])]),
            None => ("Slice", [0, wanted, 1].map(|number| self.indices(&[number])).into()),
        };
        self.node(operator, [value].into_iter().chain(lists), [])
    }

    fn step(&mut self, step: &Step, mut value: String) -> String {
        let mut window = vec![wholes("kernel_shape", &step.taps), wholes("strides", &step.stride)];
        let Some((layer, [height, width, inputs, outputs])) = step.layer else {
            return self.node(
                if step.kind == Kind::MaxPool { "MaxPool" } else { "AveragePool" },
                [value],
                window,
            );
        };
        let name = format!("layers.{layer}.weight");
        let (stored, taps) = (self.tensors[&*name], height * width);
        if step.kind == Kind::Dense {
            if step.flattens {
                value = self.node("Transpose", [value], [wholes("perm", &[0, 2, 3, 1])]);
                value = self.node("Flatten", [value], []);
            }
            let weights = self.floats(&name, &[taps * inputs, outputs], stored);
            let bias = (!step.normalized).then(|| self.vector(layer, "shift"));
            value = self.node("Gemm", [value, weights].into_iter().chain(bias), []);
        } else {
            let turned = (0..stored.len())
                .map(|at| stored[(at % taps * inputs + at / taps % inputs) * outputs + at / taps / inputs]);
            let weights = self.floats(&name, &[outputs, inputs, height, width], &Vec::from_iter(turned));
            let group = AttributeProto { i: step.groups as i64, ..attribute("group", AttributeType::INT) };
            window.extend([
                group,
                wholes("dilations", &step.dilation),
                wholes("pads", &[step.before, step.after].concat()),
            ]);
            window.extend((step.kind == Kind::Transposed).then(|| wholes("output_padding", &step.beyond)));
            value = self.node(
                if step.kind == Kind::Transposed { "ConvTranspose" } else { "Conv" },
                [value, weights],
                window,
            );
        }
        if step.normalized { self.normalize(layer, value) } else { value }
    }

    fn normalize(&mut self, layer: usize, value: String) -> String {
        let statistics = self.tensors[&*format!("layers.{layer}.statistics")];
        let mut inputs = vec![value, self.vector(layer, "scale"), self.vector(layer, "shift")];
        for (part, values) in ["mean", "variance"].iter().zip(statistics.chunks(statistics.len() / 2)) {
            inputs.push(self.floats(&format!("layers.{layer}.{part}"), &[values.len()], values));
        }
        let epsilon = AttributeProto { f: NORM_EPSILON, ..attribute("epsilon", AttributeType::FLOAT) };
        let normalized = self.node("BatchNormalization", inputs, [epsilon]);
        self.node("Relu", [normalized], [])
    }
}
