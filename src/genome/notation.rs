//! Spellings such as `c32k3-mp2-c64k3-ap2-fc128`.

use std::fmt;
use std::str::FromStr;

use super::{Architecture, Convolution, Form, Gene, GenomeError, Layer, Padding, Pooling, PoolingKind};

const EXPECTED: &str = "expected a convolution such as c32k3, c32k3x5s2d2v+1, sc32k3 or tc32k3s2; \
                        pooling such as mp2, ap3s2 or gap; neurons such as fc128; or dropout such as do0.25";

/// Writes `3` for a square and `3x5` otherwise.
struct Pair([usize; 2]);

impl fmt::Display for Pair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [height, width] = self.0;
        if height == width { write!(f, "{height}") } else { write!(f, "{height}x{width}") }
    }
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Convolution(Convolution { form, maps, filter, stride, dilation, padding, skip }) => {
                write!(f, "{}{maps}k{}", ["c", "sc", "tc"][form as usize], Pair(filter))?;
                let marks = [
                    (stride != [1, 1], format!("s{}", Pair(stride))),
                    (dilation != 1, format!("d{dilation}")),
                    (padding == Padding::Valid, "v".to_owned()),
                    (skip != 0, format!("+{skip}")),
                ];
                marks.iter().filter(|(needed, _)| *needed).try_for_each(|(_, mark)| f.write_str(mark))
            }
            Self::Pooling(Pooling { kind, size, stride }) => {
                write!(f, "{}{}", ["mp", "ap"][kind as usize], Pair(size))?;
                if stride == size { Ok(()) } else { write!(f, "s{}", Pair(stride)) }
            }
            Self::GlobalPooling => f.write_str("gap"),
            Self::Dense(neurons) => write!(f, "fc{neurons}"),
            Self::Dropout(percent) => write!(f, "do{}", percent as f64 / 100.0),
            Self::Output => f.write_str("output"),
        }
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spelt = self.layers.iter().filter(|layer| **layer != Layer::Output);
        f.write_str(&spelt.map(Layer::to_string).collect::<Vec<_>>().join("-"))
    }
}

/// What is left of one word.
struct Cursor<'a>(&'a str);

impl Cursor<'_> {
    fn eat(&mut self, mark: &str) -> bool {
        self.0.strip_prefix(mark).inspect(|rest| self.0 = rest).is_some()
    }

    fn number(&mut self, gene: Gene) -> Result<usize, String> {
        let digits = self.0.find(|c: char| !c.is_ascii_digit()).unwrap_or(self.0.len());
        let value: f64 = self.0[..digits].parse().map_err(|_| EXPECTED)?;
        self.0 = &self.0[digits..];
        gene.check(value).map(|()| value as usize)
    }

    fn pair(&mut self, [height, width]: [Gene; 2]) -> Result<[usize; 2], String> {
        let first = self.number(height)?;
        Ok([first, if self.eat("x") { self.number(width)? } else { first }])
    }

    fn stride(&mut self, otherwise: [usize; 2]) -> Result<[usize; 2], String> {
        if self.eat("s") { self.pair([Gene::StrideHeight, Gene::StrideWidth]) } else { Ok(otherwise) }
    }

    fn convolution(&mut self, form: Form) -> Result<Layer, String> {
        Ok(Layer::Convolution(Convolution {
            form,
            maps: self.number(Gene::Maps)?,
            filter: if self.eat("k") { self.pair([Gene::Height, Gene::Width])? } else { Err(EXPECTED)? },
            stride: self.stride([1, 1])?,
            dilation: if self.eat("d") { self.number(Gene::Dilation)? } else { 1 },
            padding: if self.eat("v") { Padding::Valid } else { Padding::Same },
            skip: if self.eat("+") { self.number(Gene::Skip)? } else { 0 },
        }))
    }

    fn pooling(&mut self, kind: PoolingKind) -> Result<Layer, String> {
        let size = self.pair([Gene::Height, Gene::Width])?;
        Ok(Layer::Pooling(Pooling { kind, size, stride: self.stride(size)? }))
    }

    fn dropout(&mut self) -> Result<Layer, String> {
        let percent = 100.0 * std::mem::take(&mut self.0).parse::<f64>().map_err(|_| EXPECTED)?;
        match (1.0..=*Gene::Dropout.bounds().end()).contains(&percent.round())
            && (percent - percent.round()).abs() < 1e-6
        {
            true => Ok(Layer::Dropout(percent.round() as usize)),
            false => Err("expected a rate from 0.01 to 0.95, in hundredths".to_owned()),
        }
    }

    fn layer(mut self) -> Result<Layer, String> {
        let letters = self.0.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(self.0.len());
        let name;
        (name, self.0) = self.0.split_at(letters);
        let layer = match name {
            "c" => self.convolution(Form::Standard)?,
            "sc" => self.convolution(Form::Separable)?,
            "tc" => self.convolution(Form::Transposed)?,
            "mp" => self.pooling(PoolingKind::Max)?,
            "ap" => self.pooling(PoolingKind::Average)?,
            "gap" => Layer::GlobalPooling,
            "fc" => Layer::Dense(self.number(Gene::Neurons)?),
            "do" => self.dropout()?,
            _ => Err(EXPECTED)?,
        };
        if self.0.is_empty() { Ok(layer) } else { Err(EXPECTED.to_owned()) }
    }
}

fn check_place(layer: Layer, before: &[Layer]) -> Result<Layer, String> {
    let is_flat = before.iter().any(|layer| matches!(layer, Layer::GlobalPooling | Layer::Dense(_)));
    let problem = match layer {
        Layer::Convolution(_) | Layer::Pooling(_) | Layer::GlobalPooling if is_flat => {
            "only fc and do may follow gap or fc"
        }
        Layer::GlobalPooling if before.is_empty() => "global pooling must follow a convolution or a pooling",
        Layer::Dropout(_) if matches!(before.last(), None | Some(Layer::Dropout(_))) => {
            "dropout must follow a layer of another kind"
        }
        Layer::Convolution(convolution) if !convolution.can_skip(before) => {
            "+N goes around the last N layers, which must all be SAME convolutions with stride 1"
        }
        _ => return Ok(layer),
    };
    Err(problem.to_owned())
}

impl FromStr for Architecture {
    type Err = GenomeError;

    fn from_str(text: &str) -> Result<Self, GenomeError> {
        let mut layers = Vec::new();
        for (index, word) in text.split('-').map(str::trim).enumerate() {
            let layer =
                Cursor(&word.to_ascii_lowercase()).layer().and_then(|layer| check_place(layer, &layers));
            layers.push(
                layer.map_err(|problem| GenomeError(format!("unit {} ({word:?}): {problem}", index + 1)))?,
            );
        }
        layers.push(Layer::Output);
        Ok(Self { layers })
    }
}
