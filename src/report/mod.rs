//! `report.html`: a run in pictures, as one file that needs no network and runs no script.

mod charts;
mod page;
mod verdict;

pub use page::write_report;
pub use verdict::Verdict;
