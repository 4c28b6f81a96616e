//! Events as messages for a Slack incoming webhook. Whatever a peer wrote goes out as `plain_text`.

use serde_json::{Value, json};

use super::{ApprovalView, Links, parked_note, quorum_note};
use crate::ledger::{Notice, ToolChanges};
use crate::text::{Visible, count};

// Slack's limits.
const HEADER: usize = 150;
const SECTION: usize = 3000;
const FIELD: usize = 2000;
const FIELDS: usize = 10;

pub fn message(notice: Notice, view: &ApprovalView, links: &Links) -> Value {
    let approval = &view.approval;
    let headline;
    let mut blocks;
    if notice == Notice::Requested {
        headline = format!("Approval needed: {}", approval.summary);
        blocks = request(view, links);
    } else {
        let who = approval
            .ruling
            .as_ref()
            .map(|ruling| format!(" by {}", ruling.by.as_ref().unwrap_or(&ruling.actor)));
        headline = format!("{} ({}{})", approval.summary, approval.state, who.unwrap_or_default());
        blocks = vec![section(&headline)];
    }
    let time = approval.closed_at.unwrap_or(approval.created_at);
    blocks.extend(quorum_note(approval).as_deref().map(section));
    blocks.extend(parked_note(approval, time).map(section));
    with_footer(&headline, blocks, approval.id.as_str())
}

pub fn tools_message(changes: &ToolChanges, links: &Links) -> Value {
    let headline = format!("{} has {}", changes.server, count(changes.total, "new or changed tool"));
    let mut lines = Vec::new();
    for tool in &changes.tools {
        let state = if tool.pinned.is_some() { "Changed" } else { "New" };
        lines.push(format!("{state}: {}", Visible::name(&tool.name)));
    }
    let blocks = vec![
        json!({ "type": "header", "text": plain(&headline, HEADER) }),
        section(&lines.join("\n")),
        section("Until someone accepts a tool, it is not listed and its calls are refused."),
        review_button(&links.tools_url()),
    ];
    with_footer(&headline, blocks, changes.id.as_str())
}

fn with_footer(headline: &str, mut blocks: Vec<Value>, id: &str) -> Value {
    blocks.push(json!({ "type": "context", "elements": [plain(id, FIELD)] }));
    json!({ "text": fit(headline, SECTION), "mrkdwn": false, "unfurl_links": false, "unfurl_media": false, "blocks": blocks })
}

fn review_button(url: &str) -> Value {
    let button = json!({
        "type": "button", "action_id": "review", "style": "primary", "text": plain("Review", HEADER), "url": url,
    });
    json!({ "type": "actions", "elements": [button] })
}

fn request(view: &ApprovalView, links: &Links) -> Vec<Value> {
    let approval = &view.approval;
    let facts =
        view.facts().into_iter().take(FIELDS - 1).chain([("Expires", approval.expires_at.to_string())]);
    let fields: Vec<_> = facts.map(|(label, value)| plain(&format!("{label}: {value}"), FIELD)).collect();
    let warnings: Vec<_> = approval.warnings.iter().map(|warning| format!("Warning: {warning}")).collect();
    let head = [
        json!({ "type": "header", "text": plain(&approval.summary, HEADER) }),
        json!({ "type": "section", "fields": fields }),
    ];
    let texts =
        [warnings.join("\n")].into_iter().chain(view.abridged(SECTION)).filter(|text| !text.is_empty());
    head.into_iter()
        .chain(texts.map(|text| section(&text)))
        .chain([review_button(&links.review_url(&approval.id))])
        .collect()
}

fn section(text: &str) -> Value {
    json!({ "type": "section", "text": plain(text, SECTION) })
}

fn plain(text: &str, most: usize) -> Value {
    json!({ "type": "plain_text", "text": fit(text, most), "emoji": false })
}

/// Escapes the three characters that Slack reads as markup, as in `<!channel>`, and cuts to `most`.
fn fit(text: &str, most: usize) -> String {
    let (mut out, mut length) = (String::new(), 0);
    for c in text.chars() {
        let mut buffer = [0; 4];
        let piece = match c {
            '&' => "&amp;",
            '<' => "&lt;",
            '>' => "&gt;",
            _ => c.encode_utf8(&mut buffer),
        };
        length += piece.encode_utf16().count();
        if length >= most {
            return out + "…";
        }
        out.push_str(piece);
    }
    out
}
