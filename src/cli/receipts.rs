//! `assent receipts`

mod follow;
pub(super) mod pages;
mod purge;
mod story;
mod verify;

use std::ops::RangeInclusive;
use std::process::ExitCode;

use self::pages::each_page;
use super::context::{Context, Handles, or_empty};
use super::outcome::Result;
use super::output::{self, Format, SCREEN, note, or_dash};
use super::route::words;
use super::{ids, input};
use crate::config::Purview;
use crate::history::{Finder, HistoryQuery};
use crate::id::{self, ServerName};
use crate::ledger::{Detail, Direction, IdKind, Ledger, Receipt, ReceiptEvent, ReceiptFilter};
use crate::text::identifier;
use crate::time::Time;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List receipts, oldest first.
    List(List),
    /// Tell the whole story of one ask or tool call.
    Show {
        /// The id of the ask, of one of its approvals or of one of its receipts, or a receipt's seq.
        id: String,
        #[command(flatten)]
        format: Format,
    },
    /// Print an unbroken stretch of the chain as JSON Lines.
    Export(Export),
    /// Print the head of the chain, to keep where this machine cannot change it.
    Checkpoint,
    /// Check the ledger's chain and what it vouches for, or an export's chain. Exits 1 if any was altered.
    Verify(verify::Args),
    /// Remove old receipts, and set how long the ledger keeps them. Nothing else shortens that time.
    Purge(purge::Args),
}

#[derive(clap::Args)]
pub struct List {
    /// Only this server's.
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// Only this event, such as refused.
    #[arg(long)]
    event: Option<ReceiptEvent>,
    /// Only the newest N. By default 50 in a table, and all with --json.
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Args)]
pub struct Export {
    /// From this time on: 2027-01-02, 2027-01-02T10:00:00Z, or a span such as 7d.
    #[arg(long, value_parser = input::time, value_name = "TIME")]
    since: Option<Time>,
    /// Before this time.
    #[arg(long, value_parser = input::time, value_name = "TIME")]
    until: Option<Time>,
    /// After the receipt with this seq or id, where an earlier export ended.
    #[arg(long, value_name = "RECEIPT")]
    after: Option<String>,
    /// Keep running, and print each new receipt as it is written.
    #[arg(long, conflicts_with = "until")]
    follow: bool,
}

pub async fn run(command: Command, context: &mut Context) -> Result {
    match command {
        Command::List(args) => or_empty(list(args, context).await),
        Command::Show { id, format } => story::run(id, format, context).await,
        Command::Export(args) => export(args, context).await,
        Command::Checkpoint => checkpoint(context).await,
        Command::Verify(args) => verify::run(args, context).await,
        Command::Purge(args) => purge::run(args, context).await,
    }
}

async fn list(List { server, event, limit, format }: List, context: &mut Context) -> Result {
    let (_, Handles { ledger, .. }) = context.open()?;
    let ledger = ledger.within(&Purview::Everything);
    let query = HistoryQuery { server: server.map(Into::into), ..HistoryQuery::default() };
    let kind = ReceiptFilter { events: event.map(|event| vec![event]), ..ReceiptFilter::default() };
    if format.json && limit.is_none() {
        let mut finder = Finder::start(&ledger, &query, kind, Direction::OldestFirst, 1..=u64::MAX).await?;
        loop {
            let page = finder.take(SCREEN).await?;
            if page.is_empty() {
                return Ok(ExitCode::SUCCESS);
            }
            output::json_lines(page.iter().map(Receipt::to_json))?;
        }
    }
    let mut finder = Finder::start(&ledger, &query, kind, Direction::NewestFirst, 1..=u64::MAX).await?;
    let mut receipts = finder.take(limit.unwrap_or(SCREEN)).await?;
    receipts.reverse();
    if format.json {
        output::json_lines(receipts.iter().map(Receipt::to_json))?;
        return Ok(ExitCode::SUCCESS);
    }
    let may_be_more = limit.is_none() && receipts.len() == SCREEN;
    let header = ["SEQ", "ID", "TIME", "SERVER", "EVENT", "DETAIL"];
    output::table(header, receipts.into_iter().map(row), "There are no such receipts.")?;
    if may_be_more {
        note(format!("These are the newest {SCREEN}; --limit shows more."));
    }
    Ok(ExitCode::SUCCESS)
}

