//! Hosts report no usage, so their tokens are estimated: UTF-8 bytes ÷ 3 over everything that a model would read.

use super::sampling::{blocks, messages};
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

/// What a provider cannot count more than.
pub struct Bound {
    /// For all but the images, whose cost depends on the model.
    pub tokens: Tokens,
    pub images: u64,
    pub has_audio: bool,
}

/// No token is shorter than a byte, and the JSON around each message is longer than any template's marks.
pub fn upper_bound(ask: &Node<'_>) -> Bound {
    /// A template may add a system prompt of its own, and instructions on how to call tools.
    const TEMPLATE: usize = 128;
    const TOOL_INSTRUCTIONS: usize = 1024;
    const DENSEST_AUDIO: usize = 16;
    let json = |key| ask.get(key).map_or(0, |node| node.raw().len());
    // A template may also print the tools with indents.
    let tools =
        if super::sampling::tools(ask).is_empty() { 0 } else { TOOL_INSTRUCTIONS + 2 * json("tools") };
    let (mut bytes, mut images, mut has_audio) =
        (TEMPLATE + json("systemPrompt") + json("messages") + tools, 0, false);
    let outer = messages(ask).iter().flat_map(blocks);
    let inner = outer.clone().filter(|block| super::sampling::is(block, "tool_result")).flat_map(blocks);
    for block in outer.chain(inner) {
        let data = block.get("data").map_or(0, |data| data.raw().len());
        match block.get_text("type").as_deref() {
            Some("image") => (bytes, images) = (bytes - data, images + 1),
            Some("audio") => (bytes, has_audio) = (bytes - data + data.div_ceil(DENSEST_AUDIO), true),
            _ => {}
        }
    }
    Bound { tokens: Tokens(bytes as u64), images, has_audio }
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
    node.map_or(0, |node| node.text().map_or(node.raw().len(), |text| text.len()))
}
