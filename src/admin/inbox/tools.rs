//! The tools that servers have listed: how each differs from its pin, and the form that accepts that.

use http::StatusCode;
use maud::{Markup, html};

use super::layout::{Section, empty, heading, keep_one_page};
use super::show::{self, Text};
use super::visit::{ApproverVisit, PAGE_SIZE, PageResult, Visit};
use crate::admin::fields::{Fields, SmallForm};
use crate::admin::respond::HttpError;
use crate::approval::{DifferenceLine, Sign, ToolView};
use crate::gate::{AcceptError, Acceptance};
use crate::id::ServerName;
use crate::ledger::{ToolRow, ToolState};
use crate::time::Time;

pub async fn list_page(visit: Visit) -> PageResult {
    let skip: usize = visit.after().and_then(|count| count.parse().ok()).unwrap_or(0);
    let mut tools = visit.port.ledger.read(move |tx| tx.tools(skip, PAGE_SIZE + 1)).await?;
    let next = keep_one_page(&mut tools, |_| skip.saturating_add(PAGE_SIZE).to_string());
    let main = html! {
        (heading("Tools", "Where tools are pinned, a new or changed one is withheld until someone accepts it."))
        @if tools.is_empty() {
            (empty("No tools", "Where `policy.tools` is set, each tool appears here once its server has listed it."))
        } @else {
            ul.card.rows { @for tool in &tools { li { (row(tool, visit.now)) } } }
        }
        (visit.pager(next))
    };
    Ok(visit.page(Section::Tools, "Tools", &main))
}

pub async fn tool_page(visit: Visit) -> PageResult {
    let (server, name) = named_tool(&visit.query)?;
    let view = visit.port.ledger.read(move |tx| ToolView::find(tx, &server, &name)).await?;
    let view = view.ok_or_else(HttpError::not_found)?;
    let tool = view.tool.clone();
    let definition = visit.port.offload.run(move || difference(&view.difference())).await;
    let main = html! {
        header.subject { h1 { (title(&tool)) } (state(tool.state)) }
        p.soft { (explanation(tool.state)) " This definition was first seen " (show::ago(tool.seen, visit.now)) "." }
        (definition)
        p.soft.small { "Digest: " code { (tool.digest) } }
        @if tool.state.waits() && visit.who.may_decide_for(&tool.server) {
            form method="post" action="accept" {
                input type="hidden" name="server" value=(tool.server);
                input type="hidden" name="name" value=(tool.name);
                input type="hidden" name="digest" value=(tool.digest);
                button.primary { "Accept this definition" }
            }
        }
    };
    Ok(visit.page(Section::Tools, "Tool", &main))
}

/// The form names the digest that its page showed, so a definition that has changed since is not accepted.
pub async fn accept(ApproverVisit(visit, actor): ApproverVisit, SmallForm(form): SmallForm) -> PageResult {
    let (server, name) = named_tool(&form)?;
    let digest = form.get("digest").unwrap_or_default().parse().map_err(HttpError::bad_request)?;
    let acceptance = Acceptance { server, tool: Some(name), digest: Some(digest), actor: actor.into_name() };
    match visit.port.gate_for(&acceptance.server)?.accept_tools(acceptance).await {
        Ok(_) => Ok(visit.redirect_to("tools")),
        Err(error @ AcceptError::UnknownTool { .. }) => Err(HttpError::new(StatusCode::NOT_FOUND, error)),
        Err(error @ AcceptError::WrongDigest(_)) => Err(HttpError::new(StatusCode::CONFLICT, error)),
        Err(AcceptError::Ledger(error)) => Err(error.into()),
    }
}

fn named_tool(fields: &Fields) -> Result<(ServerName, String), HttpError> {
    match (fields.get("server"), fields.get("name")) {
        (Some(server), Some(name)) => Ok((server.into(), name.to_owned())),
        _ => Err(HttpError::bad_request("give the tool's `server` and `name`")),
    }
}

fn row(tool: &ToolRow, now: Time) -> Markup {
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    query.append_pair("server", tool.server.as_str()).append_pair("name", &tool.name);
    html! {
        a.row href={ "tools/definition?" (query.finish()) } data-row {
            span.what { strong { (title(tool)) } }
            span.end { (state(tool.state)) (show::ago(tool.seen, now)) }
        }
    }
}

fn title(tool: &ToolRow) -> Markup {
    html! { (show::server(&tool.server)) ": " bdi { (Text(&tool.name)) } }
}

fn state(state: ToolState) -> Markup {
    html! { span.pill.warn[state.waits()].good[state == ToolState::Pinned] { (state) } }
}

const fn explanation(state: ToolState) -> &'static str {
    match state {
        ToolState::Unpinned => "The server's tools are not pinned.",
        ToolState::Pinned => "The tool is as it was pinned.",
        ToolState::Changed => {
            "Lines with - are only in the pin, and lines with + only in what the server lists now."
        }
        ToolState::New => "The tool appeared after the server's tools were pinned.",
    }
}

fn difference(lines: &[DifferenceLine]) -> Markup {
    html! {
        ol.card.difference {
            @for line in lines {
                li.good[line.sign == Sign::Added].bad[line.sign == Sign::Removed] {
                    code { (line.sign.symbol()) }
                    code.text {
                        @for (differs, text) in &line.pieces {
                            @if *differs { strong { (Text(text)) } } @else { (Text(text)) }
                        }
                    }
                }
            }
        }
    }
}