fn row(receipt: Receipt) -> [String; 6] {
    let detail = receipt.detail();
    let reply = detail.reply_in_words();
    let call = detail.call_in_words();
    let Detail { tool, reason, message, summary, actor, phase, tokens, consent, routing, .. } = detail;
    let route = routing.map(|routed| {
        let downgrade = routed.downgrade.as_ref().map(|why| format!("; {why}"));
        format!("to {}{}", words::choice(&routed), downgrade.unwrap_or_default())
    });
    let tool = match tool {
        // A summary names the tool itself.
        Some(tool) if summary.is_none() => Some(format!("tool {}", identifier(&tool, 80))),
        _ => None,
    };
    let detail = reason
        .map(|reason| format!("{reason}: {}", message.as_deref().unwrap_or_default()))
        .or(actor.map(|actor| format!("by {actor}")))
        .or(route)
        .or(message)
        .or(reply)
        .or(call)
        .or(summary)
        .or(phase.map(|phase| format!("of the {phase}")))
        .or(tokens.map(|tokens| format!("{tokens} tokens")))
        .or(consent.map(|consent| format!("consent: {consent}")));
    let Receipt { seq, id, time, server, event, .. } = receipt;
    let parts: Vec<_> = tool.into_iter().chain(detail).collect();
    let server = server.map(ServerName::from);
    [
        seq.to_string(),
        id::short(&id),
        time,
        or_dash(server.as_ref().map(ServerName::plain)),
        event,
        parts.join(", "),
    ]
}

async fn export(Export { since, until, after, follow }: Export, context: &mut Context) -> Result {
    let (_, Handles { ledger, .. }) = context.open()?;
    let after = match after {
        Some(after) => seq_of(&ledger, after).await?,
        None => 0,
    };
    let read = ledger.read(move |tx| Ok((tx.receipts_between(since, until)?, tx.last_seq()?, tx.head())));
    // A head that was tampered with cannot be followed, but it can still be exported.
    let (seqs, last, head) = read.await?;
    if after > last {
        return Err(format!("--after: the chain ends at receipt {last}, so it was cut or restored").into());
    }
    if let Some(first) = seqs.as_ref().map(RangeInclusive::start)
        && after > 0
        && first.saturating_sub(1) > after
    {
        note(format!(
            "This export starts at receipt {first}, so it does not follow on from receipt {after}."
        ));
    }
    let seqs = seqs.map(|seqs| after.saturating_add(1).max(*seqs.start())..=*seqs.end());
    let printed = stream(&ledger, seqs).await?;
    if follow { follow::run(&ledger, head?).await } else { Ok(printed) }
}

async fn seq_of(ledger: &Ledger, name: String) -> Result<u64> {
    if let Ok(seq) = name.parse() {
        return Ok(seq);
    }
    let name = ids::whole(ledger, IdKind::Receipt, &name).await?;
    let id = name.clone();
    let story = ledger.read(move |tx| tx.story(&id)).await?;
    let receipt = story.into_iter().find(|receipt| receipt.id == name);
    Ok(receipt.ok_or_else(|| format!("--after: there is no receipt {name}; if it was purged, and not lost in a restore, give its seq"))?.seq)
}

async fn stream(ledger: &Ledger, seqs: Option<RangeInclusive<u64>>) -> Result {
    let print = async |page: &[Receipt]| Ok(output::json_lines(page.iter().map(Receipt::to_json))?);
    each_page(ledger, seqs, print).await.map(|()| ExitCode::SUCCESS)
}

async fn checkpoint(context: &mut Context) -> Result {
    let (_, Handles { ledger, .. }) = context.open()?;
    #[expect(clippy::redundant_closure_for_method_calls, reason = "the method is tied to one lifetime")]
    let head = ledger.read(|tx| tx.head()).await?;
    output::json([head])?;
    Ok(ExitCode::SUCCESS)
}
