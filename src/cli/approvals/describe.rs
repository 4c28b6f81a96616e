//! An approval as the terminal shows it.

use std::io::{self, IsTerminal};

use console::Term;

use crate::approval::{ApprovalView, headline, parked_note, quorum_note, voters_in_words};
use crate::cli::output::{self, say};
use crate::ledger::{Approval, ApprovalState};
use crate::policy::form::Form;
use crate::text::{Visible, count};
use crate::time::Time;
use crate::wire::Kind;

/// A longer run of blank lines is only counted, so that it cannot push the text before it off the screen.
const MOST_BLANK_LINES: usize = 3;
/// About how many rows the facts and the menu take.
const ROWS_BELOW_CONTENT: usize = 14;

/// The content comes first, so that a long prompt cannot push the facts and warnings off the screen.
pub fn describe(view: &ApprovalView, now: Time) -> io::Result<()> {
    let approval = &view.approval;
    let content = content(view);
    say(&content)?;
    say(Visible::line(&headline(approval), 400))?;
    let mut fields = vec![("Approval", format!("{}, of the {}", approval.id, approval.phase))];
    fields.extend(view.facts());
    if let Some(form) = view.form() {
        fields.extend(facts_of_form(&form));
    }
    let is_cut = is_too_tall(&content);
    if is_cut || (approval.kind == Kind::Tool && view.request.is_some()) {
        // A long text has pushed its own start, or the short arguments, off the screen by now.
        fields.push(("In short", view.in_short(200)));
    }
    if is_cut {
        let size = format!(
            "{} in {}",
            count(content.chars().count(), "character"),
            count(content.lines().count(), "line")
        );
        fields.push(("NOT ALL SHOWN", format!("it has {size}, and starts above this screen")));
    }
    fields.push(("Digest", approval.digest.to_string()));
    fields.push(("State", state(approval, now)));
    fields.extend(quorum_note(approval).map(|note| ("Quorum", note)));
    fields.extend(parked_note(approval, now).map(|note| ("Parked", note.to_owned())));
    fields.extend(approval.ruling.iter().filter_map(|ruling| Some(("Reason", ruling.reason.clone()?))));
    fields.extend(approval.warnings.iter().map(|warning| ("WARNING", warning.clone())));
    output::fields(&fields)
}

/// All that is under review, as text that is safe to show.
pub fn content(view: &ApprovalView) -> String {
    let transcript = view.transcript();
    if transcript.is_empty() {
        return "Its content is no longer kept.\n".to_owned();
    }
    // Each line of a peer's has a bar before it.
    let is_blank = |line: &str| line.trim() == "│";
    let lines: Vec<_> = transcript.lines().collect();
    let mut content = String::new();
    for run in lines.chunk_by(|one, next| is_blank(one) && is_blank(next)) {
        if run.len() > MOST_BLANK_LINES {
            content.extend(["(", &count(run.len(), "blank line"), ")\n"]);
        } else {
            content.extend(run.iter().flat_map(|line| [*line, "\n"]));
        }
    }
    content
}

/// Whether the start of `content` has left the terminal's screen once the facts are below it.
pub fn is_too_tall(content: &str) -> bool {
    let (rows, columns) = Term::stdout().size();
    let rows_of = |line: &str| line.chars().count().div_ceil(columns.max(1).into()).max(1);
    let height: usize = content.lines().map(rows_of).sum();
    io::stdout().is_terminal() && height + ROWS_BELOW_CONTENT > rows.into()
}

/// What would otherwise have to be picked out of the form's schema.
fn facts_of_form(form: &Form) -> Vec<(&'static str, String)> {
    let mut facts = Vec::new();
    facts.extend(form.caption("title").map(|title| ("Form", format!("│ {title}"))));
    facts.extend(form.caption("description").map(|description| ("It says", format!("│ {description}"))));
    let titles: Vec<_> =
        form.distinct_fields().iter().map(|field| Visible::name(field.title()).to_string()).collect();
    if !titles.is_empty() {
        facts.push(("Asks for", format!("│ {}", titles.join(", "))));
    }
    facts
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
        Some(quorum) => format!("({} of {quorum} votes) {}", approval.votes.len(), headline(approval)),
        None => headline(approval),
    }
}

pub fn time_left(approval: &Approval, now: Time) -> String {
    let seconds = approval.expires_at.since(now).as_secs();
    humantime::format_duration(std::time::Duration::from_secs(seconds)).to_string()
}
