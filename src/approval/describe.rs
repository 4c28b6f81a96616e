//! An approval in words, for the terminal, the host's dialog, Slack and the inbox.

use std::fmt::Write;

use super::View;
use crate::config::Phase;
use crate::policy::Class;
use crate::text::Visible;
use crate::wire::prompt::{self, Block, Speech};
use crate::wire::{Kind, Node, splice};

/// The system prompt and messages of a sampling ask, or the one message of its answer.
pub fn conversation<'a>(content: &Node<'a>, phase: Phase) -> Vec<Speech<'a>> {
    if phase == Phase::Request { prompt::of_ask(content) } else { vec![prompt::speech(content)] }
}

impl View {
    /// What a reviewer should know besides the content, as labels and one-line values that are safe to show.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let approval = &self.approval;
        let line = |text: &str| Visible::line(text, 300).to_string();
        let mut facts =
            vec![("Server", line(approval.server.as_str())), ("For", line(approval.principal.as_str()))];
        facts.push((
            "During",
            approval
                .cause
                .as_ref()
                .map_or_else(|| "an unknown call".to_owned(), |cause| line(&cause.to_string())),
        ));
        let purpose =
            self.request.as_ref().and_then(|request| splice::text(request, &["metadata", "purpose"]));
        facts.extend(purpose.map(|purpose| ("Stated purpose", line(&purpose))));
        if let Class::Url(origin) = &approval.class {
            facts.push(("Leads to", line(origin)));
        }
        if approval.kind == Kind::Sampling {
            let dollars = approval.ceiling.usd.map(|usd| format!(", {usd}")).unwrap_or_default();
            facts.push(("Model", approval.model.clone().unwrap_or_else(|| "the host's choice".to_owned())));
            facts.push(("At most", format!("{} tokens{dollars}", approval.ceiling.tokens)));
            facts.push(("Round", approval.round.to_string()));
        }
        facts.extend(approval.changes.iter().map(|change| ("Changed", line(change))));
        facts
    }

    /// The content as plain text that is safe to show. Every line that a peer wrote starts with a bar, so
    /// none can pass for a heading. What is under review comes first.
    pub fn transcript(&self) -> String {
        let mut out = String::new();
        for (content, phase) in [(&self.response, Phase::Response), (&self.request, Phase::Request)] {
            let Some(content) = content.as_ref().and_then(|content| Node::parse(content).ok()) else {
                continue;
            };
            if self.approval.phase == Phase::Response {
                out.push_str(if phase == Phase::Response { "ANSWER\n" } else { "\nTO THIS ASK\n" });
            }
            let shown: &[&str] = match (self.approval.kind, phase) {
                (Kind::Sampling, Phase::Request) => &["messages", "systemPrompt", "maxTokens"],
                (Kind::Sampling, Phase::Response) => &["role", "content", "model"],
                (Kind::Elicitation, _) => &[],
            };
            for speech in
                conversation(&content, phase).iter().filter(|_| self.approval.kind == Kind::Sampling)
            {
                write_blocks(&mut out, &Visible::name(&speech.role).to_string(), &speech.blocks);
            }
            for (key, value) in content
                .members()
                .iter()
                .filter(|(key, value)| !shown.iter().any(|name| key.is(name)) && value.raw() != b"null")
            {
                let text = value.text().unwrap_or_else(|| String::from_utf8_lossy(value.raw()));
                quote(&mut out, &format!("({})", Visible::name(&key.text())), &text);
            }
        }
        out
    }
}

fn write_blocks(out: &mut String, role: &str, blocks: &[Block<'_>]) {
    for block in blocks {
        match block {
            Block::Text(text) | Block::Other(text) => quote(out, role, text),
            Block::Media { mime_type, data, .. } => {
                quote(out, role, &format!("[{mime_type}, {} bytes]", data.len() / 4 * 3));
            }
            Block::ToolUse { name, input, .. } => {
                quote(out, &format!("{role} calls {}", Visible::name(name)), input);
            }
            Block::ToolResult { is_error, blocks, .. } => {
                write_blocks(out, if *is_error { "tool error" } else { "tool result" }, blocks);
            }
        }
    }
}

fn quote(out: &mut String, heading: &str, text: &str) {
    let _ = writeln!(out, "{heading}:");
    for line in text.lines() {
        let _ = writeln!(out, "│ {}", Visible::block(line));
    }
}
