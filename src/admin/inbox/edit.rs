//! The two editors: one for the words of a prompt, an answer or a tool call, and one for all of its JSON.

use bytes::Bytes;
use maud::{Markup, html};

use crate::admin::fields::Fields;
use crate::approval::ApprovalView;
use crate::approval::edit::{self, passages};
use crate::wire::Kind;

pub fn has_words(view: &ApprovalView) -> bool {
    !passages(view).is_empty()
}

pub fn words(view: &ApprovalView, posted: Option<&Fields>) -> Markup {
    let mut typed = posted.into_iter().flat_map(|posted| posted.all("words"));
    let passages = passages(view);
    let is_call = view.approval.kind == Kind::Tool;
    html! {
        p.soft {
            "Only what you change here changes, and the edit passes every check again."
            @if passages.iter().any(|passage| passage.text.has_spellings()) {
                " " code { "<U+200B>" } " and the like stand for hidden characters, which are sent unless you delete them."
            }
        }
        div.card.fields.of-call[is_call] {
            @for (index, passage) in passages.iter().enumerate() {
                div.field {
                    label.role[!is_call] for={ "words" (index) } { (passage.label) }
                    // HTML drops a line feed that comes first in a text area, so the text's own must come second.
                    textarea id={ "words" (index) } name="words" rows="4" autofocus[index == 0] {
                        "\n" (typed.next().unwrap_or(&passage.text.shown))
                    }
                }
            }
        }
    }
}

pub fn json(view: &ApprovalView, typed: Option<&str>) -> Markup {
    html! {
        label.soft for="edit" {
            @if view.approval.kind == Kind::Tool {
                "These are the call's arguments. The rules are applied again, and the model is told what ran."
            } @else {
                "This replaces the " (view.approval.phase) " whole, and passes every check again."
            }
        }
        textarea.editor #edit name="edit" rows="24" spellcheck="false" autocapitalize="off" autofocus {
            "\n" (typed.map_or_else(|| edit::json(view), str::to_owned))
        }
    }
}

/// The content as either editor left it, or `None` if it says what it did before.
pub fn read(view: &ApprovalView, posted: &Fields) -> Result<Option<Bytes>, String> {
    if let Some(json) = posted.get("edit") {
        return edit::with_json(view, json);
    }
    let words: Vec<_> = posted.all("words").collect();
    if words.is_empty() { Ok(None) } else { edit::with_words(view, &words) }
}
