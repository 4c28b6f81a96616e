//! `assent receipts verify`

use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::cli::context::{Context, Handles};
use crate::cli::input;
use crate::cli::outcome::Result;
use crate::cli::output::say;
use crate::config::PublicKey;
use crate::ledger::{Audit, Audited, Break, Checkpoint, Evidence, Verified, Verifier};
use crate::text::count;

/// Far more than any receipt takes. It bounds the memory that a file with no line breaks can claim.
const LONGEST_LINE: u64 = 64 << 20;
/// How many bytes of receipts are gathered for the cores to share.
const BATCH: usize = 2 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// An export, to check with no ledger and no config. `-` reads stdin.
    file: Option<PathBuf>,
    /// The public half of `ledger.signing_key`. With it, whatever was added or changed without the key fails too.
    /// Repeat it for each key that the ledger has had.
    #[arg(long, value_name = "PUBLIC.pem")]
    key: Vec<PathBuf>,
    /// What `assent receipts checkpoint` printed earlier. With it, a cut or rewritten chain fails too. It may be
    /// repeated.
    #[arg(long, value_name = "FILE")]
    checkpoint: Vec<PathBuf>,
}

pub async fn run(args: Args, context: &mut Context) -> Result {
    let evidence = Evidence {
        checkpoints: args.checkpoint.iter().map(|file| read_checkpoint(file)).collect::<Result<_>>()?,
        keys: args.key.iter().map(|file| read_key(file)).collect::<Result<_>>()?,
    };
    let (chain, audited) = match &args.file {
        Some(file) => (verify_export(file, evidence.clone())?, None),
        None => verify_ledger(context, evidence.clone()).await?,
    };
    report(chain, audited.as_ref(), &evidence)
}

fn report(chain: Verified, audited: Option<&Audited>, evidence: &Evidence) -> Result {
    let Verified { receipts, signed, last } = chain;
    let span = if receipts == 0 {
        String::new()
    } else {
        format!(", from {} to {}", last.seq - receipts + 1, last.seq)
    };
    say(format!("The chain is intact: {}{span}.", count(receipts.try_into()?, "receipt")))?;
    if let Some(&Audited { terms, contents, approvals, grants, pins }) = audited {
        say(format!(
            "So is what it vouches for: {}, {}, {} of content and {} of terms.",
            count(approvals, "approval"),
            count(grants, "grant"),
            count(contents, "item"),
            count(terms, "set"),
        ))?;
        if pins > 0 {
            say(format!("It vouches for {} of tools too.", count(pins, "pin")))?;
        }
    }
    if evidence.keys.is_empty() {
        if signed > 0 {
            say("Its signatures were not checked. To check them, give --key.")?;
        }
    } else if signed == receipts {
        say("Every receipt is signed by a given key.")?;
    } else {
        say(format!(
            "A given key signed {}. Only a checkpoint vouches for the first {}, with no signature.",
            count(signed.try_into()?, "receipt"),
            receipts - signed
        ))?;
    }
    for Checkpoint { seq, .. } in &evidence.checkpoints {
        say(format!("It agrees with the checkpoint at receipt {seq}."))?;
    }
    if evidence.checkpoints.is_empty() {
        let risk = if evidence.keys.is_empty() { "cut or rewritten" } else { "cut" };
        say(format!("To see that its end was not {risk}, give --checkpoint."))?;
    }
    Ok(ExitCode::SUCCESS)
}

pub(super) fn read_checkpoint(file: &Path) -> Result<Checkpoint> {
    Ok(serde_json::from_slice(&input::read(file)?).map_err(|why| {
        input::unreadable(file, format!("it is not one line from `assent receipts checkpoint`: {why}"))
    })?)
}

fn read_key(file: &Path) -> Result<PublicKey> {
    let pem = String::from_utf8_lossy(&input::read(file)?).into_owned();
    Ok(PublicKey::try_from(pem).map_err(|why| input::unreadable(file, why))?)
}

/// Hands receipts to a verifier many at a time.
struct Batches {
    verifier: Verifier,
    receipts: Vec<Vec<u8>>,
    /// Where each of them stands in its file.
    lines: Vec<u64>,
    bytes: usize,
}

impl Batches {
    fn new(verifier: Verifier) -> Self {
        Self { verifier, receipts: Vec::new(), lines: Vec::new(), bytes: 0 }
    }

    /// A break comes with its line, and may be that of an earlier receipt.
    fn push(&mut self, line: u64, receipt: Vec<u8>) -> Result<(), (u64, Break)> {
        self.bytes += receipt.len();
        self.receipts.push(receipt);
        self.lines.push(line);
        if self.bytes >= BATCH { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), (u64, Break)> {
        self.bytes = 0;
        let lines = std::mem::take(&mut self.lines);
        let pushed = self.verifier.push_all(&std::mem::take(&mut self.receipts));
        pushed.map_err(|(index, broken)| (lines.get(index).copied().unwrap_or_default(), broken))
    }
}

/// It reads one snapshot, so that neither new asks nor a purge can look like a break.
async fn verify_ledger(context: &mut Context, evidence: Evidence) -> Result<(Verified, Option<Audited>)> {
    let (_, Handles { ledger, .. }) = context.open()?;
    let verified = ledger.read(move |tx| {
        let seqs = tx.receipts_between(None, None)?;
        let bar = progress(seqs.map(|seqs| seqs.end().saturating_sub(*seqs.start())));
        let mut audit = Audit::start(tx)?;
        audit.require_signed_grants(tx, &evidence.keys)?;
        let mut batches = Batches::new(Verifier::ledger(evidence));
        tx.try_each_receipt(|receipt| {
            bar.inc(1);
            audit.note(&receipt);
            Ok(batches.push(receipt.seq, receipt.to_json().into()).map_err(|(_, broken)| broken)?)
        })?;
        batches.flush().map_err(|(_, broken)| broken)?;
        Ok((batches.verifier.finish()?, Some(audit.finish(tx)?)))
    });
    Ok(verified.await?)
}

fn verify_export(file: &Path, evidence: Evidence) -> Result<Verified> {
    let mut reader = input::open(file)?;
    let bar = progress(file.metadata().ok().filter(std::fs::Metadata::is_file).map(|file| file.len()));
    let located = |(number, broken): (u64, Break)| format!("{}: line {number}: {broken}", file.display());
    let mut batches = Batches::new(Verifier::export(evidence));
    let mut line = Vec::new();
    for number in 1_u64.. {
        line.clear();
        let read = reader.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line);
        match read.map_err(|error| input::unreadable(file, error))? {
            0 => break,
            bytes => bar.inc(bytes as u64),
        }
        if let receipt @ [_, ..] = input::trim(&line) {
            batches.push(number, receipt.to_vec()).map_err(located)?;
        }
    }
    batches.flush().map_err(located)?;
    let verified = batches.verifier.finish()?;
    if verified.receipts == 0 {
        return Err(format!("{} holds no receipts, so there is nothing to verify", file.display()).into());
    }
    Ok(verified)
}

/// It is drawn on stderr, and only at a terminal.
fn progress(total: Option<u64>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (ProgressBar::new(total), "Verifying {wide_bar} {percent}%, {eta} left"),
        None => (ProgressBar::no_length(), "Verifying {spinner} {bytes}"),
    };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}
