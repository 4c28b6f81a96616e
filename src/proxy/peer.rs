//! A duplex server, such as a child process, made to answer like a Streamable HTTP one.
//!
//! A legacy session has a peer to itself. A principal's modern calls share one.

mod routes;

use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use http::{HeaderMap, HeaderValue, StatusCode};
use parking_lot::Mutex;
use tokio::sync::{SetOnce, mpsc};
use tokio::time::timeout;

use self::routes::{Outlet, Routes};
use super::session::Session;
use crate::transport::queue::{Backlog, Sender};
use crate::transport::{Duplex, Fault, Inbound, Incoming, Reply, ReplyBody, Streamed};
use crate::wire::sse::Event;
use crate::wire::{Frame, IdKey, Message, Reason, Unreadable, rpc};

/// How long a call may be silent before its reply becomes a stream, which can carry keep-alives.
const SILENCE: Duration = Duration::from_secs(15);
/// How long a slow reader may hold up its own session's child.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Peer {
    outbound: Sender,
    routes: Mutex<Routes>,
    exited: SetOnce<()>,
}

impl Peer {
    pub fn start(session: &Arc<Session>, duplex: Duplex, idle: Duration) -> Arc<Self> {
        let routes = Mutex::new(Routes::new(session.id.is_none()));
        let peer = Arc::new(Self { outbound: duplex.outbound, routes, exited: SetOnce::new() });
        session.set_peer(Some(Arc::clone(&peer)));
        let (session, reader) = (Arc::clone(session), Arc::clone(&peer));
        tokio::spawn(async move {
            let how = tokio::select! {
                how = reader.read(duplex.inbound, &session) => how,
                never = reader.stop_when_idle(idle, &session) => match never {},
            };
            let server = session.link.server();
            if reader.release(&session) {
                tracing::warn!(%server, "the server {how}");
            }
            reader.routes.lock().fail_all(Reason::Unavailable.because(format!("the server {server} {how}")));
            reader.exited.set(()).ok();
        });
        peer
    }

    async fn read(
        &self,
        mut inbound: impl futures_util::Stream<Item = Incoming> + Unpin,
        session: &Session,
    ) -> String {
        loop {
            let frame = match inbound.next().await {
                Some(Incoming::Message(Ok(frame), _)) => frame,
                Some(Incoming::Message(Err(fault), _)) => {
                    let unclaimed = self.routes.lock().dispatch_fault(fault);
                    unclaimed.inspect(|fault| session.link.log_fault(fault));
                    continue;
                }
                Some(Incoming::Reset) => continue,
                Some(Incoming::Closed(exit)) => return exit.how,
                None => return "was lost".to_owned(),
            };
            for message in frame.messages() {
                if message.is_response() && !message.settles_call() {
                    let why = Unreadable::NotAMessage("it has no method, result or error");
                    session.link.log_fault(&Fault::unreadable(why, message.bytes().clone()));
                    continue;
                }
                let behind = self.routes.lock().dispatch(message, &self.outbound);
                if let Some(outlet) = behind
                    && timeout(PATIENCE, outlet.room()).await.is_err()
                {
                    self.routes.lock().stalled(&outlet);
                }
            }
        }
    }

    async fn stop_when_idle(&self, idle: Duration, session: &Session) -> std::convert::Infallible {
        while let Some(left) =
            idle.checked_sub(self.idle_for().unwrap_or_default()).filter(|left| !left.is_zero())
        {
            tokio::time::sleep(left).await;
        }
        self.release(session);
        std::future::pending().await
    }

    /// Takes the peer out of use. Returns whether it was in use.
    fn release(&self, session: &Session) -> bool {
        let is_current = session.peer().is_some_and(|peer| std::ptr::eq(Arc::as_ptr(&peer), self));
        let was_stopped = self.routes.lock().is_stopping;
        self.stop();
        if is_current && self.is_shared() {
            session.set_peer(None);
        } else if is_current {
            session.served.end_session(session);
        }
        is_current && !was_stopped
    }

    pub fn stop(&self) {
        self.routes.lock().is_stopping = true;
        self.outbound.close();
    }

    pub async fn stopped(&self) {
        self.stop();
        self.exited.wait().await;
    }

    pub fn has_exited(&self) -> bool {
        self.exited.initialized()
    }

    /// Whether hosts may hold states that it has sealed, which would die with it.
    pub fn may_hold_state(&self) -> bool {
        let routes = self.routes.lock();
        routes.is_shared && routes.has_served
    }

    fn is_shared(&self) -> bool {
        self.routes.lock().is_shared
    }

    /// `None` while it has a call or a stream open.
    pub fn idle_for(&self) -> Option<Duration> {
        self.routes.lock().idle_for()
    }

