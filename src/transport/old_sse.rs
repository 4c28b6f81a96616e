//! The HTTP+SSE transport of MCP 2024-11-05: one GET stream from the server, and POSTs to an address that it names.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, stream};
use http::{HeaderMap, Method, StatusCode, Uri, header};

use super::{Duplex, Endpoint, Exit, Incoming, Outgoing, Reply, ReplyBody, Streamed, Via, headers, queue};

const HANDSHAKE: Duration = Duration::from_secs(5);

impl Reply {
    /// Whether this reply to an `initialize` is one after which the spec says to try the old transport.
    pub fn suggests_old_transport(&self) -> bool {
        matches!(
            self.status,
            StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED
        ) && !matches!(self.error_code(), Some(-32022..=-32020))
    }
}

impl Endpoint {
    /// Connects by the old transport, if the server speaks it.
    pub async fn connect_old(self: &Arc<Self>, mut headers: HeaderMap, limit: usize) -> Option<Duplex> {
        headers.insert(header::ACCEPT, headers::EVENT_STREAM);
        let handshake = async {
            let get = Outgoing {
                method: &Method::GET,
                target: None,
                headers: &headers,
                body: &Bytes::new(),
                limit,
            };
            let ReplyBody::Stream(mut events) = self.send(get).await.ok()?.body else { return None };
            let Streamed { event, message, .. } =
                (&mut events).filter(|e| std::future::ready(e.message.is_some())).next().await?;
            event.name.filter(|name| name == "endpoint")?;
            let address = message?.err()?;
            Some((events, self.client.target(str::from_utf8(address.bytes()?).ok()?.trim())?))
        };
        let (events, target) = tokio::time::timeout(HANDSHAKE, handshake).await.ok()??;

        let (outbound, queued) = queue::queue();
        let poster =
            tokio::spawn(post_all(Arc::clone(self), target, headers, queued, limit)).map(Result::ok).shared();
        let messages =
            events.filter_map(|event| std::future::ready(event.into_message())).take_until(poster.clone());
        let closed = stream::once(async move {
            let dropped = || Exit { clean: false, how: "closed its event stream".to_owned() };
            Incoming::Closed(poster.now_or_never().flatten().unwrap_or_else(dropped))
        });
        Some(Duplex {
            outbound,
            inbound: messages.map(|inbound| Incoming::Message(inbound, Via::default())).chain(closed).boxed(),
        })
    }
}

async fn post_all(
    endpoint: Arc<Endpoint>,
    target: Uri,
    mut headers: HeaderMap,
    mut queued: queue::Receiver,
    limit: usize,
) -> Exit {
    headers.insert(header::ACCEPT, headers::JSON_OR_STREAM);
    headers.insert(header::CONTENT_TYPE, headers::JSON);
    while let Some(body) = queued.recv().await {
        let post =
            Outgoing { method: &Method::POST, target: Some(&target), headers: &headers, body: &body, limit };
        let how = match endpoint.send(post).await {
            Ok(reply) if reply.status.is_success() => continue,
            Ok(reply) => format!("refused a message with HTTP {}", reply.status),
            Err(error) => format!("cannot be reached: {error}"),
        };
        return Exit { clean: false, how };
    }
    Exit { clean: true, how: "was disconnected".to_owned() }
}
