//! `assent grants`

use std::process::ExitCode;

use super::context::{Context, Handles, actor, or_empty};
use super::ids;
use super::outcome::Result;
use super::output::{self, Format, or_dash, say};
use crate::id::{self, GrantId};
use crate::ledger::{Grant, IdKind};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the grants in force.
    List(Format),
    /// End a grant, so that what it covered is reviewed again.
    Revoke { id: String },
}

pub async fn run(command: Command, context: &mut Context) -> Result {
    match command {
        Command::List(format) => or_empty(list(format, context).await),
        Command::Revoke { id } => revoke(&id, context).await,
    }
}

async fn list(format: Format, context: &mut Context) -> Result {
    let (_, Handles { ledger, clock, .. }) = context.open()?;
    let now = clock.now();
    let grants = ledger.read(move |tx| tx.grants(now)).await?;
    if format.json {
        output::json(grants)?;
    } else {
        let header = ["ID", "SERVER", "PRINCIPAL", "PHASE", "SCOPE", "MODEL", "ACTOR", "COVERS"];
        output::table(header, grants.into_iter().map(row), "There are no grants.")?;
    }
    Ok(ExitCode::SUCCESS)
}

fn row(grant: Grant) -> [String; 8] {
    let covers = grant.covers();
    let Grant { id, key, scope, actor, quorum, .. } = grant;
    let actor = match quorum {
        Some(quorum) => format!("{actor} (quorum {quorum})"),
        None => actor,
    };
    [
        id::short(id.as_str()),
        key.server.plain().to_owned(),
        key.principal.to_string(),
        key.phase.to_string(),
        scope.to_string(),
        or_dash(key.model),
        actor,
        covers,
    ]
}

async fn revoke(id: &str, context: &mut Context) -> Result {
    let (_, Handles { gate, ledger, .. }) = context.open()?;
    let id = GrantId::from(ids::whole(&ledger, IdKind::Grant, id).await?);
    if !gate.revoke_grant(id.clone(), actor()).await? {
        return Err(format!("there is no grant {id}; `assent grants list` shows those in force").into());
    }
    say(format!("Revoked {id}."))?;
    Ok(ExitCode::SUCCESS)
}
