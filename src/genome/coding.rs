//! From genes to layers, and back.

use super::{
    Architecture, Blueprint, Convolution, Form, Gene, Genome, GenomeError, Kind, Layer, Padding, Pooling,
    PoolingKind, Task, Unit,
};

impl Genome {
    /// The layers that the genes stand for. A skip gene with nothing to go around lies dormant.
    pub fn architecture(&self) -> Architecture {
        let (output, hidden) = self.units().split_last().expect("a genome ends with its output");
        let (spatial, dense) = hidden.split_at(hidden.partition_point(|unit| unit.kind.is_spatial()));
        let mut layers = Vec::new();
        for unit in spatial {
            push_with_dropout(unit.layer(&layers), unit, &mut layers);
        }
        if output.whole(Gene::GlobalPool) == 1 && !spatial.is_empty() {
            push_with_dropout(Layer::GlobalPooling, output, &mut layers);
        }
        for unit in dense {
            push_with_dropout(unit.layer(&layers), unit, &mut layers);
        }
        layers.push(Layer::Output);
        Architecture { layers }
    }

    /// The network on the input of `task`, if it fits.
    pub fn blueprint(&self, task: Task) -> Result<Blueprint, GenomeError> {
        Blueprint::new(&self.architecture(), task)
    }

    /// The `[mean, std]` genes of each layer that has weights.
    pub fn weight_genes(&self) -> impl Iterator<Item = [f64; 2]> {
        let weighted = self.units().iter().filter(|unit| unit.kind != Kind::Pool);
        weighted.map(|unit| [unit.genes[&Gene::Mean], unit.genes[&Gene::Std]])
    }

    /// A genome that decodes to `blueprint`, with the weight genes of He's initialiser.
    pub fn from_blueprint(blueprint: &Blueprint) -> Result<Self, GenomeError> {
        let mut output = Unit::from_wholes(Kind::Output, &[]);
        let mut units: Vec<Unit> = Vec::new();
        for placed in &blueprint.layers {
            let mut unit = match placed.layer {
                Layer::Convolution(Convolution { form, maps, filter, stride, dilation, padding, skip }) => {
                    let [height, width] = filter;
                    let wholes = [
                        maps,
                        height,
                        width,
                        stride[0],
                        stride[1],
                        dilation,
                        padding as usize,
                        form as usize,
                        skip,
                    ];
                    Unit::from_wholes(Kind::Conv, &wholes)
                }
                Layer::Pooling(Pooling { kind, size, stride }) => {
                    Unit::from_wholes(Kind::Pool, &[size[0], size[1], stride[0], stride[1], kind as usize])
                }
                Layer::Dense(neurons) => Unit::from_wholes(Kind::Dense, &[neurons]),
                Layer::Output => output.clone(),
                Layer::GlobalPooling => {
                    output.genes.insert(Gene::GlobalPool, 1.0);
                    continue;
                }
                Layer::Dropout(percent) => {
                    let pooled = output.whole(Gene::GlobalPool) == 1;
                    let owner = units.last_mut().filter(|unit| !(pooled && unit.kind.is_spatial()));
                    owner.unwrap_or(&mut output).genes.insert(Gene::Dropout, percent as f64);
                    continue;
                }
            };
            unit.genes.entry(Gene::Std).and_modify(|std| *std = (2.0 / placed.fan_in() as f64).sqrt());
            units.push(unit);
        }
        units.try_into()
    }
}

fn push_with_dropout(layer: Layer, unit: &Unit, layers: &mut Vec<Layer>) {
    layers.push(layer);
    layers.extend(Some(unit.whole(Gene::Dropout)).filter(|percent| *percent > 0).map(Layer::Dropout));
}

impl Unit {
    /// A unit whose first genes are `wholes`, and the rest zero.
    fn from_wholes(kind: Kind, wholes: &[usize]) -> Self {
        let values = wholes.iter().map(|value| *value as f64).chain(std::iter::repeat(0.0));
        Self { kind, genes: kind.genes().iter().copied().zip(values).collect() }
    }

    fn layer(&self, before: &[Layer]) -> Layer {
        const CHECKED: &str = "a genome's genes are within bounds";
        let size = || [self.whole(Gene::Height), self.whole(Gene::Width)];
        let stride = || [self.whole(Gene::StrideHeight), self.whole(Gene::StrideWidth)];
        match self.kind {
            Kind::Conv => {
                let convolution = Convolution {
                    form: Form::from_repr(self.whole(Gene::Form)).expect(CHECKED),
                    maps: self.whole(Gene::Maps),
                    filter: size(),
                    stride: stride(),
                    dilation: self.whole(Gene::Dilation),
                    padding: Padding::from_repr(self.whole(Gene::Padding)).expect(CHECKED),
                    skip: self.whole(Gene::Skip),
                };
                let skip = if convolution.can_skip(before) { convolution.skip } else { 0 };
                Layer::Convolution(Convolution { skip, ..convolution })
            }
            Kind::Pool => {
                let kind = PoolingKind::from_repr(self.whole(Gene::Pooling)).expect(CHECKED);
                Layer::Pooling(Pooling { kind, size: size(), stride: stride() })
            }
            Kind::Dense => Layer::Dense(self.whole(Gene::Neurons)),
            Kind::Output => Layer::Output,
        }
    }
}
