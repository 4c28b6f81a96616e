//! The admin port as one person may use it. A handler is given this, and never the port itself.
//!
//! Its ledger only reads, and has nothing of other servers in it. Its gate is handed out for one thing at a time, once
//! that has been found to be the person's to decide. What they may not see reads as if it did not exist.

use std::sync::Arc;

use http::StatusCode;

use super::identity::{Actor, Identity, only_reads};
use crate::admin::port::AdminPort;
use crate::admin::respond::HttpError;
use crate::approval::{DecideError, Links};
use crate::config::Live;
use crate::gate::Gate;
use crate::id::{ApprovalId, GrantId, ServerName, SessionId};
use crate::ledger::{ScopedLedger, Target};
use crate::offload::Offload;
use crate::time::Clock;

pub struct ScopedPort {
    pub ledger: ScopedLedger,
    pub config: Live,
    pub clock: Clock,
    pub offload: Offload,
    who: Identity,
    whole: Arc<AdminPort>,
}

impl ScopedPort {
    pub(super) fn new(port: &Arc<AdminPort>, who: &Identity) -> Self {
        Self {
            ledger: port.ledger.within(who.sees()),
            config: Arc::clone(&port.config),
            clock: port.clock,
            offload: port.offload,
            who: who.clone(),
            whole: Arc::clone(port),
        }
    }

    pub async fn links(&self) -> Result<Links, HttpError> {
        self.whole.links().await
    }

    /// An auditor is refused.
    pub fn actor(&self) -> Result<Actor, HttpError> {
        self.who.actor().inspect_err(|error| self.log_failed_decision(None, error))
    }

    pub fn log_failed_decision(&self, approval: Option<&ApprovalId>, error: &HttpError) {
        self.whole.failures.decision(Some(self.who.name()), approval, error);
    }

    pub fn gate_for(&self, server: &ServerName) -> Result<&Arc<Gate>, HttpError> {
        if !self.who.sees().covers(server) {
            return Err(HttpError::new(StatusCode::NOT_FOUND, "there is no such server"));
        }
        if !self.who.may_decide_for(server) {
            return Err(only_reads());
        }
        Ok(&self.whole.gate)
    }

    pub async fn gate_for_approval(&self, id: &ApprovalId) -> Result<&Arc<Gate>, HttpError> {
        // Most decisions come from someone with no limits, and are spared a read.
        if self.who.may_decide_for_all() {
            return Ok(&self.whole.gate);
        }
        let id = id.clone();
        let approval = self.ledger.read(move |tx| tx.unchecked_approval(&id)).await?;
        self.gate_for(&approval.ok_or(DecideError::Unknown)?.server)
    }

    /// `None` if there is no such grant.
    pub async fn gate_for_grant(&self, id: &GrantId) -> Result<Option<&Arc<Gate>>, HttpError> {
        let id = id.clone();
        let server = self.ledger.read(move |tx| tx.server_of_grant(&id)).await?;
        server.map(|server| self.gate_for(&server)).transpose()
    }

    /// `None` if there is no such session.
    pub async fn gate_for_session(&self, id: &SessionId) -> Result<Option<&Arc<Gate>>, HttpError> {
        let id = id.clone();
        let session = self.ledger.read(move |tx| tx.session(&id)).await?;
        session.map(|session| self.gate_for(&session.server)).transpose()
    }

    /// For placing a block, or lifting one.
    pub async fn gate_for_block(&self, target: &Target) -> Result<&Arc<Gate>, HttpError> {
        if self.who.may_decide_for_all() {
            return Ok(&self.whole.gate);
        }
        let too_wide = || {
            HttpError::new(StatusCode::FORBIDDEN, "this block would also cover servers that are not yours")
        };
        let gate = self.gate_for(target.server.as_ref().ok_or_else(too_wide)?)?;
        // A block's name also matches each server that adds a digest to it.
        #[expect(clippy::redundant_closure_for_method_calls, reason = "the method is tied to one lifetime")]
        let known = self.whole.ledger.read(|tx| tx.servers()).await?;
        if known.iter().any(|server| target.covers_server(server) && !self.who.may_decide_for(server)) {
            return Err(too_wide());
        }
        Ok(gate)
    }
}
