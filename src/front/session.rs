//! One legacy HTTP session, or all of one principal's calls that have none.

use std::sync::Arc;

use http::HeaderValue;
use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedSender, WeakUnboundedSender};

use crate::carrier::Link;
use crate::id::Principal;
use crate::relay::{HostTransport, Relay};
use crate::upstream::{OwnMessages, ServerSession, Unheard};
use crate::wire::{Message, rpc};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SessionKey {
    /// `None` where no header names one.
    pub principal: Option<Principal>,
    /// `None` for the calls that have no session.
    pub id: Option<HeaderValue>,
}

pub struct HostSession {
    pub key: SessionKey,
    pub relay: Relay,
    pub upstream: Arc<ServerSession>,
    pub own_messages: Arc<OwnMessages>,
    streams: Mutex<GetStreams>,
}

/// Where assent's own messages go when the stream that they belong on has dropped.
#[derive(Default)]
struct GetStreams {
    listeners: Vec<WeakUnboundedSender<Message>>,
    unheard: Unheard,
}

impl HostSession {
    pub fn new(key: SessionKey, link: Arc<Link>, upstream: Arc<ServerSession>) -> Arc<Self> {
        let own_messages = OwnMessages::new(link.unfinished().clone());
        let relay = Relay::new(link, HostTransport::Http);
        Arc::new(Self { key, relay, upstream, own_messages, streams: Mutex::default() })
    }

    pub fn link(&self) -> &Link {
        self.relay.link()
    }

    pub fn has_id(&self) -> bool {
        self.key.id.is_some()
    }

    pub fn is_closed(&self) -> bool {
        self.link().has_host_left()
    }

    pub fn close(&self) {
        self.link().note_host_left();
        self.link().end();
        self.upstream.close();
    }

    /// Whether anything but the table of sessions holds it. A request or an ask holds the session itself. A child,
    /// and a message on its way to the server, hold only its server's side.
    pub fn is_in_use(self: &Arc<Self>) -> bool {
        Arc::strong_count(self) > 1 || Arc::strong_count(&self.upstream) > 1
    }

    pub fn has_nothing_to_lose(&self) -> bool {
        self.streams.lock().unheard.is_empty() && self.link().has_nothing_to_lose()
    }

    /// Whether the host has a GET stream open.
    pub fn is_listening(&self) -> bool {
        self.streams.lock().newest_open().is_some()
    }

    /// Notes a GET stream, and gives it what had nowhere to go.
    pub fn listen(&self, stream: &UnboundedSender<Message>) {
        let mut streams = self.streams.lock();
        streams.listeners.retain(|listener| listener.strong_count() > 0);
        streams.listeners.push(stream.downgrade());
        for message in streams.unheard.take() {
            drop(stream.send(message));
        }
    }

    /// Sends a message on any of the session's GET streams, or keeps it for the next.
    pub fn reroute(&self, message: Message) {
        // Progress belongs to one call's stream. And with no session, any other stream might be another host's.
        if message.is(rpc::PROGRESS) || !self.has_id() {
            return;
        }
        let mut streams = self.streams.lock();
        match streams.newest_open() {
            Some(stream) => drop(stream.send(message)),
            None => streams.unheard.keep_governed(message),
        }
    }
}

impl GetStreams {
    fn newest_open(&self) -> Option<UnboundedSender<Message>> {
        let mut streams = self.listeners.iter().rev().filter_map(WeakUnboundedSender::upgrade);
        streams.find(|stream| !stream.is_closed())
    }
}
