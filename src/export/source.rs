//! A network as source code that needs nothing of evocnn, and loads the weights of any model with its architecture.

use serde_json::json;

use super::outline::outline;
use crate::Result;
use crate::search::GenomeFile;
use crate::text::render;

fn source(name: &str, template: &str, file: &GenomeFile) -> Result<String> {
    let steps = outline(&file.blueprint()?);
    Ok(render(
        name,
        template,
        json!({ "arch": file.arch, "input": file.input, "classes": file.classes, "steps": steps }),
    ))
}

/// A Rust module for Burn.
pub fn burn_source(file: &GenomeFile) -> Result<String> {
    source("network.rs", include_str!("templates/network.rs.jinja"), file)
}

/// A Python module for PyTorch.
pub fn pytorch_source(file: &GenomeFile) -> Result<String> {
    source("network.py", include_str!("templates/network.py.jinja"), file)
}
