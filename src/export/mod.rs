//! A network in the forms that other tools take: ONNX, source code, and a diagram.

mod diagram;
mod onnx;
mod outline;
mod source;

pub use diagram::diagram;
pub use onnx::write_onnx;
pub use outline::peak_activation_bytes;
pub use source::{burn_source, pytorch_source};
