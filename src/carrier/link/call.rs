//! A host's request that has no response yet.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio::sync::SetOnce;

use super::progress::Progress;
use super::span::{CallSpan, trace_context_in};
use crate::carrier::outgoing::ForServer;
use crate::gate::Ticket;
use crate::id::{self, Digest};
use crate::memory;
use crate::offload::{Offload, QUICK};
use crate::policy::{Capabilities, Cause, shown_tool_name};
use crate::telemetry::Trace;
use crate::text::Visible;
use crate::time::Time;
use crate::wire::{Era, Id, IdKey, Message, Node, Refusal, splice};

/// What the ids of assent's own requests to a server start with.
const OWN_ID_PREFIX: &str = "assent-call-";

pub fn own_call_id() -> Id {
    Id::text(&format!("{OWN_ID_PREFIX}{}", id::random()))
}

pub fn is_own_call_id(id: &IdKey) -> bool {
    matches!(id, IdKey::Text(text) if text.starts_with(OWN_ID_PREFIX.as_bytes()))
}

pub struct Call {
    /// As the host wrote it.
    request: Message,
    /// As the server may see it, if that differs.
    rewritten: Option<Box<Message>>,
    /// The same with the arguments that were approved, if it is a reviewed tool call.
    approved: OnceLock<Box<Message>>,
    key: IdKey,
    state: Mutex<State>,
    cancelled: SetOnce<()>,
    digest: OnceLock<Digest>,
    cause: OnceLock<Box<Cause>>,
    trace_in_headers: Option<Trace>,
    pub(in crate::carrier) progress: Progress,
}

struct State {
    stage: Stage,
    is_governed: bool,
    /// The id under which assent sent the call again.
    alias: Option<Id>,
    /// How many `input_required` results the call had before this request, if assent gave the last of them.
    results: Option<u32>,
    span: Option<Box<CallSpan>>,
    /// The hold on the flight of a reviewed tool call, while the server owes its response.
    ticket: Option<Box<Ticket>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// The server has not seen it.
    New,
    Forwarded,
    /// The server has responded, and assent has not.
    Held,
    Finished,
}

impl Call {
    pub(in crate::carrier) fn new(
        request: Message,
        rewritten: Option<Message>,
        trace_in_headers: Option<Trace>,
        span: Option<CallSpan>,
    ) -> Arc<Self> {
        Arc::new(Self {
            key: IdKey::of(request.raw_id().unwrap_or_default()),
            request,
            rewritten: rewritten.map(Box::new),
            approved: OnceLock::new(),
            state: Mutex::new(State {
                stage: Stage::New,
                is_governed: false,
                alias: None,
                results: None,
                span: span.map(Box::new),
                ticket: None,
            }),
            trace_in_headers,
            progress: Progress::default(),
            cancelled: SetOnce::new(),
            digest: OnceLock::new(),
            cause: OnceLock::new(),
        })
    }

    /// As the server may see it.
    pub fn request(&self) -> &Message {
        self.approved.get().or(self.rewritten.as_ref()).map_or(&self.request, |request| request)
    }

    pub(in crate::carrier) const fn as_written(&self) -> &Message {
        &self.request
    }

    pub fn era(&self) -> Era {
        self.request.era()
    }

    pub fn is_finished(&self) -> bool {
        self.state.lock().stage == Stage::Finished
    }

    /// Whether it is a tool call that `policy.tools` is enforced on.
    pub fn is_governed(&self) -> bool {
        self.state.lock().is_governed
    }

    /// Whether the server is to get other arguments than the host's.
    pub fn is_edited(&self) -> bool {
        self.approved
            .get()
            .is_some_and(|approved| approved.param("arguments") != self.request.param("arguments"))
    }

    pub async fn cancelled(&self) {
        self.cancelled.wait().await;
    }

    /// The response that tells the host of this refusal.
    pub fn refused(&self, refusal: &Refusal) -> Message {
        let response = refusal.to_response(self.request.id().as_ref(), self.era());
        self.note_response(&response);
        response
    }

    /// The host's id.
    pub fn id(&self) -> Id {
        Id::from_json(self.request.raw_id().unwrap_or_default())
    }

    /// The id under which the server was last sent it.
    pub fn sent_id(&self) -> Id {
        self.alias().unwrap_or_else(|| self.id())
    }

    pub(in crate::carrier) fn key(&self) -> &IdKey {
        &self.key
    }

    pub(super) fn finish(&self) {
        let mut state = self.state.lock();
        state.stage = Stage::Finished;
        let span = state.span.take();
        let ticket = state.ticket.take();
        drop(state);
        // If it still has one, no response was seen, and dropping it records that.
        drop(ticket);
        if let Some(span) = span {
            span.end(&self.request, &self.cause());
        }
    }

    pub(super) fn cancel(&self) {
        self.cancelled.set(()).ok();
    }

    pub(super) fn awaits(&self, id: &IdKey) -> bool {
        self.state.lock().awaits(&self.key, id)
    }
}

/// What the carriers need of it.
impl Call {
    /// Notes that `request` goes to the server for this call. The spec gives each retry an id of its own, so any
    /// but the first request gets one of assent's.
    pub(in crate::carrier) fn forward(&self, request: ForServer) -> ForServer {
        let mut state = self.state.lock();
        let is_first = state.stage == Stage::New;
        // A call that has ended must stay so, since that is what keeps a governed one from being sent.
        if state.stage != Stage::Finished {
            state.stage = Stage::Forwarded;
        }
        if is_first {
            return request;
        }
        request.with_id(state.alias.insert(own_call_id()))
    }

