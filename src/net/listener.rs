//! What both listeners share: accepting connections, draining them, and turning away foreign origins.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Request, Response, header};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper_util::rt::TokioTimer;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::paced::Paced;
use super::{Crowd, connection, headers};
use crate::config::Settings;
use crate::memory::Budget;

/// How long a peer on another machine may take over a request's head, or stay silent between requests.
const HEAD_TIMEOUT: Duration = Duration::from_mins(2);
/// How long a connection that is to close must have been idle, if it may be a host's and if it is a stranger's.
const HOSTS_LINGER: Duration = Duration::from_secs(1);
const STRANGERS_LINGER: Duration = Duration::from_millis(50);
/// How often a port that stays full looks for room.
const LOOK_FOR_ROOM: Duration = Duration::from_millis(20);
const WARN_EVERY: Duration = Duration::from_mins(1);

/// What one port's connections may hold.
#[derive(Clone, Copy)]
pub struct Bounds {
    /// While this is short, a connection that has stopped reading is closed.
    pub memory: &'static Budget,
    pub connections: Cap,
    /// The size of a connection's buffer, if it is to be smaller than hyper's.
    pub buffer: Option<usize>,
}

/// The most connections that a port keeps, and whose they are.
#[derive(Clone, Copy)]
pub enum Cap {
    /// Past this many, each new connection closes the oldest.
    Strangers(usize),
    /// A host's call may rightly take hours. So at this many, connections close as they fall idle, and new ones wait.
    Hosts(usize),
}

