//! Hosts report no usage, so their tokens are estimated: UTF-8 bytes ÷ 3 over everything that a model would read.

use super::content::{blocks, messages};
use crate::cost::Tokens;
use crate::wire::Node;

const BYTES_PER_TOKEN: usize = 3;
/// Providers scale an image down until it costs about this much at most.
const TOKENS_PER_IMAGE: usize = 1600;
/// Speech at 16 kbit/s, at 32 tokens a second. Better sound is overestimated.
const AUDIO_BYTES_PER_TOKEN: usize = 64;

pub fn ask(ask: &Node<'_>) -> Tokens {
    let history: usize =
        messages(ask).iter().map(|message| size(message.get("role")) + content(message)).sum();
    tokens(size(ask.get("systemPrompt")) + size(ask.get("tools")) + history)
}

pub fn answer(answer: &Node<'_>) -> Tokens {
    tokens(content(answer))
}

/// For an answer that failed its checks, and so cannot be taken apart.
pub fn unread(answer: &[u8]) -> Tokens {
    tokens(answer.len())
}

fn tokens(bytes: usize) -> Tokens {
    Tokens(bytes.div_ceil(BYTES_PER_TOKEN) as u64)
}

fn content(message: &Node<'_>) -> usize {
    blocks(message).iter().map(block).sum()
}

/// A block's weight, in bytes of text.
fn block(block: &Node<'_>) -> usize {
    let sum = |keys: &[&str]| keys.iter().map(|key| size(block.get(key))).sum::<usize>();
    match block.get_text("type").as_deref() {
        Some("text") => sum(&["text"]),
        Some("image") => TOKENS_PER_IMAGE * BYTES_PER_TOKEN,
        Some("audio") => (sum(&["data"]) / 4 * 3).div_ceil(AUDIO_BYTES_PER_TOKEN) * BYTES_PER_TOKEN,
        Some("tool_use") => sum(&["id", "name", "input"]),
        Some("tool_result") => sum(&["toolUseId", "structuredContent"]) + content(block),
        _ => size(Some(block)),
    }
}

/// The length of a string's text, or of any other value's JSON.
fn size(node: Option<&Node<'_>>) -> usize {
    node.map_or(0, |node| node.as_str().map_or(node.raw().len(), str::len))
}
