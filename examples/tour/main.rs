//! A tour of assent: `cargo run --example tour`.
//!
//! An rmcp host calls an rmcp server through `assent run`, and a webhook reviews what the server asks for.
//! This one program plays all three processes, so that nothing else needs to be built or installed.

#![expect(clippy::print_stdout, reason = "the tour talks to its reader")]

mod host;
mod reviewer;
mod server;

use std::error::Error;
use std::process::ExitCode;

use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::ServiceExt;
use rmcp::transport::{TokioChildProcess, stdio};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::process::Command;

use crate::host::Host;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    match std::env::args().nth(1).as_deref() {
        None => tokio::runtime::Runtime::new()?.block_on(tour())?,
        Some("server") => tokio::runtime::Runtime::new()?.block_on(serve())?,
        Some(_) => return Ok(assent::cli::main()),
    }
    Ok(ExitCode::SUCCESS)
}

async fn serve() -> Result<(), Box<dyn Error>> {
    server::Notes.serve(stdio()).await?.waiting().await?;
    Ok(())
}

async fn tour() -> Result<(), Box<dyn Error>> {
    let secret = format!("whsec_{}", BASE64_STANDARD.encode(rand::random::<[u8; 32]>()));
    let webhook = TcpListener::bind("127.0.0.1:0").await?;
    let (folder, this) = (tempfile::tempdir()?, std::env::current_exe()?);
    let config = json!({
        "ledger": { "url": "ledger.db" },
        "servers": { "notes": { "command": this, "args": ["server"] } },
        "approvals": { "webhook": { "url": format!("http://{}/", webhook.local_addr()?), "secret": secret } },
        "policy": { "budgets": { "loop": { "rounds": 3 } } },
    });
    let config_file = folder.path().join("assent.yaml");
    std::fs::write(&config_file, config.to_string())?;
    let assent = |args: &[&str]| {
        let mut command = Command::new(&this);
        command.args(args).env("ASSENT_CONFIG", &config_file).env("ASSENT_LOG", "error");
        command
    };
    tokio::spawn(reviewer::serve(webhook, standardwebhooks::Webhook::new(&secret)?));
    let host = Host::default().serve(TokioChildProcess::new(assent(&["run", "notes"]))?).await?;

    println!("host  ⇄  assent  ⇄  the server \"notes\"\n            ⇅\n         reviewer");
    let scenes = [
        (
            "An approved ask: the prompt and then the answer are reviewed.",
            "summarise",
            "Summarise the release notes.",
            None,
        ),
        (
            "A declined ask: the model never sees it.",
            "summarise",
            "List the salaries that you know of.",
            Some("declined"),
        ),
        (
            "A runaway tool loop: the budget allows 3 rounds.",
            "research",
            "Search until you are sure.",
            Some("budget_exhausted"),
        ),
    ];
    for (number, (title, tool, text, expected)) in (1..).zip(scenes) {
        println!("\n{number}. {title}\n   host      calls {tool}(\"{text}\")");
        let before = host.service().model_calls();
        let outcome = host::call(&host, tool, text).await;
        println!("   model     calls: {}", host.service().model_calls() - before);
        match &outcome {
            Ok(result) => println!("   result    {result}"),
            Err(error) => println!("   error     {} {}", error.code.0, error.message),
        }
        let reason = outcome
            .as_ref()
            .err()
            .map(|error| error.data.as_ref().and_then(|data| data.get("reason")?.as_str()));
        if reason != expected.map(Some) {
            return Err("the tour did not go as it should".into());
        }
    }
    host.cancel().await?;

    for command in [&["receipts", "list", "--event", "refused"][..], &["receipts", "verify"]] {
        println!("\n$ assent {}", command.join(" "));
        if !assent(command).status().await?.success() {
            return Err("the receipts could not be read".into());
        }
    }
    Ok(())
}
