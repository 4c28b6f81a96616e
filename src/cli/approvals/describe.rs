//! An approval as the terminal shows it.

use std::io;

use crate::approval::{ApprovalView, headline, parked_note, quorum_note, voters_in_words};
use crate::cli::output::{self, say};
use crate::ledger::{Approval, ApprovalState};
use crate::text::Visible;
use crate::time::Time;
use crate::wire::Kind;

/// The content comes first, so that a long prompt cannot push the facts and warnings off the screen.
pub fn describe(view: &ApprovalView, now: Time) -> io::Result<()> {
    let approval = &view.approval;
    match view.transcript() {
        erased if erased.is_empty() => say("Its content is no longer kept.\n")?,
        transcript => say(transcript)?,
    }
    say(Visible::line(&headline(approval), 400))?;
    let mut fields = vec![("Approval", format!("{}, of the {}", approval.id, approval.phase))];
    fields.extend(view.facts());
    if approval.kind == Kind::Tool && view.request.is_some() {
        // A long argument has pushed the short ones off the screen by now.
        fields.push(("In short", view.in_short(200)));
    }
    fields.push(("Digest", approval.digest.to_string()));
    fields.push(("State", state(approval, now)));
    fields.extend(quorum_note(approval).map(|note| ("Quorum", note)));
    fields.extend(parked_note(approval, now).map(|note| ("Parked", note.to_owned())));
    fields.extend(approval.ruling.iter().filter_map(|ruling| Some(("Reason", ruling.reason.clone()?))));
    fields.extend(approval.warnings.iter().map(|warning| ("WARNING", warning.clone())));
    output::fields(&fields)
}

pub fn state(approval: &Approval, now: Time) -> String {
    let state = approval.state_at(now);
    match &approval.ruling {
        Some(_) if state == ApprovalState::Approved && approval.quorum.is_some() => {
            format!("{state} by {}", voters_in_words(approval))
        }
        Some(ruling) => {
            let claimed = ruling.by.as_ref().map(|by| format!(", for {}", Visible::name(by)));
            format!("{state} by {}{}", ruling.actor, claimed.unwrap_or_default())
        }
        None if state == ApprovalState::Open && approval.is_parked(now) => {
            format!("parked, and expires in {}", time_left(approval, now))
        }
        None if state == ApprovalState::Open => {
            format!("open for another {}", time_left(approval, now))
        }
        None => state.to_string(),
    }
}

/// The summary, after the count of votes if it takes a quorum.
pub fn summary_with_votes(approval: &Approval) -> String {
    match approval.quorum {
        Some(quorum) => format!("({} of {quorum} votes) {}", approval.votes.len(), approval.summary),
        None => approval.summary.clone(),
    }
}

pub fn time_left(approval: &Approval, now: Time) -> String {
    let seconds = approval.expires_at.since(now).as_secs();
    humantime::format_duration(std::time::Duration::from_secs(seconds)).to_string()
}
