//! Tells the model what ran in place of its own call. Without that, it would take the result for that of its own
//! arguments.

use crate::wire::{Message, splice};

/// Adds the note after the content of the tool's result at `path`, if there is one. `params` are those that ran.
pub fn add(message: &Message, path: &[&str], params: &[u8]) -> Message {
    let Some(result) = splice::get(message.bytes(), path).filter(|result| splice::is_object(result)) else {
        return message.clone();
    };
    let arguments = String::from_utf8_lossy(splice::get(params, &["arguments"]).unwrap_or(b"{}"));
    let text = format!(
        "assent: a reviewer edited this call before it ran. The arguments that ran were: {arguments}"
    );
    let block = splice::object([("type", "\"text\"".to_owned()), ("text", splice::quote(&text))]);
    let mut blocks = splice::items(splice::get(result, &["content"]).unwrap_or_default());
    blocks.push(&block);
    message.with(&[path, &["content"]].concat(), splice::array(blocks))
}
