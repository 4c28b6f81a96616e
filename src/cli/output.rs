//! Writing to the terminal. Whatever a peer wrote is made visible on the way.

use std::error::Error;
use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use serde::Serialize;

use crate::cost::Usd;
use crate::text::{Visible, to_json_lines};

/// The most characters in a table's cell, and in a field's value.
const CELL: usize = 120;
const FIELD: usize = 2000;

/// How many rows a long listing shows in a table, unless it is told otherwise.
pub const SCREEN: usize = 50;

/// The flag that every listing takes.
#[derive(Clone, Copy, clap::Args)]
pub struct Format {
    /// Print JSON Lines.
    #[arg(long)]
    pub json: bool,
}

/// Prints an error. A closed pipe, as under `| head`, is none.
pub fn failure(error: &(dyn Error + 'static)) -> ExitCode {
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    note(format!("assent: {error}"));
    ExitCode::FAILURE
}

pub fn say(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{}", Visible::block(&text.to_string()))
}

/// Prints on stderr what is for a person, and not for the next command in a pipe.
pub fn note(text: impl Display) {
    drop(writeln!(io::stderr(), "{}", Visible::block(&text.to_string())));
}

/// Prints values as JSON Lines.
pub fn json<T: Serialize>(values: impl IntoIterator<Item = T>) -> io::Result<()> {
    let lines = values.into_iter().map(|value| serde_json::to_string(&value));
    json_lines(lines.collect::<serde_json::Result<Vec<_>>>()?)
}

/// Prints each JSON text on one line.
pub fn json_lines(lines: impl IntoIterator<Item = String>) -> io::Result<()> {
    io::stdout().write_all(to_json_lines(lines).as_bytes())
}

/// Prints a table, or `empty` on stderr if it has no rows.
pub fn table<H, R>(header: H, rows: impl IntoIterator<Item = R>, empty: &str) -> io::Result<()>
where
    H: IntoIterator<Item: Display>,
    R: IntoIterator<Item = String>,
{
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    table.set_header(header.into_iter().map(|title| title.to_string()).collect::<Vec<_>>());
    for row in rows {
        table.add_row(row.into_iter().map(|cell| Visible::line(&cell, CELL).to_string()).collect::<Vec<_>>());
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    if table.is_empty() {
        note(empty);
        return Ok(());
    }
    say(table.trim_fmt())
}

/// Starts the report at `index` of several.
pub fn heading(index: usize, name: &str, outcome: &str) -> io::Result<()> {
    let gap = if index == 0 { "" } else { "\n" };
    say(format!("{gap}{}: {}", Visible::name(name), Visible::line(outcome, FIELD)))
}

/// Prints labels and their values, indented and aligned, one to a line.
pub fn fields<L: AsRef<str>>(fields: &[(L, String)]) -> io::Result<()> {
    let width = fields.iter().map(|(label, _)| label.as_ref().len()).max().unwrap_or_default().min(CELL);
    fields.iter().try_for_each(|(label, value)| {
        let label = Visible::name(label.as_ref()).to_string();
        say(format!("  {label:width$}  {}", Visible::line(value, FIELD)))
    })
}

/// A cell for a value that may be absent.
pub fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

/// A cell for a sum of dollars. What has no price sums to zero, which is not to say that it was free.
pub fn dollars(usd: Usd) -> String {
    if usd.0 > 0 { usd.to_string() } else { "-".to_owned() }
}
