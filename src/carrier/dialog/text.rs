//! The words of a dialog. Some hosts show only the first three lines, each cut at the terminal's width. So
//! those say who asks and with what warning, how the content starts, and where to read it all.

use std::fmt::Write;

use crate::approval::{ApprovalView, quorum_note};
use crate::ledger::Approval;
use crate::policy::OWN_DIALOG;
use crate::text::Visible;
use crate::wire::Kind;

/// The most characters of content in the second line.
const START: usize = 200;
/// The most characters of content below the first three lines. Hosts put the message in a small box.
const CONTENT: usize = 6000;
const WARNING: usize = 300;

pub fn message(view: &ApprovalView) -> String {
    let approval = &view.approval;
    let mut message = String::new();
    let _ = writeln!(message, "{OWN_DIALOG} {}", headline(approval));
    let _ = writeln!(message, "{}", view.in_short(START));
    let _ = writeln!(message, "Read all: assent approvals show {}\n", approval.id);

    if let Some(note) = quorum_note(approval) {
        let _ = writeln!(message, "{note} Here you can only decline it, or accept to wait for them.");
    }
    for warning in &approval.warnings {
        let _ = writeln!(message, "Warning: {}", Visible::line(warning, WARNING));
    }
    for (label, value) in view.facts() {
        let _ = writeln!(message, "{label}: {value}");
    }
    let _ = write!(message, "\n{}", view.abridged(CONTENT).concat());
    message
}

/// The summary, with the first warning straight after the server's name, where no cut reaches it.
fn headline(approval: &Approval) -> String {
    let Some((first, others)) = approval.warnings.split_first() else { return approval.summary.clone() };
    let server = approval.server.as_str();
    let what = approval.summary.strip_prefix(server).unwrap_or(&approval.summary).trim_start();
    let label =
        if others.is_empty() { "WARNING".to_owned() } else { format!("{} WARNINGS", others.len() + 1) };
    let first = Visible::line(first, WARNING);
    match approval.kind {
        Kind::Sampling | Kind::Elicitation => format!("{server} ({label}: {first}) {what}"),
        // The arguments in the next line mean nothing without the tool, so the warning must not push its name out.
        Kind::Tool => format!("{server} ({label}) {what}: {first}"),
    }
}
