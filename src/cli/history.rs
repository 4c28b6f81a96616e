//! `assent history`

use std::process::ExitCode;

use super::context::{Context, Handles};
use super::input;
use super::outcome::Result;
use super::output::{self, Format, SCREEN, note, or_dash};
use crate::config::Purview;
use crate::history::{Entries, HistoryEntry, HistoryQuery, SearchText};
use crate::id;
use crate::ledger::Direction;
use crate::time::Time;

#[derive(clap::Args)]
pub struct Args {
    /// Only those with this text in their kept content, in any letter case.
    #[arg(long, value_name = "TEXT")]
    search: Option<SearchText>,
    /// Only this server's.
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// Only this principal's.
    #[arg(long, value_name = "NAME")]
    principal: Option<String>,
    /// From this time on: 2027-01-02, 2027-01-02T10:00:00Z, or a span such as 7d.
    #[arg(long, value_parser = input::time, value_name = "TIME")]
    since: Option<Time>,
    /// Before this time.
    #[arg(long, value_parser = input::time, value_name = "TIME")]
    until: Option<Time>,
    /// Only the newest N. By default 50 in a table, and all with --json.
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    format: Format,
}

pub async fn run(args: Args, context: &mut Context) -> Result {
    let Args { search, server, principal, since, until, limit, format } = args;
    let (_, Handles { ledger, .. }) = context.open()?;
    let ledger = ledger.within(&Purview::Everything);
    let empty = match search {
        Some(_) => "Nothing has that text. Only what was reviewed is kept, for `ledger.keep.content`.",
        None => "There are no such asks or governed tool calls.",
    };
    let (server, principal) = (server.map(Into::into), principal.map(Into::into));
    let query = HistoryQuery { server, principal, since, until, search };
    if format.json && limit.is_none() {
        let mut entries = Entries::find(&ledger, &query, Direction::OldestFirst).await?;
        loop {
            let page = entries.take(SCREEN).await?;
            if page.is_empty() {
                return Ok(ExitCode::SUCCESS);
            }
            output::json(page)?;
        }
    }
    let mut entries = Entries::find(&ledger, &query, Direction::NewestFirst).await?;
    let newest = entries.take(limit.unwrap_or(SCREEN)).await?.into_iter().rev();
    if format.json {
        output::json(newest)?;
        return Ok(ExitCode::SUCCESS);
    }
    let header = ["ID", "TIME", "SERVER", "TOOL", "OUTCOME", "DECIDED BY", "COST", "EXCERPT"];
    output::table(header, newest.map(row), empty)?;
    if limit.is_none() && !entries.take(1).await?.is_empty() {
        note(format!("These are the newest {SCREEN}; --limit shows more."));
    }
    Ok(ExitCode::SUCCESS)
}

fn row(entry: HistoryEntry) -> [String; 8] {
    let mut outcome = match entry.reason {
        Some(reason) => format!("{}: {reason}", entry.outcome),
        None => entry.outcome.to_owned(),
    };
    if entry.edited {
        outcome.push_str(" (edited)");
    }
    let deciders = entry.decided_by.into_iter().map(|decider| match decider.by {
        Some(by) => format!("{} for {by}", decider.actor),
        None => decider.actor,
    });
    // Parentheses tell assent's own words from a person's name, and from what a peer wrote.
    let own_words = |words: String| format!("({words})");
    let decided_by = deciders.reduce(|all, next| format!("{all}, {next}")).or(entry.consent.map(own_words));
    let cost = match (entry.tokens, entry.usd) {
        (Some(tokens), Some(usd)) if tokens.0 > 0 => Some(format!("{tokens} tokens, {usd}")),
        (Some(tokens), None) if tokens.0 > 0 => Some(format!("{tokens} tokens")),
        _ => None,
    };
    let about = entry.summary.or(entry.kind.map(|kind| kind.method().to_owned()));
    [
        id::short(&entry.id),
        entry.time.get(..19).map_or_else(|| entry.time.clone(), |seconds| format!("{seconds}Z")),
        entry.server.plain().to_owned(),
        or_dash(entry.tool),
        outcome,
        or_dash(decided_by),
        or_dash(cost),
        or_dash(entry.excerpt.or(about.map(own_words))),
    ]
}
