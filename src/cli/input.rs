//! Reading what people give a command: files as they save them, and times as they write them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;

use super::outcome::Result;
use crate::config::Period;
use crate::time::{Clock, Time};

const BOM: &[u8] = "\u{feff}".as_bytes();

/// Opens a text file, or stdin for `-`.
pub fn open(path: &Path) -> Result<impl BufRead> {
    let file: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path).map_err(|error| unreadable(path, error))?)
    };
    let mut reader = BufReader::with_capacity(64 << 10, file);
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = reader.fill_buf().map_err(|error| unreadable(path, error))? {
        return Err(unreadable(path, "it is UTF-16; save it as UTF-8").into());
    }
    Ok(reader)
}

/// A whole file, trimmed.
pub fn read(path: &Path) -> Result<Bytes> {
    let mut text = Vec::new();
    open(path)?.read_to_end(&mut text).map_err(|error| unreadable(path, error))?;
    Ok(Bytes::copy_from_slice(trim(&text)))
}

/// JSON that is given in place, or else as the name of a file.
pub fn json_or_file(argument: &str) -> Result<Bytes> {
    if argument.trim_start().starts_with('{') {
        return Ok(Bytes::copy_from_slice(trim(argument.as_bytes())));
    }
    read(Path::new(argument))
}

/// Text without the byte-order mark and the white space that editors add.
pub fn trim(text: &[u8]) -> &[u8] {
    text.strip_prefix(BOM).unwrap_or(text).trim_ascii()
}

pub fn unreadable(path: &Path, why: impl std::fmt::Display) -> String {
    format!("cannot read {}: {why}", path.display())
}

/// An RFC 3339 time, the start of a UTC day, or a span back from now.
pub fn time(text: &str) -> Result<Time, &'static str> {
    let day = || format!("{text}T00:00:00Z").parse().ok();
    let ago = || text.parse().ok().map(|span: Period| Clock::System.now().before(span.0));
    let time = text.parse().ok().or_else(day).or_else(ago);
    time.ok_or("expected a day (2027-01-02), a time with its zone (2027-01-02T10:00:00Z), or a span (7d)")
}

/// The same for a report that counts whole UTC days. Today is one of them, so `7d` starts 6 days ago.
pub fn first_day(text: &str) -> Result<Time, &'static str> {
    let start = time(text)?;
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit()).trim();
    if ["d", "day", "days", "w", "week", "weeks"].contains(&unit) {
        return Ok((start + Duration::from_hours(24)).min(Clock::System.now()));
    }
    Ok(start)
}
