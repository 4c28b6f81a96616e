//! An approval in words, for the terminal, the host's dialog, Slack and the inbox.

use super::quoting::{abridge, quote};
use super::{ApprovalView, excerpt, tool_call};
use crate::config::Phase;
use crate::ledger::{Approval, ApprovalState};
use crate::policy::Class;
use crate::text::Visible;
use crate::time::Time;
use crate::wire::prompt::{self, ChatMessage, ContentBlock};
use crate::wire::{Kind, Node, splice};

/// The system prompt and messages of a sampling ask, or the one message of its answer.
pub fn conversation<'a>(content: &Node<'a>, phase: Phase) -> Vec<ChatMessage<'a>> {
    if phase == Phase::Request { prompt::of_ask(content) } else { vec![prompt::chat_message(content)] }
}

/// The approval's summary, with its server under its [plain name](crate::id::ServerName::plain).
pub fn headline(approval: &Approval) -> String {
    match approval.summary.strip_prefix(approval.server.as_str()) {
        Some(rest) => format!("{}{rest}", approval.server.plain()),
        None => approval.summary.clone(),
    }
}

/// What it means for a reviewer that the approval's caller has left, or `None` if it has not.
pub fn parked_note(approval: &Approval, now: Time) -> Option<&'static str> {
    if !approval.is_parked(now) {
        return None;
    }
    let is_persons_answer = approval.needs_answer()
        || (approval.kind.is_answered_by_person() && approval.phase == Phase::Response);
    let can_resume = now < approval.expires_at;
    match approval.state_at(now) {
        ApprovalState::Open if is_persons_answer => {
            Some("Its caller has left, so an answer that is approved now is sent to nobody.")
        }
        ApprovalState::Open => Some(
            "Its caller has left, so approving sends nothing now. It goes ahead only if the same call is made again before it expires.",
        ),
        ApprovalState::Approved if can_resume && !is_persons_answer => Some(
            "Its caller had left, so nothing was sent. It goes ahead only if the same call is made again before it expires.",
        ),
        _ => Some("Its caller had left, so nothing was sent."),
    }
}

impl ApprovalView {
    /// The start of what is under review, on one line that is safe to show and has about `most` characters. A bar
    /// comes before what a peer wrote.
    pub fn in_short(&self, most: usize) -> String {
        let Approval { kind, phase, .. } = self.approval;
        let content = if phase == Phase::Request { &self.request } else { &self.response };
        let Some(content) = parsed(content.as_deref()) else { return String::new() };
        match kind {
            Kind::Tool => tool_call::one_line(&content, most),
            Kind::Sampling | Kind::Elicitation => {
                format!("│ {}", Visible::line(&excerpt::start(&content, kind, phase, most), most))
            }
        }
    }

