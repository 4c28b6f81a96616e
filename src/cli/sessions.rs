//! `assent sessions`

use std::process::ExitCode;

use serde::Serialize;

use super::context::{Context, Handles, actor, or_empty};
use super::ids;
use super::outcome::Result;
use super::output::{self, Format, dollars, say};
use crate::cost::Cost;
use crate::id::{self, SessionId};
use crate::ledger::{Account, IdKind, Session};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the sessions in progress.
    List(Format),
    /// Refuse a session's open asks and waiting tool calls, drop its session grants, and refuse new ones for the next 30 minutes.
    Revoke { id: String },
}

pub async fn run(command: Command, context: &mut Context) -> Result {
    match command {
        Command::List(format) => or_empty(list(format, context).await),
        Command::Revoke { id } => revoke(&id, context).await,
    }
}

#[derive(Serialize)]
struct Line {
    #[serde(flatten)]
    session: Session,
    #[serde(flatten)]
    spent: Cost,
}

async fn list(format: Format, context: &mut Context) -> Result {
    let (_, Handles { ledger, clock, .. }) = context.open()?;
    let now = clock.now();
    let lines = ledger.read(move |tx| {
        let line = |session: Session| {
            Ok(Line { spent: tx.spent(Account::Session(&session.budget_at(now)))?, session })
        };
        tx.sessions(now)?.into_iter().map(line).collect()
    });
    let lines: Vec<Line> = lines.await?;
    if format.json {
        output::json(lines)?;
    } else {
        let header = ["ID", "SERVER", "PRINCIPAL", "STATE", "ENDS", "OPEN", "TOKENS", "USD"];
        output::table(header, lines.into_iter().map(row), "No session is in progress.")?;
    }
    Ok(ExitCode::SUCCESS)
}

fn row(Line { session, spent }: Line) -> [String; 8] {
    [
        id::short(session.id.as_str()),
        session.server.plain().to_owned(),
        session.principal.to_string(),
        if session.revoked { "revoked" } else { "active" }.to_owned(),
        session.ends.to_string(),
        session.open_asks.to_string(),
        spent.tokens.to_string(),
        dollars(spent.dollars()),
    ]
}

async fn revoke(id: &str, context: &mut Context) -> Result {
    let (_, Handles { gate, ledger, .. }) = context.open()?;
    let id = SessionId::from(ids::whole(&ledger, IdKind::Session, id).await?);
    let Some(until) = gate.revoke_session(id.clone(), actor()).await? else {
        return Err(
            format!("there is no session {id}; `assent sessions list` shows those in progress").into()
        );
    };
    say(format!(
        "Revoked {id}. Its server's asks and governed tool calls for its principal are refused until {until}."
    ))?;
    let lasting = ledger.read(move |tx| tx.count_lasting_grants(&id)).await?;
    if lasting > 0 {
        let grants = crate::text::count(lasting, "grant");
        say(format!("That leaves {grants} for always, which `assent grants revoke` ends."))?;
    }
    Ok(ExitCode::SUCCESS)
}