    pub(in crate::carrier) fn mark_governed(&self) {
        self.state.lock().is_governed = true;
    }

    /// Makes `request` what the server is sent for this tool call, in every round. The ticket stays with the call.
    pub(in crate::carrier) fn approve(&self, request: Message, ticket: Ticket) {
        self.approved.set(Box::new(request)).ok();
        self.state.lock().ticket = Some(Box::new(ticket));
    }

    /// Whether it is a tool call that an approval or a grant has released.
    pub fn is_reviewed(&self) -> bool {
        self.approved.get().is_some()
    }

    pub(in crate::carrier) fn take_ticket(&self) -> Option<Box<Ticket>> {
        self.state.lock().ticket.take()
    }

    pub(in crate::carrier) fn alias(&self) -> Option<Id> {
        self.state.lock().alias.clone()
    }

    /// Takes a response with this id as the call's, if the call is waiting for one.
    pub(in crate::carrier) fn accept_response(&self, id: &IdKey) -> bool {
        let mut state = self.state.lock();
        let is_awaited = state.awaits(&self.key, id);
        if is_awaited {
            state.stage = Stage::Held;
        }
        is_awaited
    }

    /// Tells the call's span how the call ends.
    pub(in crate::carrier) fn note_response(&self, response: &Message) {
        if let Some(span) = &mut self.state.lock().span {
            span.note_response(response);
        }
    }

    /// The version that the server chose, if this is an `initialize` with a span and that is its response.
    pub(in crate::carrier) fn note_version(&self, response: &Message) -> Option<String> {
        let mut state = self.state.lock();
        let span = state.span.as_mut()?;
        if !self.request.is("initialize") {
            return None;
        }
        span.set_version(&splice::text(response.result()?, &["protocolVersion"])?);
        span.version.clone()
    }

    /// The span that its asks come under: its own while spans are exported, and else the host's.
    pub(in crate::carrier) fn trace(&self) -> Option<Trace> {
        if let Some(span) = &self.state.lock().span {
            return Some(span.context());
        }
        self.request.params().and_then(trace_context_in).or(self.trace_in_headers)
    }

    /// Notes that this is a retry of the call that `first` is the span of.
    pub(in crate::carrier) fn join_trace(&self, first: Trace) {
        if let Some(span) = &mut self.state.lock().span {
            span.join(first);
        }
    }

    /// What the host declared in this request, be it a modern one or an `initialize`.
    pub(in crate::carrier) fn declared(&self) -> Capabilities {
        let declared = self.request.capabilities().or_else(|| self.request.param("capabilities"));
        Capabilities::parse(declared.unwrap_or_default())
    }

    /// Calls compare by method and params, never by id, and a retry is the same call.
    pub(in crate::carrier) fn digest(&self) -> Digest {
        const PER_ROUND: [&str; 3] = ["_meta", "requestState", "inputResponses"];
        *self.digest.get_or_init(|| {
            let members = splice::members(self.request.params().unwrap_or_default());
            let params = splice::object(members.into_iter().filter(|(key, _)| !PER_ROUND.contains(&&**key)));
            let params = Node::parse(&params).map_or_else(|_| Digest::of(&params), |node| node.digest());
            Digest::of_parts([self.request.method().unwrap_or_default().as_bytes(), params.as_ref()])
        })
    }

    /// The same, made on another thread if the call is large enough to hold up other traffic.
    pub(in crate::carrier) async fn digest_offloaded(self: &Arc<Self>, offload: Offload) -> Digest {
        let size = self.request.bytes().len();
        if size < QUICK || self.digest.get().is_some() {
            return self.digest();
        }
        let call = Arc::clone(self);
        let _turn = memory::turn(size).await;
        offload.run(move || call.digest()).await
    }

    pub(in crate::carrier) fn cause(&self) -> Cause {
        let read = || Cause {
            method: Visible::line(&self.request.method().unwrap_or_default(), 200).to_string(),
            name: self.request.subject().as_deref().map(shown_tool_name),
        };
        Cause::clone(self.cause.get_or_init(|| Box::new(read())))
    }

    pub(in crate::carrier) fn results(&self) -> Option<u32> {
        self.state.lock().results
    }

    pub(in crate::carrier) fn set_results(&self, results: u32) {
        self.state.lock().results = Some(results);
    }

    pub(in crate::carrier) fn has_progress_token(&self, token: &IdKey) -> bool {
        self.request.progress_token().is_some_and(|own| IdKey::of(own) == *token)
    }

    /// A notification that the call is still alive, if it is and has a progress token.
    pub(in crate::carrier) fn still_waiting(&self, now: Time) -> Option<Message> {
        if self.is_finished() {
            return None;
        }
        Some(self.progress.still_waiting(self.request.progress_token()?, now))
    }
}

impl State {
    /// Whether the server owes a response with this id.
    fn awaits(&self, hosts_id: &IdKey, id: &IdKey) -> bool {
        if self.stage != Stage::Forwarded {
            return false;
        }
        match &self.alias {
            Some(alias) => alias.key() == *id,
            None => hosts_id == id,
        }
    }
}