    pub fn check_headers(&self, request: &Message, headers: &HeaderMap) -> Result<(), String> {
        self.routes.lock().mirror.check(request, headers)
    }

    pub fn enqueue(&self, message: &Message) {
        self.outbound.enqueue(message);
    }

    /// The GET stream. A new one takes the place of the last.
    pub fn listen(self: &Arc<Self>) -> Reply {
        let (outlet, inlet) = self.channel(true);
        self.routes.lock().listen(outlet);
        inlet.into_stream(Vec::new())
    }

    /// Sends a POST's messages. The reply is JSON if responses are all that comes, and they come soon.
    pub async fn exchange(self: &Arc<Self>, frame: &Frame, can_stream: bool) -> Reply {
        let (outlet, mut inlet) = self.channel(can_stream);
        for message in frame.messages() {
            self.outbound.room().await;
            let sent = self.routes.lock().open(message, &outlet, &mut inlet.calls);
            sent.into_iter().for_each(|sent| self.outbound.push(sent));
        }
        drop(outlet);

        let (mut responses, mut silence) = (Vec::new(), std::pin::pin!(tokio::time::sleep(SILENCE)));
        loop {
            tokio::select! {
                biased;
                next = std::future::poll_fn(|cx| inlet.poll_next(cx)) => match next {
                    Some((Ok(Frame::One(response)), _)) if response.is_response() => responses.push(response),
                    Some((fault @ Err(_), _)) if !can_stream => return Reply::new(StatusCode::OK, ReplyBody::Whole(fault)),
                    Some(other) => return inlet.into_stream(responses.into_iter().map(|r| (Ok(r.into()), false)).chain([other]).collect()),
                    None => break,
                },
                () = &mut silence, if can_stream => return inlet.into_stream(responses.into_iter().map(|r| (Ok(r.into()), false)).collect()),
            }
        }
        let whole = match (frame, responses.pop()) {
            (_, None) if inlet.calls.is_empty() || !can_stream => {
                return Reply::new(StatusCode::ACCEPTED, ReplyBody::Empty);
            }
            (_, None) => return inlet.into_stream(Vec::new()),
            (Frame::One(_), Some(response)) => response.into(),
            (Frame::Batch(..), Some(last)) => Frame::batch(responses.into_iter().chain([last]).collect()),
        };
        let mut reply = Reply::new(StatusCode::OK, ReplyBody::Whole(Ok(whole)));
        reply.status = match reply.error_code().filter(|_| self.is_shared()) {
            Some(rpc::METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
            Some(rpc::UNSUPPORTED_VERSION..=rpc::HEADER_MISMATCH) => StatusCode::BAD_REQUEST,
            _ => StatusCode::OK,
        };
        reply
    }

    fn channel(self: &Arc<Self>, can_stream: bool) -> (Outlet, Inlet) {
        let ((sender, receiver), backlog) = (mpsc::unbounded_channel(), Arc::<Backlog>::default());
        let inlet =
            Inlet { peer: Arc::clone(self), receiver, backlog: Arc::clone(&backlog), calls: Vec::new() };
        (Outlet::new(sender, backlog, can_stream), inlet)
    }
}

/// A message, and whether it is on its stream only for want of another.
type Routed = (Inbound, bool);

fn bytes_of((inbound, _): &Routed) -> &[u8] {
    match inbound {
        Ok(frame) => frame.bytes(),
        Err(fault) => fault.bytes().map_or(&[], |bytes| bytes),
    }
}

/// The reading end of one reply. Dropping it gives up on its calls.
struct Inlet {
    peer: Arc<Peer>,
    receiver: mpsc::UnboundedReceiver<Routed>,
    backlog: Arc<Backlog>,
    /// The ids that the peer knows its calls by.
    calls: Vec<IdKey>,
}

impl Inlet {
    fn poll_next(&mut self, cx: &mut std::task::Context<'_>) -> Poll<Option<Routed>> {
        let next = std::task::ready!(self.receiver.poll_recv(cx));
        Poll::Ready(next.inspect(|routed| self.backlog.remove(bytes_of(routed))))
    }

    fn into_stream(mut self, first: Vec<Routed>) -> Reply {
        let messages = stream::iter(first).chain(stream::poll_fn(move |cx| self.poll_next(cx)));
        let event = |(message, unrelated)| Streamed {
            event: Event::named_message(),
            message: Some(message),
            unrelated,
        };
        let mut reply = Reply::new(StatusCode::OK, ReplyBody::Stream(messages.map(event).boxed()));
        reply.headers.insert(http::header::CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        reply.headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
        reply
    }
}

impl Drop for Inlet {
    fn drop(&mut self) {
        self.receiver.close();
        self.peer.routes.lock().close(&self.calls, &self.peer.outbound);
    }
}
