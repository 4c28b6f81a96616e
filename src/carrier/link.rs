//! One host joined to one server: what was negotiated between them, and what is open.
//!
//! Each file below is one table of the link. None of them does more than remember: the carriers act on them.

mod call;
mod calls;
mod dialogs;
mod host_requests;
mod hosts;
mod negotiation;
mod observed;
mod open_asks;
mod progress;
mod recent;
mod side;
mod span;
mod tasks;

use std::num::NonZeroU32;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tokio::sync::SetOnce;
use tokio_util::task::TaskTracker;

pub use self::call::{Call, is_own_call_id, own_call_id};
use self::calls::Calls;
pub use self::dialogs::DialogState;
use self::dialogs::Dialogs;
pub use self::host_requests::Addressee;
use self::host_requests::HostRequests;
use self::hosts::HostWatch;
pub use self::hosts::Hosts;
use self::negotiation::Negotiation;
use self::observed::Observed;
pub use self::observed::{AnswerPlace, ObservedAnswer};
pub use self::open_asks::OpenAsk;
use self::open_asks::OpenAsks;
pub use self::recent::Recent;
pub use self::side::Side;
pub use self::span::{CallSpan, trace_context_in};
use self::tasks::Tasks;
pub use self::tasks::{KnownTask, QueuedStatus, TaskEnding};
use crate::config::{Live, Server, Terms, Upstream};
use crate::gate::{self, Gate};
use crate::id::{Digest, Principal, ServerName};
use crate::ledger::Ledger;
use crate::offload::Offload;
use crate::policy::{Asker, Capabilities};
use crate::time::Clock;
use crate::wire::{Era, IdKey, Refusal};

/// So that a server cannot fill the disk with the warnings that it causes.
const LOGGED_FAULTS: Quota = Quota::per_minute(NonZeroU32::new(600).unwrap());

/// What all the links of one process share.
#[derive(Clone)]
pub struct LinkServices {
    pub gate: Arc<Gate>,
    pub ledger: Ledger,
    pub clock: Clock,
    pub offload: Offload,
    pub config: Live,
    /// Without it, the ledger is not told which hosts connect.
    pub hosts: Option<Arc<Hosts>>,
}

pub struct Link {
    pub(super) gate: Arc<Gate>,
    pub(super) ledger: Ledger,
    pub(super) clock: Clock,
    pub(super) offload: Offload,
    pub(super) config: Live,
    /// As it was when the link was made, in case a reload removes it.
    server: Arc<Server>,
    address: OnceLock<String>,
    principal: Principal,
    pub(super) side: Side,
    logged_faults: DefaultDirectRateLimiter,
    pub(super) host_watch: Option<Arc<HostWatch>>,
    host_left: SetOnce<()>,

    pub(super) negotiation: Negotiation,
    pub(super) calls: Calls,
    /// The modern calls that the host has cancelled, by the digest of their ids.
    pub(super) cancelled_calls: Recent<Digest, ()>,
    /// How many `input_required` results a call has had, by the server's state in the last one that passed.
    pub(super) rounds: Recent<Digest, u32>,
    /// Whether a tool call with this digest was told `pending`, and has not been made again since.
    pub(super) pending_calls: Recent<Digest, bool>,
    pub(super) asks: OpenAsks,
    pub(super) host_requests: HostRequests,
    pub(super) dialogs: Dialogs,
    pub(super) tasks: Tasks,
    pub(super) observed: Observed,
}

impl Link {
    pub fn new(services: LinkServices, server: Arc<Server>, principal: Principal, side: Side) -> Arc<Self> {
        let LinkServices { gate, ledger, clock, offload, config, hosts } = services;
        let host_watch = hosts.map(|hosts| hosts.watch(&server.name));
        Arc::new(Self {
            gate,
            ledger,
            clock,
            offload,
            config,
            server,
            address: OnceLock::new(),
            principal,
            side,
            logged_faults: RateLimiter::direct(LOGGED_FAULTS),
            host_watch,
            host_left: SetOnce::new(),
            negotiation: Negotiation::default(),
            calls: Calls::default(),
            cancelled_calls: Recent::default(),
            rounds: Recent::default(),
            pending_calls: Recent::default(),
            asks: OpenAsks::default(),
            host_requests: HostRequests::default(),
            dialogs: Dialogs::default(),
            tasks: Tasks::default(),
            observed: Observed::default(),
        })
    }

    pub fn server(&self) -> &ServerName {
        &self.server.name
    }

    pub(super) const fn principal(&self) -> &Principal {
        &self.principal
    }

    /// Notes that the host has closed its input or ended its session. No consent is spent on its calls from now on.
    pub fn note_host_left(&self) {
        self.host_left.set(()).ok();
    }

    pub fn has_host_left(&self) -> bool {
        self.host_left.initialized()
    }

    pub(super) async fn host_left(&self) {
        self.host_left.wait().await;
    }

    /// The work that a shutdown waits for.
    pub fn unfinished(&self) -> &TaskTracker {
        self.gate.unfinished()
    }

