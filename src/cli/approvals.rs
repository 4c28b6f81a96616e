//! `assent approvals`
//!
//! `describe` shows an approval and `review` decides it. `watch` gives each its `turn` at the `keyboard`, in which a
//! reviewer may write an `answer` or, with a `program` of their own, a `draft`. `trial` tests the webhook.

mod answer;
mod describe;
mod draft;
mod keyboard;
mod program;
mod review;
mod trial;
mod turn;
mod watch;

use std::path::PathBuf;
use std::process::ExitCode;

use bytes::Bytes;

use self::describe::{content, describe, summary_with_votes, time_left};
use self::keyboard::{Keyboard, is_at_terminal};
use self::review::{decide, find, links};
use super::context::{Context, Handles, or_empty};
use super::outcome::Result;
use super::output::{self, Format, or_dash, say};
use super::{ids, input};
use crate::approval::{ApprovalView, Choice, Decision, excerpt};
use crate::id::{self, ApprovalId};
use crate::ledger::{Approval, IdKind, Ledger, LedgerError, Scope};
use crate::time::Time;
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
    /// Print approvals as they open. At a terminal, ring, and decide, answer or edit each.
    Watch(Format),
    /// Send the webhook a signed sample event, and say what it did.
    Test {
        /// Send it to this server's webhook, in place of the top-level one.
        #[arg(long, value_name = "NAME")]
        server: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct Verdict {
    /// At a terminal it may be left out if one approval is open, which is then shown first.
    id: Option<String>,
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
    /// Where an approver answers: the form's content, {"name": "Ada"}, or a whole result with its "action".
    #[arg(long, value_name = "JSON|FILE")]
    answer: Option<String>,
}

pub async fn run(command: Command, context: &mut Context) -> Result {
    match command {
        Command::List(format) => or_empty(list(format, context).await),
        Command::Show { id, format } => show(&id, format, context).await,
        Command::Approve(args) => approve(args, context).await,
        Command::Decline(verdict) => {
            let (_, handles) = context.open()?;
            let view = verdict.choose(&handles).await?;
            verdict.give(&view, Decision::new(Choice::Decline), &handles).await
        }
        Command::Watch(format) => watch::run(format, context).await,
        Command::Test { server } => trial::run(context, server.as_deref()).await,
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
        table(open, &ledger, now).await?;
        if has_parked {
            output::note(
                "Where the caller has left, the approval is parked: approving sends nothing until the same call is made again.",
            );
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn table(open: Vec<Approval>, ledger: &Ledger, now: Time) -> Result<()> {
    let mut rows = Vec::new();
    for approval in open {
        let read =
            ledger.read(move |tx| Ok::<_, LedgerError>((excerpt::of_approval(tx, &approval)?, approval)));
        let (excerpt, approval) = read.await?;
        rows.push([
            id::short(approval.id.as_str()),
            approval.principal.to_string(),
            approval.phase.to_string(),
            time_left(&approval, now),
            approval.warnings.len().to_string(),
            if approval.is_parked(now) { "left" } else { "waits" }.to_owned(),
            summary_with_votes(&approval),
            or_dash(excerpt),
        ]);
    }
    let header = ["ID", "PRINCIPAL", "PHASE", "EXPIRES IN", "WARNINGS", "CALLER", "SUMMARY", "EXCERPT"];
    Ok(output::table(header, rows, "Nothing waits for review.")?)
}

async fn show(id: &str, format: Format, context: &mut Context) -> Result {
    let (config, Handles { ledger, clock, .. }) = context.open()?;
    let view = find_typed(&ledger, id).await?;
    let now = clock.now();
    if format.json {
        output::json([view.data(&links(&config, &ledger).await?, now)])?;
        return Ok(ExitCode::SUCCESS);
    }
    describe(&view, now)?;
    let approval = view.approval;
    if !approval.is_altered()
        && let Some(edit) = ledger.read(move |tx| ApprovalView::of_edit(tx, approval)).await?
    {
        let phase = edit.approval.phase;
        say(format!("\nThe {phase} as it was edited and approved:\n{}", content(&edit).trim_end()))?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn find_typed(ledger: &Ledger, typed: &str) -> Result<ApprovalView> {
    find(ledger, &ApprovalId::from(ids::whole(ledger, IdKind::Approval, typed).await?)).await
}

async fn approve(
    Approve { verdict, scope, edit, arguments, answer }: Approve,
    context: &mut Context,
) -> Result {
    let edit = edit.as_deref().map(input::read).transpose()?;
    let given = answer.as_deref().map(input::json_or_file).transpose()?;
    let (_, handles) = context.open()?;
    let view = verdict.choose(&handles).await?;
    let edit = match arguments {
        Some(arguments) => Some(edited_call(&view, &arguments)?),
        None => edit,
    };
    let answer = match given {
        Some(given) if view.approval.needs_answer() => Some(answer::whole(&view, given)),
        Some(_) => {
            let name = id::short(view.approval.id.as_str());
            return Err(format!("{name} takes no --answer; to change its content, give --edit").into());
        }
        // The reviewer is at a terminal, and has just been shown the ask.
        None if view.approval.needs_answer() && verdict.id.is_none() => Some(answer::ask_for(&view).await?),
        None => None,
    };
    verdict.give(&view, Decision { scope, edit, answer, ..Decision::new(Choice::Approve) }, &handles).await
}

/// The approval's tool call, with other arguments.
fn edited_call(view: &ApprovalView, arguments: &str) -> Result<Bytes> {
    let arguments = input::json_or_file(arguments)?;
    // They are spliced into the call, so they must be one JSON value and nothing more.
    Node::parse(&arguments).map_err(|why| format!("--arguments: {why}"))?;
    let name = id::short(view.approval.id.as_str());
    if view.approval.kind != Kind::Tool {
        return Err(format!("{name} is no tool call; to change its content, give --edit").into());
    }
    let call = view.request.as_ref().ok_or_else(|| format!("{name}: its content is no longer kept"))?;
    Ok(splice::set(call, &["arguments"], arguments))
}

impl Verdict {
    /// The approval that was named. With none named it is the only open one, which is then shown.
    async fn choose(&self, Handles { ledger, clock, .. }: &Handles) -> Result<ApprovalView> {
        if let Some(id) = &self.id {
            return find_typed(ledger, id).await;
        }
        // A script would decide whatever happened to be open, unread.
        if !is_at_terminal() {
            return Err("name the approval; its id may be left out only at a terminal".into());
        }
        let now = clock.now();
        let open = ledger.read(move |tx| tx.open_approvals(now, usize::MAX)).await?;
        match open.as_slice() {
            [] => Err("nothing waits for review".into()),
            [only] => {
                let view = find(ledger, &only.id).await?;
                describe(&view, now)?;
                Ok(view)
            }
            _ => {
                let count = open.len();
                table(open, ledger, now).await?;
                Err(format!("{count} approvals are open; name one, or run `assent approvals watch`").into())
            }
        }
    }

    async fn give(self, view: &ApprovalView, decision: Decision, handles: &Handles) -> Result {
        let Self { id, mut digest, by, reason } = self;
        if id.is_none() {
            let question = if decision.choice == Choice::Approve { "Approve it?" } else { "Decline it?" };
            if !Keyboard::new().confirm(question).await? {
                return Err("nothing was decided".into());
            }
            digest.get_or_insert_with(|| view.approval.digest.to_string());
        }
        say(decide(handles, view.approval.id.clone(), Decision { by, reason, digest, ..decision }).await?)?;
        Ok(ExitCode::SUCCESS)
    }
}
