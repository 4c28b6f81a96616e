//! The same server on stdio, as a child of assent.

use std::io::{self, BufRead, BufReader, BufWriter, Write};

use crate::Result;
use crate::tool::Tool;
use crate::upstream::{Received, Step};

pub const ARGUMENT: &str = "stdio-server";

pub fn serve() -> Result<()> {
    let (mut input, mut output, mut line) =
        (BufReader::new(io::stdin()), BufWriter::new(io::stdout()), String::new());
    while input.read_line(&mut line)? > 0 {
        match serde_json::from_str::<Received<'_>>(&line)?.step() {
            Step::Respond(json) | Step::Stream(json) | Step::Ask(json) | Step::Resume(json) => {
                writeln!(output, "{json}")?;
            }
            Step::Flood(tool) => {
                std::thread::spawn(move || flood(&tool));
                return Ok(io::copy(&mut input, &mut io::sink()).map(drop)?);
            }
            Step::Idle => {}
        }
        if input.buffer().is_empty() {
            output.flush()?;
        }
        line.clear();
    }
    Ok(())
}

/// Asks as fast as the pipe takes them, and waits for no answer.
fn flood(tool: &Tool) -> io::Result<()> {
    let mut output = BufWriter::with_capacity(64 << 10, io::stdout());
    (0..tool.size).try_for_each(|id| writeln!(output, "{}", tool.legacy_ask(&id.to_string())))?;
    output.flush()
}
