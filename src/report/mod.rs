//! `report.html`: a run in pictures, as one file that needs no network and runs no script.

mod charts;
mod evaluation_file;
mod page;

pub use evaluation_file::EvaluationFile;
pub use page::write_report;