    /// Whether messages pass as they are. A block holds in observe mode too, and so suspends it.
    pub fn observes(&self) -> bool {
        self.terms().policy.observes() && self.block().is_none()
    }

    /// The refusal for this link's asks and tool calls, while a block covers it.
    pub(super) fn block(&self) -> Option<Refusal> {
        self.gate.known_block(self.server(), &self.principal)
    }

    /// Notes what the host declared in this `initialize`, which the server has not seen in that form.
    /// Where the ledger is to know too, returns the commit, which happens whether or not it is awaited.
    pub fn negotiate(&self, initialize: &Call) -> Option<BoxFuture<'static, ()>> {
        let declared = initialize.declared();
        self.negotiation.set_declared(Some(declared));
        // A session that the ledger does not know counts as having declared nothing, so that needs no row.
        if declared == Capabilities::default() {
            return None;
        }
        let key = self.session_key()?;
        let now = self.clock.now();
        let commit = self.ledger.write(move |tx| tx.remember_negotiation(key, declared, now));
        Some(Box::pin(async { drop(commit.await) }))
    }

    pub fn negotiated(&self) -> Option<Capabilities> {
        self.negotiation.declared()
    }

    /// Takes up what an earlier link of the same session had negotiated.
    pub fn restore(&self, negotiated: Option<Capabilities>) {
        self.negotiation.set_declared(negotiated);
    }

    /// What a legacy host declared. Its session may be older than this process, and then the ledger knows.
    pub(super) async fn recall_negotiation(&self) -> Capabilities {
        if self.negotiated().is_none()
            && let Some(key) = self.session_key()
            && let Ok(Some(recalled)) = self.ledger.read(move |tx| tx.negotiation(key)).await
        {
            self.negotiation.recall_declared(recalled);
        }
        self.negotiated().unwrap_or_default()
    }

    /// Whether it remembers no task, and observes no ask.
    pub fn has_nothing_to_lose(&self) -> bool {
        self.tasks.is_empty() && self.observed.is_empty()
    }

    /// The last definition that any process has seen of the tool that this call names.
    pub async fn tool_definition(&self, call: &Call) -> Result<Option<Bytes>, Refusal> {
        let server = self.server().clone();
        let name = call.request().subject().unwrap_or_default().into_owned();
        let read = self.ledger.read(move |tx| tx.tool_definition(&server, &name)).await;
        read.map_err(|error| gate::unavailable(&self.asker(Some(call)), &error))
    }

    /// The call that the server knows by this id.
    pub fn call(&self, id: &IdKey) -> Option<Arc<Call>> {
        self.calls.get(id)
    }

    pub fn open_calls(&self) -> Vec<Arc<Call>> {
        self.calls.all()
    }

    /// For a call that has been responded to in the server's place, or that can no longer be responded to.
    pub fn finish(&self, call: &Arc<Call>) {
        self.calls.finish(call);
    }

    /// Whether a task's id means something on this link alone. A child numbers its tasks by itself, and a host
    /// on stdio polls through no other process. Otherwise any replica may get the next poll.
    pub(super) fn has_own_tasks(&self) -> bool {
        self.side == Side::Stdio || matches!(self.server.upstream, Upstream::Command(_))
    }

    /// Tells this server from one of the same name that another replica stands before.
    pub(super) fn upstream_address(&self) -> &str {
        self.address.get_or_init(|| self.server.upstream.address())
    }

    pub(super) fn terms(&self) -> Arc<Terms> {
        Arc::clone(&self.config.load().servers.get(self.server()).unwrap_or(&self.server).terms)
    }

    /// Whether `policy.tools` is set. Every call asks this, so it takes no hold on the terms.
    pub(super) fn governs_tools(&self) -> bool {
        self.config.load().servers.get(self.server()).unwrap_or(&self.server).terms.policy.tools.is_some()
    }

    /// Who asks, if an ask comes during this call.
    pub(super) fn asker(&self, call: Option<&Call>) -> Asker {
        let capabilities = match call {
            Some(call) if call.era() == Era::Modern => call.declared(),
            _ => self.negotiated().unwrap_or_default(),
        };
        Asker {
            server: self.server().clone(),
            principal: self.principal.clone(),
            capabilities,
            cause: call.map(Call::cause),
            trace: call.and_then(Call::trace),
        }
    }

    /// Spends one of the log lines that this link's faults may cause, if any is left.
    pub(super) fn may_log_fault(&self) -> bool {
        self.logged_faults.check().is_ok()
    }

    /// What the ledger knows this HTTP session by. A stdio session ends with its process, and so has no key.
    fn session_key(&self) -> Option<Digest> {
        let session = match self.side {
            Side::Stdio => return None,
            Side::Session(digest) => digest,
            Side::Sessionless => Digest::ZERO,
        };
        Some(Digest::of_parts([
            self.server().as_str().as_bytes(),
            self.principal.as_str().as_bytes(),
            session.as_ref(),
        ]))
    }
}
