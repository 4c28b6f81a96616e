//! `assent approvals`

mod describe;
mod review;
mod trial;
mod watch;

use std::path::PathBuf;
use std::process::ExitCode;

use bytes::Bytes;

use self::describe::{describe, time_left};
use self::review::{decide, find, links};
use super::context::{Context, Handles, or_empty};
use super::input;
use super::outcome::Result;
use super::output::{self, Format, say};
use crate::approval::{ApprovalView, Choice, Decision};
use crate::id::ApprovalId;
use crate::ledger::{Approval, Scope};
use crate::wire::{Kind, Node, splice};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the open approvals, oldest first.
    List(Format),
    /// Show one approval, with the whole prompt, answer or tool call.
    Show {
        id: String,
        #[command(flatten)]
        format: Format,
    },
    /// Let a tool call or an ask run, or an answer reach the server.
    Approve(Approve),
    /// Refuse a tool call, an ask or its answer.
    Decline(Verdict),
    /// Print approvals as they open. At a terminal, decide each with a key.
    Watch(Format),
    /// Send the webhook a signed sample event, and say what it did.
    Test,
}

#[derive(clap::Args)]
pub struct Verdict {
    id: String,
    /// Decide only if this is the digest of the content.
    #[arg(long)]
    digest: Option<String>,
    /// Whom you decide for. The receipt keeps this beside your user name.
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
    /// For the receipt. The server is not told. The host's model is, if a tool call is declined.
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(clap::Args)]
pub struct Approve {
    #[command(flatten)]
    verdict: Verdict,
    /// once; or session or always, which also grant later asks of the same class, or calls of the same tool.
    #[arg(long, default_value = "once")]
    scope: Scope,
    /// JSON that replaces the request or the response whole. `-` reads stdin.
    #[arg(long, value_name = "FILE")]
    edit: Option<PathBuf>,
    /// JSON that replaces a tool call's arguments whole: {"path": "notes.txt"}.
    #[arg(long, value_name = "JSON|FILE", conflicts_with = "edit")]
    arguments: Option<String>,
    /// The form's result, where an approver answers: {"action": "accept", "content": {…}}.
    #[arg(long, value_name = "JSON|FILE")]
    answer: Option<String>,
}

pub async fn run(command: Command, context: &mut Context) -> Result {
    match command {
        Command::List(format) => or_empty(list(format, context).await),
        Command::Show { id, format } => show(id.into(), format, context).await,
        Command::Approve(Approve { verdict, scope, edit, arguments, answer }) => {
            let edit = match arguments {
                Some(arguments) => Some(edited_call(&verdict.id, &arguments, context).await?),
                None => edit.as_deref().map(input::read).transpose()?,
            };
            let answer = answer.as_deref().map(input::json_or_file).transpose()?;
            verdict.give(Decision { scope, edit, answer, ..Decision::new(Choice::Approve) }, context).await
        }
        Command::Decline(verdict) => verdict.give(Decision::new(Choice::Decline), context).await,
        Command::Watch(format) => watch::run(format, context).await,
        Command::Test => trial::run(context).await,
    }
}

async fn list(format: Format, context: &mut Context) -> Result {
    let (config, Handles { ledger, clock, .. }) = context.open()?;
    let now = clock.now();
    let open = ledger.read(move |tx| tx.open_approvals(now, usize::MAX)).await?;
    if format.json {
        let links = links(&config, &ledger).await?;
        // One at a time, since each may hold a large prompt.
        for approval in open {
            let view = ledger.read(|tx| ApprovalView::load(tx, approval)).await?;
            output::json([view.data(&links, now)])?;
        }
    } else {
        let has_parked = open.iter().any(|open| open.is_parked(now));
        let row = |open: Approval| {
            [
                open.id.to_string(),
                open.principal.to_string(),
                open.phase.to_string(),
                time_left(&open, now),
                open.warnings.len().to_string(),
                if open.is_parked(now) { "left" } else { "waits" }.to_owned(),
                describe::summary_with_votes(&open),
            ]
        };
        let header = ["ID", "PRINCIPAL", "PHASE", "EXPIRES IN", "WARNINGS", "CALLER", "SUMMARY"];
        output::table(header, open.into_iter().map(row), "Nothing waits for review.")?;
        if has_parked {
            output::note(
                "Where the caller has left, the approval is parked: approving sends nothing until the same call is made again.",
            );
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn show(id: ApprovalId, format: Format, context: &mut Context) -> Result {
    let (config, Handles { ledger, clock, .. }) = context.open()?;
    let view = find(&ledger, &id).await?;
    let now = clock.now();
    if format.json {
        output::json([view.data(&links(&config, &ledger).await?, now)])?;
    } else {
        describe(&view, now)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The approval's tool call, with other arguments.
async fn edited_call(id: &str, arguments: &str, context: &mut Context) -> Result<Bytes> {
    let arguments = input::json_or_file(arguments)?;
    // They are spliced into the call, so they must be one JSON value and nothing more.
    Node::parse(&arguments).map_err(|why| format!("--arguments: {why}"))?;
    let (_, Handles { ledger, .. }) = context.open()?;
    let view = find(&ledger, &id.into()).await?;
    if view.approval.kind != Kind::Tool {
        return Err(format!("{id} is no tool call; to change its content, give --edit").into());
    }
    let call = view.request.ok_or_else(|| format!("{id}: its content is no longer kept"))?;
    Ok(splice::set(&call, &["arguments"], arguments))
}

impl Verdict {
    async fn give(self, decision: Decision, context: &mut Context) -> Result {
        let Self { id, digest, by, reason } = self;
        let id = ApprovalId::from(id);
        let (_, handles) = context.open()?;
        if decision.answer.is_some() && !find(&handles.ledger, &id).await?.approval.needs_answer() {
            return Err(format!("{id} takes no --answer; to change its content, give --edit").into());
        }
        say(decide(&handles, id, Decision { by, reason, digest, ..decision }).await?)?;
        Ok(ExitCode::SUCCESS)
    }
}
