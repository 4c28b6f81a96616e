//! Which page a path names, and the checks that every request for one passes.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::handler::Handler;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, any};
use http::{HeaderValue, Method, StatusCode};

use super::address::{PageAddress, PathId};
use super::visit::{PageResult, Visit};
use super::{approval, blocks, consent, decide, document, history, queue, sign_in, spend, tools};
use crate::admin::auth::{Attempt, Guarded};
use crate::admin::port::AdminPort;
use crate::admin::respond::{HttpError, redirect, with_type};
use crate::admin::site;

pub fn routes(port: &Arc<AdminPort>) -> Router {
    let with_code = sign_in::with_code.with_state(Arc::clone(port));
    let with_token = sign_in::with_token.with_state(Arc::clone(port));
    let to_issuer = sign_in::to_issuer.with_state(Arc::clone(port));
    let from_issuer = sign_in::from_issuer.with_state(Arc::clone(port));
    let sign_out = sign_in::sign_out.with_state(Arc::clone(port));
    Router::new()
        .route("/assets/", only().get(async || HttpError::not_found()))
        .route("/assets/{id}", only().get(asset))
        .route("/sign-in", only().get_service(with_code).post_service(with_token))
        .route("/sign-in/oidc", only().get_service(to_issuer))
        .route(Attempt::CALLBACK, only().get_service(from_issuer))
        .route("/s/{sign_in}/sign-out", only().post_service(sign_out))
        .route("/review/{id}/{token}", only().get(approval::page).post(decide::take_form))
        .nest("/s/{sign_in}/", pages())
        .merge(pages())
        .fallback(not_found)
        .layer(from_fn_with_state(Arc::clone(port), around_every_page))
        .with_state(Guarded::new(port))
}

/// They are served under each sign-in's secret path, and at the root for those who send a token.
fn pages() -> Router<Guarded> {
    Router::new()
        .route("/", only().get(queue::page))
        .route("/news", only().get(queue::news))
        .route("/approvals/{id}", only().get(approval::page).post(decide::take_form))
        .route("/history", only().get(history::decisions_page))
        .route("/receipts", only().get(history::receipts_page))
        .route("/receipts/{id}", only().get(history::story_page))
        .route("/grants", only().get(consent::grants_page))
        .route("/grants/{id}/revoke", only().post(consent::revoke_grant))
        .route("/sessions", only().get(consent::sessions_page))
        .route("/sessions/{id}/revoke", only().post(consent::revoke_session))
        .route("/tools", only().get(tools::list_page))
        .route("/tools/definition", only().get(tools::tool_page))
        .route("/tools/accept", only().post(tools::accept))
        .route("/blocks", only().get(blocks::page).post(blocks::block))
        .route("/blocks/lift", only().post(blocks::unblock))
        .route("/spend", only().get(spend::page))
}

/// Starts a route that does not exist for any method but those that are added to it.
fn only() -> MethodRouter<Guarded> {
    any(not_found)
}

/// It takes a visit, so that a stranger gets the sign-in form at every path alike.
async fn not_found(visit: Visit, method: Method) -> PageResult {
    if method == Method::POST {
        visit.port.actor()?;
    }
    Err(HttpError::not_found())
}

/// Checks the method and the origin, notes the address for [`Visit`], and makes a page of any error.
async fn around_every_page(
    State(port): State<Arc<AdminPort>>,
    mut request: Request,
    next: Next,
) -> axum::response::Response {
    let config = port.config.load_full();
    let prefix = site::public_prefix(&config);
    if request.uri().path() == prefix {
        // Links are relative, so they would lead out of a prefix that has no slash at its end.
        return redirect(&format!("{prefix}/")).into_response();
    }
    let address = PageAddress::of(request.uri().path());
    let root = address.root.clone();
    request.extensions_mut().insert(address);
    let response = match check_method(&request, &port) {
        Ok(()) => next.run(request).await,
        Err(error) => error.into_response(),
    };
    match response.extensions().get::<HttpError>() {
        Some(error) => document::error(&root, error).into_response(),
        None => response,
    }
}

fn check_method(request: &Request, port: &AdminPort) -> Result<(), HttpError> {
    match *request.method() {
        Method::GET | Method::HEAD => Ok(()),
        Method::POST if site::is_same_origin(request.headers(), &port.config.load()) => Ok(()),
        Method::POST => {
            let error = HttpError::new(StatusCode::FORBIDDEN, "another site sent this form");
            if request.uri().path() == "/sign-in" {
                port.failures.sign_in(&error.message);
            } else {
                port.failures.decision(None, None, &error);
            }
            Err(error)
        }
        _ => Err(HttpError::new(StatusCode::METHOD_NOT_ALLOWED, "pages take GET and POST")),
    }
}

/// The sign-in form needs these too, and they are the same in every copy of assent, so anyone may have them.
async fn asset(PathId { id }: PathId) -> PageResult {
    const SCRIPT: &str = "text/javascript; charset=utf-8";
    let (content_type, body) = match id.as_str() {
        "inbox.css" => ("text/css; charset=utf-8", include_str!("../assets/inbox.css")),
        "inbox.js" => (SCRIPT, include_str!("../assets/inbox.js")),
        "drafts.js" => (SCRIPT, include_str!("../assets/drafts.js")),
        "input.js" => (SCRIPT, include_str!("../assets/input.js")),
        "live.js" => (SCRIPT, include_str!("../assets/live.js")),
        "news.js" => (SCRIPT, include_str!("../assets/news.js")),
        "icon.svg" => ("image/svg+xml", include_str!("../assets/icon.svg")),
        _ => return Err(HttpError::not_found()),
    };
    Ok(with_type(StatusCode::OK, HeaderValue::from_static(content_type), body))
}
