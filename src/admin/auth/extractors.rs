//! The extractors through which a handler learns who sent its request.
//!
//! The routes that take credentials have [`Guarded`] as their state, and only this file can open that. So their
//! handlers reach the ledger and the gate through an extractor, or not at all.

use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Request};
use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, StatusCode};

use super::callback::Signers;
use super::identity::{Actor, Identity};
use super::keyring::bearer_token;
use super::scoped::ScopedPort;
use crate::admin::memory::{ENVELOPE, read_from_reviewer, read_from_stranger};
use crate::admin::port::{AdminPort, IssuerLink};
use crate::admin::respond::HttpError;
use crate::approval::{DecideError, Decision, WEBHOOK_ACTOR};
use crate::id::ApprovalId;

const SEND_A_TOKEN: &str = "send the admin token or an approver's as `Authorization: Bearer`";
/// The actor of a decision that was made through a review link.
const LINK_ACTOR: &str = "link";

/// The port, out of a handler's reach until its caller is known.
#[derive(Clone)]
pub struct Guarded(Arc<AdminPort>);

impl Guarded {
    pub fn new(port: &Arc<AdminPort>) -> Self {
        Self(Arc::clone(port))
    }

    /// For the sign-in form, which is shown to those who are not known.
    pub fn issuer_link(&self) -> Option<IssuerLink> {
        self.0.issuer_link()
    }

    pub fn log_form_of_stranger(&self) {
        self.0.failures.decision(None, None, &unauthorized("its sign-in has ended, or it has none"));
    }
}

/// A caller of the API with a token, of any role.
pub struct ApiReader {
    pub who: Identity,
    pub port: ScopedPort,
}

impl FromRequestParts<Guarded> for ApiReader {
    type Rejection = HttpError;

    async fn from_request_parts(head: &mut Parts, Guarded(port): &Guarded) -> Result<Self, HttpError> {
        let who = bearer_of_reader(port, &head.headers)?.ok_or_else(|| unauthorized(SEND_A_TOKEN))?;
        Ok(Self { port: ScopedPort::new(port, &who), who })
    }
}

/// What an approver or a webhook's receiver has posted to the API.
///
/// The decision is a part of it because a callback's credential is a signature of its body, and holds only for the
/// approvals of that webhook. With a token, nothing is read until the token and its role have passed.
pub struct PostedDecision {
    pub actor: Actor,
    pub id: ApprovalId,
    pub decision: Decision,
    pub port: ScopedPort,
    /// It is counted against the port's memory and the decision is not, so it is kept for as long as that is.
    _body: Bytes,
}

impl FromRequest<Guarded> for PostedDecision {
    type Rejection = HttpError;

    async fn from_request(request: Request, Guarded(port): &Guarded) -> Result<Self, HttpError> {
        let mut sender = None;
        let posted = Self::read(request, port, &mut sender).await;
        posted.inspect_err(|error| port.failures.decision(sender.as_deref(), None, error))
    }
}

impl PostedDecision {
    /// Puts the sender's name in `sender` as soon as that is known, for the log.
    async fn read(
        request: Request,
        port: &Arc<AdminPort>,
        sender: &mut Option<String>,
    ) -> Result<Self, HttpError> {
        let (head, body) = request.into_parts();
        let config = port.config.load_full();
        let limit = config.settings.limits.ask.0.saturating_add(ENVELOPE);
        let is_callback =
            head.headers.contains_key("webhook-signature") && config.settings.webhooks().next().is_some();
        if !is_callback {
            let who = port.keyring.bearer(&head.headers)?.ok_or_else(|| unauthorized(SEND_A_TOKEN))?;
            *sender = Some(who.name().to_owned());
            let actor = who.actor()?;
            return Self::parse(port, &who, actor, read_from_reviewer(body, limit).await?);
        }

        let body = read_from_stranger(&port.strangers, body, limit).await?;
        let (who, signers) = sender_of_callback(port, &head.headers, &body).await?;
        *sender = Some(who.name().to_owned());
        let posted = Self::parse(port, &who, who.actor()?, body)?;
        if let Some(signers) = signers
            && !signers.may_decide(port, &posted.id).await?
        {
            return Err(DecideError::Unknown.into());
        }
        Ok(posted)
    }

    fn parse(port: &Arc<AdminPort>, who: &Identity, actor: Actor, body: Bytes) -> Result<Self, HttpError> {
        let decision = Decision::parse(&body).map_err(HttpError::bad_request)?;
        let Some(id) = decision.id.clone() else {
            return Err(HttpError::bad_request("the decision needs the approval's `id`"));
        };
        Ok(Self { actor, id, decision, port: ScopedPort::new(port, who), _body: body })
    }
}

fn unauthorized(why: impl std::fmt::Display) -> HttpError {
    HttpError::new(StatusCode::UNAUTHORIZED, why)
}

/// Whose token is in `Authorization`. One that is nobody's is logged.
fn bearer_of_reader(port: &AdminPort, headers: &HeaderMap) -> Result<Option<Identity>, HttpError> {
    let who = port.keyring.bearer(headers).inspect_err(|error| port.failures.sign_in(&error.message))?;
    if who.is_none() && bearer_token(headers).is_some() {
        port.failures.sign_in("the token in `Authorization` is not the admin token or an approver's");
    }
    Ok(who)
}

/// A token names a person and the signature only the receiver, so a token that is known comes first. The signers are
/// returned if they are all that is known of the sender.
async fn sender_of_callback(
    port: &AdminPort,
    headers: &HeaderMap,
    body: &Bytes,
) -> Result<(Identity, Option<Signers>), HttpError> {
    let signers = match Signers::of(port, headers, body).await {
        Ok(signers) => signers,
        Err(why) => {
            let who = port.keyring.bearer(headers)?;
            return Ok((
                who.ok_or_else(|| unauthorized(format!("the callback is not authentic: {why}")))?,
                None,
            ));
        }
    };
    // A receiver behind a gateway may pass on someone else's `Authorization`. It has proved who it is, so a token
    // that is unknown here does not count as a guess.
    let holder = bearer_token(headers).and_then(|given| port.keyring.find(|known| known.matches(given)));
    Ok(match holder {
        Some(holder) => (holder.identity, None),
        None => (Identity::unlimited(WEBHOOK_ACTOR), Some(signers)),
    })
}

/// The way into the inbox that a path takes, each with a credential of its own.
#[derive(Clone)]
pub enum Entrance {
    /// Under a sign-in's secret path, with its cookie.
    SignedIn { path: String },
    /// By a review link, which opens one approval and nothing else.
    Link { approval: ApprovalId, token: String },
    /// With a token in `Authorization`.
    Bearer,
}

/// Someone who may see the inbox's pages at their entrance.
pub struct Visitor {
    pub who: Identity,
    pub port: ScopedPort,
}

impl Visitor {
    /// `None` if the request lacks the credential that this entrance takes.
    pub async fn at(
        entrance: &Entrance,
        headers: &HeaderMap,
        Guarded(port): &Guarded,
    ) -> Result<Option<Self>, HttpError> {
        let who = match entrance {
            Entrance::SignedIn { path } => port.sign_ins.identify(headers, path).await?,
            Entrance::Link { approval, token } => {
                if !port.links().await?.opens(approval, token) {
                    port.failures.sign_in("the review link opens nothing");
                    return Ok(None);
                }
                Some(Identity::unlimited(LINK_ACTOR))
            }
            Entrance::Bearer => bearer_of_reader(port, headers)?,
        };
        Ok(who.map(|who| Self { port: ScopedPort::new(port, &who), who }))
    }
}
