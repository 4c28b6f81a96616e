//! An HTTP server as a [`Duplex`], for a host that speaks stdio.
//!
//! This does what the host's own HTTP client would have done: it keeps the session, writes the mirrored
//! headers, listens on the GET stream, resumes streams that drop, and starts a new session when one is forgotten.

mod post;
mod session;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::timeout;

use self::session::Session;
use super::{Duplex, Endpoint, Exit, Incoming, queue};
use crate::config::Remote;
use crate::id::ServerName;
use crate::wire::{Frame, IdKey, Message, rpc};

/// The most notifications and responses in flight. Past it, the host is made to wait.
const MAX_UNANSWERED: usize = 64;
/// How long open calls may go on once the host has closed its end.
const DRAIN: Duration = Duration::from_millis(1500);
/// How long a cancelled legacy call's stream is still read, since the server may withdraw its own requests on it.
const LAST_WORDS: Duration = Duration::from_secs(1);

struct OpenCall {
    task: AbortHandle,
    is_modern: bool,
}

pub fn connect(name: &ServerName, remote: &Remote, limit: usize) -> Duplex {
    let (outbound, queued) = queue::queue();
    let (incoming, mut received) = mpsc::channel(1);
    let session = Arc::new(Session::new(name.clone(), Endpoint::new(remote), limit, incoming));
    tokio::spawn(async move {
        let exit = run(&session, queued).await;
        session.emit(Incoming::Closed(exit)).await;
    });
    Duplex { outbound, inbound: stream::poll_fn(move |cx| received.poll_recv(cx)).boxed() }
}

async fn run(session: &Arc<Session>, mut queued: queue::Receiver) -> Exit {
    let (mut calls, mut others) = (JoinSet::new(), JoinSet::new());
    let mut open: HashMap<IdKey, OpenCall> = HashMap::new();
    while let Some(bytes) = queued.recv().await {
        while let Some(done) = calls.try_join_next() {
            // A later call may have taken the id.
            if let Ok(Some(id)) = done
                && open.get(&id).is_some_and(|call| call.task.is_finished())
            {
                open.remove(&id);
            }
        }
        while others.len() >= MAX_UNANSWERED {
            others.join_next().await;
        }
        let Ok(frame) = Frame::parse(bytes) else { continue };
        let session = Arc::clone(session);
        match &frame {
            // Nothing may overtake the handshake.
            Frame::One(message) if message.is("initialize") => {
                if let Some(old) = session.initialize(message).await {
                    old.outbound.push(frame.bytes().clone());
                    return relay(&session, old, queued).await;
                }
            }
            Frame::One(message) if message.is("notifications/initialized") => {
                session.initialized(message).await;
            }
            Frame::One(message) if let Some(call) = cancelled(message).and_then(|id| open.remove(&id)) => {
                // In the modern era, closing a call's stream is what cancels it.
                if call.is_modern {
                    call.task.abort();
                    continue;
                }
                // A legacy server is told. It will not respond, so nothing else would end the stream.
                calls.spawn(async move {
                    tokio::join!(session.post(frame), async {
                        tokio::time::sleep(LAST_WORDS).await;
                        call.task.abort();
                    });
                    None
                });
            }
            Frame::One(message) if message.is_request() => {
                let (id, is_modern) = (message.raw_id().map(IdKey::of), message.is_modern());
                let ended = id.clone();
                let task = calls.spawn(async move {
                    session.post(frame).await;
                    ended
                });
                open.extend(id.map(|id| (id, OpenCall { task, is_modern })));
            }
            _ if frame.messages().iter().any(Message::is_request) => {
                calls.spawn(async move {
                    session.post(frame).await;
                    None
                });
            }
            _ => drop(others.spawn(async move { session.post(frame).await })),
        }
    }
    drop(
        timeout(DRAIN, async {
            tokio::join!(others.join_all(), async { while calls.join_next().await.is_some() {} })
        })
        .await,
    );
    drop(timeout(DRAIN, session.end()).await);
    Exit { clean: true, how: "was disconnected".to_owned() }
}

fn cancelled(message: &Message) -> Option<IdKey> {
    message.is(rpc::CANCELLED).then(|| message.param("requestId").map(IdKey::of))?
}

/// Hands everything to a server that speaks the old transport.
async fn relay(session: &Session, old: Duplex, mut queued: queue::Receiver) -> Exit {
    let Duplex { outbound, mut inbound } = old;
    let send = async {
        while let Some(bytes) = queued.recv().await {
            outbound.send(bytes).await;
        }
        tokio::time::sleep(DRAIN / 3).await;
        outbound.close();
        std::future::pending().await
    };
    let receive = async {
        loop {
            match inbound.next().await {
                Some(Incoming::Closed(exit)) => return exit,
                Some(incoming) => session.emit(incoming).await,
                None => return Exit { clean: false, how: "was lost".to_owned() },
            }
        }
    };
    tokio::select! {
        exit = send => exit,
        exit = receive => exit,
    }
}
