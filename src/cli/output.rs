//! What commands print: results to standard output, all else to standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use comfy_table::{CellAlignment, Row, Table, presets};
pub use evocnn::text::{count, percent, printable};

/// A command's result, in both forms. Where they are large, `text` is the one that was asked for, and `json` is null.
pub struct Output {
    pub text: String,
    pub json: serde_json::Value,
}

impl Output {
    pub fn print(&self, json: bool) -> io::Result<()> {
        let mut stdout = io::stdout().lock();
        if json && !self.json.is_null() {
            writeln!(stdout, "{}", self.json)
        } else {
            writeln!(stdout, "{}", self.text.trim_end())
        }
    }
}

/// A user's text as a CSV cell that no spreadsheet takes for a formula.
pub fn inert(text: &str) -> String {
    let is_formula =
        text.trim_start().starts_with(['=', '+', '-', '@']) && !text.parse().is_ok_and(f64::is_finite);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}

/// A line for the user. A closed standard error must not stop a run.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

/// A path as it must be typed in a shell.
pub fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    shlex::try_quote(&text).unwrap_or_default().into_owned()
}

/// A table whose first `text_columns` columns are aligned left, and the others right.
pub fn table(
    header: impl Into<Row>,
    rows: impl IntoIterator<Item = impl Into<Row>>,
    text_columns: usize,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        column.set_cell_alignment(if index < text_columns {
            CellAlignment::Left
        } else {
            CellAlignment::Right
        });
    }
    table.trim_fmt()
}
