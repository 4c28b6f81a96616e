//! The requests that assent sends a legacy host: asks and dialogs. Their ids are unguessable, so no request of the
//! server's can collect the answer to one.
//!
//! An id is `assent-ask-TABLE.RANDOM.FLIGHT`. So an answer that comes to another process, whose table never had the
//! request, can be told from one that is merely late, and says which flight waits for it.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::carrier::outgoing::ForHost;
use crate::carrier::senders::{MakeSenders, Senders};
use crate::id::{self, FlightId};
use crate::wire::{Id, IdKey, Message, rpc};

const ID_PREFIX: &str = "assent-ask-";

/// The host's response, and the senders of the HTTP request that it came in, which has the freshest credentials.
type Response = (Message, Arc<dyn Senders>);

/// Those that have no response yet.
#[derive(Default)]
pub struct HostRequests {
    open: Mutex<HashMap<IdKey, oneshot::Sender<Response>>>,
    name: OnceLock<String>,
}

/// Whom a response of the host is for.
#[expect(clippy::large_enum_variant, reason = "passing is the hot path")]
pub enum Addressee {
    Server(Message),
    /// It was for a request of this table's. If that has ended, it is dropped.
    Taken,
    /// It is for a request that assent sent on another link: the ask of this flight, or a dialog.
    Stray(Option<FlightId>),
}

impl HostRequests {
    /// Sends the request that `with_id` makes. `flight` is that of the ask, unless it is a dialog.
    pub fn send(
        &self,
        senders: &Arc<dyn Senders>,
        flight: Option<&FlightId>,
        with_id: impl FnOnce(&Id) -> ForHost,
    ) -> HostRequest<'_> {
        let table = self.name.get_or_init(id::random);
        let flight = flight.map(FlightId::as_str).unwrap_or_default();
        let id = Id::text(&format!("{ID_PREFIX}{table}.{}.{flight}", id::random()));
        let (waiting, response) = oneshot::channel();
        self.open.lock().insert(id.key(), waiting);
        senders.to_host(with_id(&id));
        HostRequest { table: self, senders: Arc::clone(senders).detach(), id, response }
    }

    pub fn take_response(&self, response: Message, senders: MakeSenders<'_>) -> Addressee {
        let Some(id) = response.raw_id().map(IdKey::of) else { return Addressee::Server(response) };
        let IdKey::Text(text) = &id else { return Addressee::Server(response) };
        let Some(parts) = text.strip_prefix(ID_PREFIX.as_bytes()) else { return Addressee::Server(response) };
        let mut parts = str::from_utf8(parts).unwrap_or_default().split('.');
        if parts.next() != self.name.get().map(String::as_str) {
            return Addressee::Stray(parts.nth(1).filter(|flight| !flight.is_empty()).map(FlightId::from));
        }
        let waiting = self.open.lock().remove(&id);
        if let Some(waiting) = waiting {
            drop(waiting.send((response, senders().detach())));
        }
        Addressee::Taken
    }
}

/// A request that the host is working on. Dropping it cancels it there.
pub struct HostRequest<'a> {
    table: &'a HostRequests,
    senders: Arc<dyn Senders>,
    id: Id,
    response: oneshot::Receiver<Response>,
}

impl HostRequest<'_> {
    /// It is safe to cancel.
    pub async fn response(&mut self) -> Response {
        match (&mut self.response).await {
            Ok(response) => response,
            Err(_) => std::future::pending().await,
        }
    }
}

impl Drop for HostRequest<'_> {
    fn drop(&mut self) {
        let was_unanswered = self.table.open.lock().remove(&self.id.key()).is_some();
        if was_unanswered {
            self.senders.to_host(ForHost::plain(rpc::cancelled(&self.id, "assent: the request has ended")));
        }
    }
}
