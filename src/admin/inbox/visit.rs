//! A request for a page, by someone who may see it. Every page's handler takes one of these two extractors.

use axum::extract::FromRequestParts;
use axum::response::IntoResponse;
use http::Method;
use http::request::Parts;

use super::address::PageAddress;
use super::sign_in_form::SignInForm;
use crate::admin::auth::{Actor, Entrance, Guarded, Identity, ScopedPort, Visitor};
use crate::admin::fields::Fields;
use crate::admin::respond::{HttpError, Response, redirect};
use crate::time::Time;

/// How many rows a list shows at once.
pub const PAGE_SIZE: usize = 50;

pub type PageResult = Result<Response, HttpError>;

/// By someone of any role. Anyone else is shown the sign-in form.
pub struct Visit {
    pub who: Identity,
    pub port: ScopedPort,
    pub address: PageAddress,
    pub query: Fields,
    pub now: Time,
    /// How many approvals are open.
    pub waiting: u32,
}

/// By someone who may decide. An auditor is refused before the body is read.
pub struct ApproverVisit(pub Visit, pub Actor);

impl Visit {
    pub fn may_decide(&self) -> bool {
        self.who.may_decide()
    }

    pub fn is_by_link(&self) -> bool {
        matches!(self.address.entrance, Entrance::Link { .. })
    }

    pub fn is_signed_in(&self) -> bool {
        matches!(self.address.entrance, Entrance::SignedIn { .. })
    }

    /// Where a paged list goes on from.
    pub fn after(&self) -> Option<String> {
        self.query.get("after").map(str::to_owned)
    }

    /// Sends the browser on to another page behind the same entrance.
    pub fn redirect_to(&self, page: &str) -> Response {
        redirect(&format!("{}{page}", self.address.home))
    }
}

impl FromRequestParts<Guarded> for Visit {
    type Rejection = axum::response::Response;

    async fn from_request_parts(head: &mut Parts, guarded: &Guarded) -> Result<Self, Self::Rejection> {
        let Some(address) = head.extensions.get::<PageAddress>().cloned() else {
            return Err(HttpError::not_found().into_response());
        };
        let visitor = Visitor::at(&address.entrance, &head.headers, guarded).await;
        let Some(Visitor { who, port }) = visitor.map_err(HttpError::into_response)? else {
            if head.method == Method::POST {
                guarded.log_form_of_stranger();
            }
            return Err(turn_away(&address, guarded).into_response());
        };
        #[expect(clippy::redundant_closure_for_method_calls, reason = "the method is tied to one lifetime")]
        let waiting = port.ledger.read(|tx| tx.count_open_approvals()).await;
        let waiting = waiting.map_err(|error| HttpError::from(error).into_response())?;
        let now = port.clock.now();
        Ok(Self { who, port, address, query: Fields::in_query(&head.uri), now, waiting })
    }
}

impl FromRequestParts<Guarded> for ApproverVisit {
    type Rejection = axum::response::Response;

    async fn from_request_parts(head: &mut Parts, guarded: &Guarded) -> Result<Self, Self::Rejection> {
        let visit = Visit::from_request_parts(head, guarded).await?;
        let actor = visit.port.actor().map_err(HttpError::into_response)?;
        Ok(Self(visit, actor))
    }
}

fn turn_away(PageAddress { entrance, page, root, .. }: &PageAddress, guarded: &Guarded) -> Response {
    let form = SignInForm { root, issuer: guarded.issuer_link(), ..SignInForm::default() };
    let form = match entrance {
        Entrance::Link { .. } => SignInForm { error: Some("That review link opens nothing."), ..form },
        // This is the sign-in that the browser remembers, so resuming would only lead back here.
        Entrance::SignedIn { .. } => SignInForm { next: page, ..form },
        Entrance::Bearer => SignInForm { next: page, may_resume: true, ..form },
    };
    form.show()
}
