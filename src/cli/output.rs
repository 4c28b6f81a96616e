//! Writing to the terminal. Whatever a peer wrote is made visible on the way.

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use crate::text::Visible;
use crate::wire::splice;

/// Prints an error. A closed pipe, as under `| head`, is none.
pub fn failure(error: &(dyn Error + 'static)) -> ExitCode {
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    drop(writeln!(io::stderr(), "assent: {}", Visible::block(&error.to_string())));
    ExitCode::FAILURE
}

pub fn say(text: impl std::fmt::Display) -> io::Result<()> {
    writeln!(io::stdout(), "{}", Visible::block(&text.to_string()))
}

/// Prints JSON Lines.
pub fn json_lines<T: AsRef<[u8]>>(lines: impl IntoIterator<Item = T>) -> io::Result<()> {
    let mut out = Vec::new();
    lines.into_iter().for_each(|line| splice::push_line(&mut out, line.as_ref()));
    io::stdout().write_all(&out)
}

/// Prints a table, or `empty` on stderr if it has no rows.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    empty: &str,
) -> io::Result<()> {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header);
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| Visible::line(&cell, 120).to_string())));
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    if table.is_empty() { writeln!(io::stderr(), "{empty}") } else { say(table.trim_fmt()) }
}
