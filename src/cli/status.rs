//! `assent status`. It gathers a `report`, in which `warnings` finds what will not work as its user expects.

mod report;
mod warnings;

use std::io;
use std::process::ExitCode;

use self::report::{HostStatus, ServerStatus, Status, Stored};
use super::context::{Context, NoLedger};
use super::outcome::Result;
use super::output::{self, Format, say};
use crate::ledger::{Block, Ledger};
use crate::text::{Visible, count};

pub async fn run(format: Format, context: &mut Context) -> Result {
    let config = context.source.load()?;
    let mut stored = Stored::default();
    let mut warnings = Vec::new();
    let mut exit = ExitCode::SUCCESS;
    if Ledger::is_missing(&config.ledger) {
        warnings.push(NoLedger::of(&config).to_string());
    } else {
        let handles = context.start(&config)?;
        let now = handles.clock.now();
        match handles.ledger.read(move |tx| Stored::read(tx, now)).await {
            Ok(read) => stored = read,
            // Which config and ledger are in use is then all the more worth knowing.
            Err(error) => {
                warnings.push(error.to_string());
                exit = ExitCode::FAILURE;
            }
        }
    }
    warnings.extend(warnings::find(&config, &stored));
    let status = Status::new(&config, &stored, warnings);
    if format.json {
        output::json([status])?;
    } else {
        print(&status)?;
    }
    Ok(exit)
}

fn print(status: &Status) -> io::Result<()> {
    let waiting = match status.waiting {
        0 => "nothing".to_owned(),
        open => format!("{}; see `assent approvals list`", count(open, "approval")),
    };
    let mut fields = vec![
        ("Config", status.config.clone().unwrap_or_else(|| "none, so the defaults hold".to_owned())),
        ("Ledger", status.ledger.clone()),
        ("Waiting", waiting),
    ];
    fields.extend(status.blocks.iter().map(|block| ("Blocked", block_in_words(block))));
    say(format!("assent {}", status.version))?;
    output::fields(&fields)?;
    status.servers.iter().try_for_each(print_server)?;
    if !status.warnings.is_empty() {
        say("\nWarnings")?;
    }
    status.warnings.iter().try_for_each(|warning| say(format!("  - {}", Visible::line(warning, 2000))))
}

fn print_server(server: &ServerStatus) -> io::Result<()> {
    say(format!("\n{}", Visible::name(server.name.as_str())))?;
    let mut fields = match &server.host {
        Some(host) => vec![("Host", host_in_words(host)), ("Declares", declared_in_words(host))],
        None => vec![("Host", "none has connected".to_owned())],
    };
    let governed = &server.governed;
    fields.extend([
        ("Mode", governed.mode.to_string()),
        ("Sampling", governed.sampling.clone()),
        ("Elicitation", governed.elicitation.clone()),
        ("Tools", governed.tools.clone().unwrap_or_else(|| "tool calls pass unread".to_owned())),
    ]);
    if server.waiting > 0 {
        fields.push(("Waiting", count(server.waiting, "approval")));
    }
    output::fields(&fields)
}

fn host_in_words(host: &HostStatus) -> String {
    let name = host.name.as_deref().unwrap_or("one that gave no name");
    let after_space =
        |text: &Option<String>| text.as_ref().map(|text| format!(" {text}")).unwrap_or_default();
    let (version, protocol) = (after_space(&host.version), after_space(&host.protocol));
    format!("{name}{version}, {} MCP{protocol}, connected at {}", host.era, host.connected_at)
}

fn declared_in_words(host: &HostStatus) -> String {
    if host.declared.is_empty() {
        "neither sampling nor elicitation".to_owned()
    } else {
        host.declared.join(", ")
    }
}

fn block_in_words(block: &Block) -> String {
    let until = block.until.map_or_else(|| "it is lifted".to_owned(), |until| until.to_string());
    let reason = block.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    format!("{}, by {}, until {until}{reason}", block.target, block.actor)
}