/// Serves until `stop` is cancelled and the requests in progress have ended.
/// The handler is also given the address that the connection reached.
pub async fn serve<B, F>(
    listener: TcpListener,
    bounds: Bounds,
    stop: CancellationToken,
    handle: impl Fn(Request<Incoming>, SocketAddr) -> F + Clone + Send + 'static,
) where
    B: Body<Data = Bytes, Error: std::error::Error + Send + Sync> + Unpin + Send + 'static,
    F: Future<Output = Response<B>> + Send + 'static,
{
    let mut open = Connections::new(bounds, &stop);
    loop {
        let accepted = async {
            open.make_room().await;
            listener.accept().await
        };
        let Some(accepted) = stop.run_until_cancelled(accepted).await else { break };
        if let Err(error) = accepted.and_then(|(socket, _)| open.add(socket, handle.clone())) {
            // Out of descriptors, most likely. Trying again at once would only spin.
            tracing::warn!("cannot accept a connection: {error}");
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
    for socket in close(listener) {
        drop(open.add(socket, handle.clone()));
    }
    open.tasks.close();
    open.tasks.wait().await;
}

/// Returns the connections that the system had already taken. Their clients may have sent a request, so they must be
/// served, where one that is refused from now on is free to try elsewhere.
fn close(listener: TcpListener) -> Vec<TcpStream> {
    let Ok(listener) = listener.into_std() else { return Vec::new() };
    let queued: Vec<_> = listener.incoming().map_while(Result::ok).collect();
    drop(listener);
    let adopt = |socket: std::net::TcpStream| {
        socket.set_nonblocking(true)?;
        TcpStream::from_std(socket)
    };
    queued.into_iter().flat_map(adopt).collect()
}

/// Those of one port.
struct Connections {
    bounds: Bounds,
    tasks: TaskTracker,
    crowd: Crowd,
    stop: CancellationToken,
    /// Has the connections that are open now close, once they are idle.
    close: CancellationToken,
    last_warning: Option<Instant>,
}

impl Connections {
    fn new(bounds: Bounds, stop: &CancellationToken) -> Self {
        Self {
            bounds,
            tasks: TaskTracker::new(),
            crowd: Crowd::default(),
            stop: stop.clone(),
            close: stop.child_token(),
            last_warning: None,
        }
    }

    async fn make_room(&mut self) {
        let Cap::Hosts(most) = self.bounds.connections else { return };
        if self.tasks.len() < most {
            return;
        }
        if self.last_warning.is_none_or(|warned| warned.elapsed() >= WARN_EVERY) {
            self.last_warning = Some(Instant::now());
            tracing::warn!(
                key = "limits.connections",
                "{most} connections are open, so idle ones are closed and new ones wait"
            );
        }
        self.close.cancel();
        self.close = self.stop.child_token();
        while self.tasks.len() >= most {
            tokio::time::sleep(LOOK_FOR_ROOM).await;
        }
    }

    fn add<B, F>(
        &self,
        socket: TcpStream,
        handle: impl Fn(Request<Incoming>, SocketAddr) -> F + Send + 'static,
    ) -> io::Result<()>
    where
        B: Body<Data = Bytes, Error: std::error::Error + Send + Sync> + Unpin + Send + 'static,
        F: Future<Output = Response<B>> + Send + 'static,
    {
        // A peer that has gone already has no address, and nothing to be served.
        let Ok(peer) = socket.peer_addr() else { return Ok(()) };
        let local = socket.local_addr()?;
        drop(socket.set_nodelay(true));
        let mut builder = http1::Builder::new();
        builder
            .timer(TokioTimer::new())
            .max_header_size(headers::MAX_HEAD)
            .header_read_timeout((!peer.ip().is_loopback()).then_some(HEAD_TIMEOUT));
        if let Some(buffer) = self.bounds.buffer {
            builder.max_buf_size(buffer);
        }
        let socket = Paced::new(socket, self.bounds.memory);
        let close = self.close.child_token();
        let handle = move |request| handle(request, local);
        match self.bounds.connections {
            Cap::Strangers(most) => {
                let serving = connection::serve(&builder, socket, close, STRANGERS_LINGER, handle);
                self.tasks.spawn(self.crowd.enter(1, most).keep_for(serving));
            }
            Cap::Hosts(_) => {
                self.tasks.spawn(connection::serve(&builder, socket, close, HOSTS_LINGER, handle));
            }
        }
        Ok(())
    }
}

/// Whether `Host` and `Origin` both name this machine or an allowed host. A web page that has pointed its own
/// name at loopback fails this, and so does one that posts across sites.
pub fn is_own_site(headers: &HeaderMap, local: SocketAddr, settings: &Settings) -> bool {
    let public = settings.admin.public_url.as_ref().and_then(|url| url.0.host_str());
    let is_own = |authority: &[u8]| {
        let Some(host) = host_of(authority) else { return false };
        match host.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address)
                if address.is_loopback()
                    || address.is_unspecified()
                    || address == local.ip().to_canonical() =>
            {
                true
            }
            _ => {
                host.eq_ignore_ascii_case("localhost")
                    || public.is_some_and(|public| public.eq_ignore_ascii_case(host))
                    || settings.allowed_hosts.iter().any(|allowed| allowed.covers_name(host))
            }
        }
    };
    headers.get_all(header::HOST).iter().all(|host| is_own(host.as_bytes()))
        && headers.get_all(header::ORIGIN).iter().all(|origin| {
            origin_authority(origin.as_bytes()).is_some_and(is_own) || is_listed(origin.as_bytes(), settings)
        })
}

/// Whether `allowed_hosts` covers an `Origin`, by its name or as a whole.
pub fn is_listed(origin: &[u8], settings: &Settings) -> bool {
    let (name, whole) = (origin_authority(origin).and_then(host_of), str::from_utf8(origin));
    settings.allowed_hosts.iter().any(|allowed| {
        name.is_some_and(|name| allowed.covers_name(name))
            || whole.is_ok_and(|whole| allowed.covers_origin(whole))
    })
}

/// The host and port of an `Origin`.
pub fn origin_authority(origin: &[u8]) -> Option<&[u8]> {
    origin.strip_prefix(b"http://").or_else(|| origin.strip_prefix(b"https://"))
}

fn host_of(authority: &[u8]) -> Option<&str> {
    let authority = str::from_utf8(authority).ok()?;
    let port = authority.rsplit_once(':').filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()));
    let host = port.map_or(authority, |(host, _)| host);
    host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:[]".contains(&byte)).then_some(host)
}
