//! Users' names and our figures as text, and the templates that hold them.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

pub fn percent(fraction: f64) -> String {
    format!("{:.2}%", 100.0 * fraction)
}

/// With its thousands apart.
pub fn count(count: impl TryInto<u64>) -> String {
    indicatif::HumanCount(count.try_into().unwrap_or(u64::MAX)).to_string()
}

/// A user's name for something, with any control character spelt out.
pub fn printable(name: &str) -> String {
    name.chars().map(|c| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() }).collect()
}

/// Fills in a `template`. If its `name` ends in `.html` or `.xml`, all values are escaped.
pub(crate) fn render(name: &str, template: &str, values: impl Serialize) -> String {
    let mut environment = Environment::new();
    let syntax =
        SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build();
    environment.set_syntax(syntax.expect("the usual delimiters"));
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.add_filter("percent", percent);
    environment.add_filter("thousands", |number: u64| count(number));
    environment.add_filter("printable", printable);
    environment.add_filter("rust", |text: &str| format!("{text:?}"));
    environment.add_filter("python", |text: &str| serde_json::Value::from(text).to_string());
    environment.render_named_str(name, template, Serde(values)).expect("a valid template")
}
