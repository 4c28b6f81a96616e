//! The first words of kept content, by which a person tells one row of a list from the next.
//!
//! An excerpt is stored nowhere. It is made from the content each time, so it is gone as soon as that is.

use std::sync::LazyLock;

use quick_cache::sync::Cache;

use super::tool_call;
use crate::config::Phase;
use crate::id::{Digest, FlightId};
use crate::ledger::{Approval, LedgerError, Result, Tx};
use crate::wire::prompt::{self, ContentBlock};
use crate::wire::{Kind, Node};

/// The most characters of an excerpt, with the mark of its cut.
const LENGTH: usize = 80;

/// The inbox asks for its list every few seconds, and each row's content may be megabytes. So an excerpt is remembered
/// by its content's digest, and shown again for as long as the ledger still has that content.
static MADE: LazyLock<Cache<(Digest, Kind, Phase), Option<String>>> = LazyLock::new(|| Cache::new(512));

/// An approval's excerpt, on one line. After an edit it is of that, since the original was not approved. A peer wrote
/// it, so it must still be made safe to show.
pub fn of_approval(tx: &Tx<'_>, approval: &Approval) -> Result<Option<String>> {
    if approval.is_altered() {
        return Ok(None);
    }
    let phase = quoted_phase(approval);
    let digest = match approval.final_edit() {
        Some(edit) if phase == approval.phase => edit,
        _ if phase == Phase::Request => approval.request_digest,
        _ => approval.digest,
    };
    of_kept(tx, &approval.flight, digest, approval.kind, phase)
}

/// Whether an approval's excerpt is of its request or of its response. A person's answer is not kept after its review,
/// so the question stands for it.
pub(super) const fn quoted_phase(approval: &Approval) -> Phase {
    if approval.kind.is_answered_by_person() { Phase::Request } else { approval.phase }
}

/// The excerpt of one item of a flight's content, unless that is gone or was altered.
pub fn of_kept(
    tx: &Tx<'_>,
    flight: &FlightId,
    digest: Digest,
    kind: Kind,
    phase: Phase,
) -> Result<Option<String>> {
    if let Some(excerpt) = MADE.get(&(digest, kind, phase)) {
        return Ok(if tx.has_content(flight, digest)? { excerpt } else { None });
    }
    let content = match tx.content(flight, digest) {
        Ok(Some(content)) => content,
        Ok(None) | Err(LedgerError::Altered(_)) => return Ok(None),
        Err(error) => return Err(error),
    };
    let excerpt = of_content(&content, kind, phase);
    MADE.insert((digest, kind, phase), excerpt.clone());
    Ok(excerpt)
}

pub(super) fn of_content(content: &[u8], kind: Kind, phase: Phase) -> Option<String> {
    let words = start(&Node::parse(content).ok()?, kind, phase, LENGTH);
    if words.is_empty() {
        return None;
    }
    if words.chars().count() <= LENGTH {
        return Some(words);
    }
    Some(words.chars().take(LENGTH - 1).chain(['…']).collect())
}

/// How a request or a response starts, in about `most` characters. Of a conversation it is the last message, which is
/// the one that the model answers. Of a tool call it is the arguments.
pub(super) fn start(content: &Node<'_>, kind: Kind, phase: Phase, most: usize) -> String {
    match (kind, phase) {
        (Kind::Tool, _) => tool_call::shortest_first(content, most),
        (Kind::Sampling, Phase::Request) => {
            let messages = prompt::of_ask(content);
            let mut openings = messages.iter().rev().map(|message| opening(&message.blocks, most));
            openings.find(|opening| !opening.is_empty()).unwrap_or_default()
        }
        (Kind::Sampling, Phase::Response) => opening(&prompt::chat_message(content).blocks, most),
        (Kind::Elicitation, Phase::Request) => {
            first_words(&content.get_text("message").unwrap_or_default(), most)
        }
        (Kind::Elicitation, Phase::Response) => first_words(&String::from_utf8_lossy(content.raw()), most),
    }
}

/// The first words of a message, or nothing if it says nothing.
fn opening(blocks: &[ContentBlock<'_>], most: usize) -> String {
    let words = |block: &ContentBlock<'_>| match block {
        ContentBlock::Text(text) | ContentBlock::Other(text) => first_words(text, most),
        ContentBlock::Media { mime_type, .. } => format!("[{}]", first_words(mime_type, most)),
        ContentBlock::ToolUse { name, input, .. } => {
            format!("{} {}", first_words(name, most), first_words(input, most))
        }
        ContentBlock::ToolResult { blocks, .. } => opening(blocks, most),
    };
    blocks.iter().map(words).find(|words| !words.is_empty()).unwrap_or_default()
}

/// Each run of white space becomes one space, so that blank lines cannot push the text out of sight. It has one
/// character more than `most` if the text goes on, so that the cut is marked where it is shown.
fn first_words(text: &str, most: usize) -> String {
    let spaced = text.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars()));
    spaced.skip(1).take(most + 1).collect()
}
