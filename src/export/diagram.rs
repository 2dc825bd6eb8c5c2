//! A network as a row of boxes in SVG: as high as its maps, and wider with more of them.

use serde::Serialize;
use serde_json::json;

use crate::Result;
use crate::genome::{Convolution, Layer, Shape};
use crate::search::GenomeFile;
use crate::text::render;

/// The least room for a box and its labels, and the room for each character of those.
const PITCH: usize = 76;
const CHARACTER: usize = 8;
const TALLEST: f64 = 120.0;
const NAMED_CLASSES: usize = 8;

#[derive(Serialize)]
struct Block {
    label: String,
    shape: String,
    parameters: u64,
    colour: &'static str,
    centre: usize,
    width: usize,
    height: usize,
    /// The centre of the block whose values a skip connection brings here.
    skip: Option<usize>,
}

pub fn diagram(file: &GenomeFile) -> Result<String> {
    let blueprint = file.blueprint()?;
    let highest =
        blueprint.layers.iter().map(|placed| placed.output.height).fold(file.input.height, usize::max);
    let block = |label: String, shape: Shape, colour| Block {
        label,
        shape: if shape.sides() == [1, 1] { shape.channels.to_string() } else { shape.to_string() },
        parameters: 0,
        colour,
        centre: 0,
        width: (6.0 + 4.0 * (shape.channels as f64).sqrt()).min(60.0) as usize,
        height: (TALLEST * (shape.height as f64 / highest as f64).sqrt()).max(12.0) as usize,
        skip: None,
    };
    let (mut blocks, mut skips) = (vec![block("input".to_owned(), file.input, "#9aa5b1")], vec![0]);
    for placed in &blueprint.layers {
        let colour = match placed.layer {
            Layer::Convolution(_) => "#2f6fb3",
            Layer::Pooling(_) | Layer::GlobalPooling => "#3a9d7a",
            Layer::Dense(_) | Layer::Output => "#d9822b",
            Layer::Dropout(_) => {
                blocks.last_mut().expect("the input").label += &format!("-{}", placed.layer);
                continue;
            }
        };
        blocks.push(Block {
            parameters: placed.parameters(),
            ..block(placed.layer.to_string(), placed.output, colour)
        });
        skips.push(if let Layer::Convolution(Convolution { skip, .. }) = placed.layer { skip } else { 0 });
    }
    let mut end = 0;
    for (index, skip) in skips.into_iter().enumerate() {
        let room = PITCH.max(CHARACTER * blocks[index].label.len().max(blocks[index].shape.len()));
        (blocks[index].centre, end) = (end + room / 2, end + room);
        blocks[index].skip = (skip > 0).then(|| blocks[index - skip].centre);
    }
    let named = &file.classes[..file.classes.len().min(NAMED_CLASSES)];
    let values = json!({ "arch": file.arch, "blocks": blocks, "end": end, "classes": named, "more": file.classes.len() - named.len() });
    Ok(render("diagram.xml", include_str!("templates/diagram.svg.jinja"), values))
}
