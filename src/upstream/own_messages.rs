//! assent's own messages to a server under `assent serve`: answers, refusals and task requests.
//!
//! No host's request carries them, and whoever sends one cannot wait. So they queue here, and tasks that exist only
//! while the queue has something in it post them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Method, header};
use parking_lot::Mutex;
use tokio_util::task::TaskTracker;

use super::mirror::Mirror;
use super::session::{RequestHead, ServerSession};
use crate::memory::{self, Lane};
use crate::net::backlog::Backlog;
use crate::net::{Payload, headers};
use crate::wire::{Message, mcp_headers};

/// So that a flood of refusals opens no more connections than this.
const MAX_WORKERS: usize = 8;
const TIMEOUT: Duration = Duration::from_secs(30);
const PAUSES: [Duration; 3] = [Duration::ZERO, Duration::from_millis(200), Duration::from_secs(1)];

/// Those of one session.
pub struct OwnMessages {
    tasks: TaskTracker,
    state: Mutex<State>,
    backlog: Backlog,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<(Bytes, Arc<RequestHead>)>,
    workers: usize,
}

impl OwnMessages {
    /// The messages are posted in `tasks`, so that a shutdown can wait for them.
    pub fn new(tasks: TaskTracker) -> Arc<Self> {
        Arc::new(Self { tasks, state: Mutex::default(), backlog: Backlog::default() })
    }

    /// `head` is that of the host's request which led to the message.
    pub fn send(self: &Arc<Self>, session: &Arc<ServerSession>, head: &Arc<RequestHead>, message: &Message) {
        if let Some(bridge) = session.bridge()
            && !message.is_request()
        {
            bridge.enqueue(message);
            return;
        }
        let Some(bytes) = self.backlog.admit(Lane::ToServer, message) else { return };
        self.backlog.add(bytes.len());
        let mut state = self.state.lock();
        state.waiting.push_back((memory::leaving(Lane::ToServer, bytes), Arc::clone(head)));
        if state.workers < MAX_WORKERS {
            state.workers += 1;
            self.tasks.spawn(Arc::clone(self).work(Arc::clone(session)));
        }
    }

    async fn work(self: Arc<Self>, session: Arc<ServerSession>) {
        while let Some((message, head)) = self.next_or_retire() {
            if tokio::time::timeout(TIMEOUT, post(&session, &head, message)).await.is_err() {
                tracing::warn!(server = %session.pool().name(), "the server did not take one of assent's messages within 30 s");
            }
        }
    }

    /// A worker that finds nothing is counted out under the same lock, so no message is left without one.
    fn next_or_retire(&self) -> Option<(Message, Arc<RequestHead>)> {
        let mut state = self.state.lock();
        let Some((bytes, head)) = state.waiting.pop_front() else {
            state.workers -= 1;
            state.waiting.shrink_to(MAX_WORKERS);
            return None;
        };
        self.backlog.remove(bytes.len());
        Some((Message::written(bytes), head))
    }
}

/// A server ignores a second response to one request, so a send whose fate is unknown is repeated.
async fn post(session: &Arc<ServerSession>, hosts_head: &RequestHead, message: Message) {
    let mut headers = hosts_head.headers.clone();
    headers.remove(headers::LAST_EVENT);
    headers.insert(header::ACCEPT, headers::JSON_OR_STREAM);
    headers.insert(header::CONTENT_TYPE, headers::JSON);
    if let Some(id) = session.id() {
        headers.insert(mcp_headers::SESSION, id.clone());
    }
    Mirror::default().write(&message, &mut headers);
    let head =
        RequestHead { target: hosts_head.target.clone(), headers, limit: hosts_head.limit, governed: None };
    let is_request = message.is_request();
    let body = Payload::Frame(message.into());
    for pause in PAUSES {
        if !pause.is_zero() {
            tokio::time::sleep(pause).await;
        }
        let Ok(reply) = session.send(&Method::POST, &head, Some(&body)).await else { continue };
        if reply.status.is_server_error() {
            continue;
        }
        if !reply.status.is_success() {
            tracing::warn!(server = %session.pool().name(), "the server answered HTTP {} to one of assent's messages", reply.status);
        } else if is_request {
            // To close the reply before its response would cancel the request.
            drop(reply.response().await);
        }
        return;
    }
}
