//! The API: decisions, the open approvals, and the receipts.

mod receipts;

use std::sync::Arc;

use axum::Router;
use axum::routing::any;
use http::{StatusCode, Uri};

use super::auth::{ApiReader, Guarded, PostedDecision};
use super::fields::Fields;
use super::memory::room_to_show;
use super::port::AdminPort;
use super::respond::{HttpError, Response, in_room, json, with_next_page};
use super::site;
use crate::approval::{ApprovalView, Decider, Intent, count_json};
use crate::id::ApprovalId;
use crate::ledger::{self, Approval, Tx};
use crate::time::Time;

/// A page ends at whichever of these comes first. It has at least one approval, however large.
const PAGE_APPROVALS: usize = 1000;
const PAGE_BYTES: usize = 8 << 20;

pub fn routes(port: &Arc<AdminPort>) -> Router {
    Router::new()
        .route("/v1/decisions", any(wrong_method).post(take_decision))
        .route("/v1/approvals", any(wrong_method).get(list_approvals).head(wrong_method))
        .route("/v1/receipts", any(wrong_method).get(receipts::list).head(wrong_method))
        .route("/v1/", any(not_found))
        .route("/v1/{*unknown}", any(not_found))
        .with_state(Guarded::new(port))
}

async fn wrong_method() -> HttpError {
    HttpError::new(StatusCode::METHOD_NOT_ALLOWED, "wrong method for this path")
}

async fn not_found(_: ApiReader) -> HttpError {
    HttpError::not_found()
}

async fn take_decision(posted: PostedDecision) -> Result<Response, HttpError> {
    let PostedDecision { actor, id, decision, port, .. } = posted;
    let reviewer = actor.into_reviewer();
    let intent = Intent::of(&decision, &reviewer);
    let deciding = async {
        let gate = port.gate_for_approval(&id).await?;
        Ok::<_, HttpError>(gate.decide(id.clone(), decision, reviewer).await?)
    };
    let approval = deciding.await.inspect_err(|error| port.log_failed_decision(Some(&id), error))?;
    let parked = approval.is_parked(port.clock.now());
    let mut decided = serde_json::json!({ "id": approval.id, "state": approval.state, "parked": parked });
    if let (Some(members), Some(count)) = (decided.as_object_mut(), count_json(&approval)) {
        members.extend(count);
    }
    let notes = intent.notes(&approval, port.clock.now());
    if !notes.is_empty()
        && let Some(members) = decided.as_object_mut()
    {
        members.insert("notes".to_owned(), notes.into());
    }
    Ok(json(StatusCode::OK, &decided))
}

/// A page of the open approvals, oldest first, with a `Link` to any next page.
async fn list_approvals(ApiReader { who, port }: ApiReader, uri: Uri) -> Result<Response, HttpError> {
    let links = port.links().await?;
    let now = port.clock.now();
    let after = Fields::in_query(&uri).get("after").map(ApprovalId::from);
    let Some(page) = port.ledger.read(move |tx| Page::read(tx, now, after.as_ref())).await? else {
        return Err(HttpError::bad_request("`after` names no approval"));
    };
    let next = match page.approvals.last() {
        Some(last) if page.has_more => Some(format!("/v1/approvals?after={}", last.id)),
        _ => None,
    };

    let room = room_to_show(page.size).await;
    let load =
        move |tx: &Tx<'_>| page.approvals.into_iter().map(|open| ApprovalView::load(tx, open)).collect();
    let views: Vec<ApprovalView> = port.ledger.read(load).await?;
    let listing = port.offload.run(move || {
        let mut listed = Vec::new();
        for view in &views {
            let mut data = view.data(&links, now);
            if !who.may_decide_for(&view.approval.server) {
                // Whoever has a review link can decide, so an auditor is given none.
                data.review_url = None;
            }
            listed.push(data);
        }
        in_room(room, json(StatusCode::OK, &listed))
    });
    let listing = listing.await;
    Ok(match next {
        Some(next) => with_next_page(listing, site::public_prefix(&port.config.load()), &next),
        None => listing,
    })
}

/// One page of the open approvals.
struct Page {
    approvals: Vec<Approval>,
    /// The bytes of their content.
    size: usize,
    has_more: bool,
}

impl Page {
    /// `None` if there is no approval `after`.
    fn read(tx: &Tx<'_>, now: Time, after: Option<&ApprovalId>) -> ledger::Result<Option<Self>> {
        let last = match after {
            Some(id) => tx.approval(id)?,
            None => None,
        };
        if after.is_some() && last.is_none() {
            return Ok(None);
        }
        let mut page = Self { approvals: Vec::new(), size: 0, has_more: false };
        for approval in tx.open_approvals_page(now, last.as_ref(), PAGE_APPROVALS + 1)? {
            let size = page.size + tx.approval_size(&approval)?;
            let is_full = page.approvals.len() == PAGE_APPROVALS || size > PAGE_BYTES;
            if is_full && !page.approvals.is_empty() {
                page.has_more = true;
                break;
            }
            page.size = size;
            page.approvals.push(approval);
        }
        Ok(Some(page))
    }
}
