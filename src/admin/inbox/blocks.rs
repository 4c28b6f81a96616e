//! The emergency stop: the blocks that hold, and the forms that make and lift one.

use maud::{Markup, html};

use super::layout::{Section, empty, heading};
use super::show::{self, Text};
use super::visit::{ApproverVisit, PageResult, Visit};
use crate::admin::auth::Actor;
use crate::admin::fields::{Fields, SmallForm};
use crate::admin::respond::HttpError;
use crate::config::Period;
use crate::gate::{BlockError, Order};
use crate::id::{Principal, ServerName};
use crate::ledger::{Block, Target};

const LENGTHS: [(&str, &str); 4] =
    [("", "Until it is lifted"), ("30m", "30 minutes"), ("2h", "2 hours"), ("1d", "A day")];

pub async fn page(visit: Visit) -> PageResult {
    show(&visit, &Fields::parse(b""), None).await
}

/// After an `error`, the form still has what was `typed`.
async fn show(visit: &Visit, typed: &Fields, error: Option<&HttpError>) -> PageResult {
    let now = visit.now;
    let (blocks, servers) = visit.port.ledger.read(move |tx| Ok((tx.blocks(now)?, tx.servers()?))).await?;
    let main = html! {
        (heading("Blocks", "A block refuses open asks, new asks and every tool call, in every process."))
        @if blocks.is_empty() {
            (empty("Nothing is blocked", "Block a server or a principal to stop it at once."))
        } @else {
            ul.card.rows { @for block in &blocks { li.row { (row(visit, block)) } } }
        }
        @if visit.may_decide() { (form(&servers, typed, error)) }
    };
    let mut response = visit.page(Section::Blocks, "Blocks", &main);
    if let Some(error) = error {
        *response.status_mut() = error.status;
    }
    Ok(response)
}

pub async fn block(ApproverVisit(visit, actor): ApproverVisit, SmallForm(form): SmallForm) -> PageResult {
    match place(&visit, actor, &form).await {
        Ok(()) => Ok(visit.redirect_to("blocks")),
        Err(error) => show(&visit, &form, Some(&error)).await,
    }
}

async fn place(visit: &Visit, actor: Actor, form: &Fields) -> Result<(), HttpError> {
    let order = order(actor, form);
    // An empty form must not stop everything by accident, so that takes a box of its own.
    let is_everything = order.target == Target { server: None, principal: None };
    if is_everything != form.has("all") {
        return Err(HttpError::bad_request(
            "name a server or a principal, or else choose to block everything",
        ));
    }
    let lasts = match form.filled("for") {
        Some(period) => Some(period.parse::<Period>().map_err(HttpError::bad_request)?.0),
        None => None,
    };
    let gate = visit.port.gate_for_block(&order.target).await?;
    match gate.block(order, lasts, &visit.port.config.load_full()).await {
        Ok(_) => Ok(()),
        Err(BlockError::Ledger(error)) => Err(error.into()),
        Err(BlockError::UnknownServer { name, mut known }) => {
            known.retain(|server| visit.who.sees().covers(server));
            Err(HttpError::bad_request(BlockError::UnknownServer { name, known }))
        }
    }
}

/// A block that someone else has just lifted is gone from the page all the same, so that is no failure.
pub async fn unblock(ApproverVisit(visit, actor): ApproverVisit, SmallForm(form): SmallForm) -> PageResult {
    let order = order(actor, &form);
    visit.port.gate_for_block(&order.target).await?.unblock(order).await?;
    Ok(visit.redirect_to("blocks"))
}

fn order(actor: Actor, form: &Fields) -> Order {
    let target = Target {
        server: form.filled("server").map(Into::into),
        principal: form.filled("principal").map(Into::into),
    };
    Order { target, reason: form.filled("reason").map(str::to_owned), actor: actor.into_name() }
}

fn row(visit: &Visit, block: &Block) -> Markup {
    let Target { server, principal } = &block.target;
    let may_lift = match server {
        Some(server) => visit.who.may_decide_for(server),
        None => visit.who.may_decide_for_all(),
    };
    let plain =
        Target { server: server.as_ref().map(|name| name.plain().into()), principal: principal.clone() };
    html! {
        span.what {
            strong.sentence title=(block.target) { (Text(&plain.to_string())) }
            span.soft {
                "by " (Text(&block.actor)) " " (show::ago(block.created_at, visit.now))
                @if let Some(until) = block.until { " · " (show::left(until, visit.now)) }
                @if let Some(reason) = &block.reason { " · " bdi { (Text(reason)) } }
            }
        }
        div.end {
            (show::state("blocked"))
            @if may_lift {
                form method="post" action="blocks/lift" {
                    input type="hidden" name="server" value=[server.as_ref().map(ServerName::as_str)];
                    input type="hidden" name="principal" value=[principal.as_ref().map(Principal::as_str)];
                    button { "Unblock" }
                }
            }
        }
    }
}

fn form(servers: &[ServerName], typed: &Fields, error: Option<&HttpError>) -> Markup {
    html! {
        form.card.fields method="post" action="blocks" {
            h2 { "New block" }
            @if let Some(error) = error { p.notice.bad.sentence role="alert" { (Text(&error.message)) } }
            div.field {
                label for="server" { "Server" }
                input #server name="server" list="servers" autocomplete="off" placeholder="Any"
                    value=[typed.get("server")] autofocus[error.is_some()];
                datalist #servers { @for server in servers { option value=(server) {} } }
            }
            div.field {
                label for="principal" { "Principal" }
                input #principal name="principal" autocomplete="off" placeholder="Anyone" value=[typed.get("principal")];
            }
            div.choices { label { input type="checkbox" name="all" checked[typed.has("all")]; "Or block everything" } }
            div.field {
                label for="for" { "For how long" }
                select #for name="for" {
                    @for (value, words) in LENGTHS {
                        option value=(value) selected[typed.get("for") == Some(value)] { (words) }
                    }
                }
            }
            div.field {
                label for="reason" { "Reason, for the receipt" }
                input #reason name="reason" maxlength="2000" autocomplete="off" value=[typed.get("reason")];
            }
            div { button.danger { "Block" } }
        }
    }
}