    /// What a reviewer should know besides the content, as labels and one-line values that are safe to show.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let approval = &self.approval;
        let mut facts =
            vec![("Server", line(approval.server.as_str())), ("For", line(approval.principal.as_str()))];
        facts.extend(match approval.kind {
            Kind::Sampling | Kind::Elicitation => self.facts_of_ask(),
            Kind::Tool => self.facts_of_call(),
        });
        facts.extend(approval.changes.iter().map(|change| ("Changed", line(change))));
        facts
    }

    fn facts_of_ask(&self) -> Vec<(&'static str, String)> {
        let approval = &self.approval;
        let cause = approval.cause.as_ref().map(|cause| line(&cause.to_string()));
        let mut facts = vec![("During", cause.unwrap_or_else(|| "an unknown call".to_owned()))];
        let purpose =
            self.request.as_ref().and_then(|request| splice::text(request, &["metadata", "purpose"]));
        facts.extend(purpose.map(|purpose| ("Stated purpose", line(&purpose))));
        if let Class::Url(origin) = &approval.class {
            facts.push(("Leads to", line(origin)));
        }
        if approval.kind.is_metered() {
            let dollars = approval.ceiling.usd.map(|usd| format!(", {usd}")).unwrap_or_default();
            facts.push(("Model", approval.model.clone().unwrap_or_else(|| "the host's choice".to_owned())));
            facts.push(("At most", format!("{} tokens{dollars}", approval.ceiling.tokens)));
            facts.push(("Round", approval.round.to_string()));
        }
        facts
    }

    fn facts_of_call(&self) -> Vec<(&'static str, String)> {
        let mut facts = Vec::new();
        if let Some(call) = self.call() {
            facts.push(("With", tool_call::names(&tool_call::arguments(&call))));
        }
        if self.approval.class.tool_definition().is_none() {
            let unknown =
                "unknown, since assent has not seen the server list this tool. No grant can cover it";
            facts.push(("Definition", unknown.to_owned()));
        }
        facts
    }

    /// The tool call, if it is one and its content is there.
    fn call(&self) -> Option<Node<'_>> {
        if self.approval.kind == Kind::Tool { parsed(self.request.as_deref()) } else { None }
    }

    /// The content as plain text that is safe to show. What is under review comes first.
    pub fn transcript(&self) -> String {
        if let Some(call) = self.call() {
            return tool_call::transcript(&call, self.tool.as_deref());
        }
        let mut out = String::new();
        for (content, phase) in [(&self.response, Phase::Response), (&self.request, Phase::Request)] {
            let Some(content) = parsed(content.as_deref()) else { continue };
            if self.approval.phase == Phase::Response {
                out.push_str(if phase == Phase::Response { "ANSWER\n" } else { "\nTO THIS ASK\n" });
            }
            let shown: &[&str] = match (self.approval.kind, phase) {
                (Kind::Sampling, Phase::Request) => &["messages", "systemPrompt", "maxTokens"],
                (Kind::Sampling, Phase::Response) => &["role", "content", "model"],
                (Kind::Elicitation | Kind::Tool, _) => &[],
            };
            let messages = match self.approval.kind {
                Kind::Sampling => conversation(&content, phase),
                Kind::Elicitation | Kind::Tool => Vec::new(),
            };
            for message in messages {
                write_blocks(&mut out, &Visible::name(&message.role).to_string(), &message.blocks);
            }
            for (key, value) in content
                .members()
                .iter()
                .filter(|(key, value)| !shown.iter().any(|name| key.is(name)) && value.raw() != b"null")
            {
                let text = value.text().unwrap_or_else(|| String::from_utf8_lossy(value.raw()));
                quote(&mut out, "", &format!("({})", Visible::name(&key.text())), &text);
            }
        }
        if let Some(answer) = &self.answer {
            quote(&mut out, "", "(the answer that is voted on)", &String::from_utf8_lossy(answer));
        }
        out
    }

    /// The transcript where there is room for only about `most` characters, in parts that are each cut by themselves.
    pub fn abridged(&self, most: usize) -> Vec<String> {
        match self.call() {
            Some(call) => tool_call::abridged(&call, self.tool.as_deref(), most),
            None => vec![abridge(self.transcript(), most)],
        }
    }
}

fn parsed(content: Option<&[u8]>) -> Option<Node<'_>> {
    Node::parse(content?).ok()
}

fn line(text: &str) -> String {
    Visible::line(text, 300).to_string()
}

fn write_blocks(out: &mut String, role: &str, blocks: &[ContentBlock<'_>]) {
    for block in blocks {
        match block {
            ContentBlock::Text(text) | ContentBlock::Other(text) => quote(out, "", role, text),
            ContentBlock::Media { mime_type, data, .. } => {
                quote(out, "", role, &format!("[{mime_type}, {} bytes]", data.len() / 4 * 3));
            }
            ContentBlock::ToolUse { name, input, .. } => {
                quote(out, "", &format!("{role} calls {}", Visible::name(name)), input);
            }
            ContentBlock::ToolResult { is_error, blocks, .. } => {
                write_blocks(out, if *is_error { "tool error" } else { "tool result" }, blocks);
            }
        }
    }
}
