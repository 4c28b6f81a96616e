//! What stands behind the proxies: the MCP server, a webhook, a provider and a collector. It does as little as it can.

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http::{Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio_rustls::{TlsAcceptor, rustls};

use crate::Result;
use crate::tool::{self, Tool};

const INITIALIZED: &str = r#"{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"bench","version":"1"}}"#;
const COMPLETION: &str = r#"{"model":"bench-1","usage":{"prompt_tokens":9,"completion_tokens":4},
    "choices":[{"finish_reason":"stop","message":{"role":"assistant","content":"Mild, then showers."}}]}"#;

type Reply = Response<UnsyncBoxBody<Bytes, Infallible>>;

pub struct Upstream {
    pub plain: SocketAddr,
    pub tls: SocketAddr,
    /// In PEM, for `localhost`.
    pub certificate: String,
}

impl Upstream {
    pub async fn start() -> Result<Self> {
        let own = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let tls = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![own.cert.der().clone()], own.signing_key.serialize_der().try_into()?)?;
        let tls = listen(Some(Arc::new(tls).into())).await?;
        Ok(Self { plain: listen(None).await?, tls, certificate: own.cert.pem() })
    }
}

async fn listen(tls: Option<TlsAcceptor>) -> Result<SocketAddr> {
    async fn serve(socket: impl AsyncRead + AsyncWrite + Unpin) -> Result<()> {
        let (builder, service) =
            (hyper::server::conn::http1::Builder::new(), hyper::service::service_fn(reply));
        Ok(builder.serve_connection(TokioIo::new(socket), service).await?)
    }
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            drop(socket.set_nodelay(true));
            match tls.clone() {
                Some(tls) => tokio::spawn(async move { serve(tls.accept(socket).await?).await }),
                None => tokio::spawn(serve(socket)),
            };
        }
    });
    Ok(address)
}

/// A call, or the answer to a legacy ask, which has the id of the call that caused it.
#[derive(Deserialize)]
pub struct Received<'a> {
    #[serde(borrow)]
    id: &'a RawValue,
    params: Option<Params<'a>>,
    result: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Params<'a> {
    name: Option<&'a str>,
    #[serde(rename = "_meta")]
    modern: Option<IgnoredAny>,
    #[serde(rename = "inputResponses")]
    answers: Option<IgnoredAny>,
}

/// What the server does next, on either transport.
pub enum Step {
    Respond(String),
    /// Only HTTP tells this from `Respond`.
    Stream(String),
    Ask(String),
    /// An ask is answered, so its call ends with this.
    Resume(String),
    Flood(Arc<Tool>),
    Idle,
}

impl Received<'_> {
    pub fn step(&self) -> Step {
        let id = self.id.get();
        let Some(params) = &self.params else {
            let answered = self.result.map(|_| Tool::named(tool::ASK).response(id));
            return Step::Resume(answered.unwrap_or_else(|| tool::response(id, r#""the ask was refused""#)));
        };
        let Some(tool) = params.name.map(Tool::named) else {
            return Step::Respond(tool::response(id, INITIALIZED));
        };
        match &*tool.action {
            "ask" if params.modern.is_none() => Step::Ask(tool.legacy_ask(id)),
            "ask" if params.answers.is_none() => Step::Respond(tool.modern_ask(id)),
            "stream" => Step::Stream(tool.response(id)),
            "flood" => Step::Flood(tool),
            "idle" => Step::Idle,
            _ => Step::Respond(tool.response(id)),
        }
    }
}

async fn reply(request: Request<Incoming>) -> Result<Reply> {
    let (head, body) = request.into_parts();
    let body = body.collect().await?.to_bytes();
    Ok(match head.uri.path() {
        "/mcp" | "/http/mcp" => {
            serde_json::from_slice(&body).map_or_else(|_| Reply::default(), |message| mcp(&message))
        }
        "/approve" => json(r#"{"decision":"approve"}"#.to_owned()),
        "/v1/chat/completions" => json(COMPLETION.to_owned()),
        _ => Reply::default(),
    })
}

fn mcp(received: &Received<'_>) -> Reply {
    static ASKED: LazyLock<Mutex<HashMap<String, oneshot::Sender<String>>>> = LazyLock::new(Mutex::default);
    match received.step() {
        Step::Respond(response) => {
            let mut reply = json(response);
            if received.params.as_ref().is_some_and(|params| params.name.is_none()) {
                reply.headers_mut().insert("mcp-session-id", http::HeaderValue::from_static("bench"));
            }
            reply
        }
        Step::Stream(response) => events(stream::iter([response])),
        Step::Ask(ask) => {
            let (answered, response) = oneshot::channel();
            ASKED.lock().insert(received.id.get().to_owned(), answered);
            events(stream::iter([ask]).chain(stream::once(async { response.await.unwrap_or_default() })))
        }
        Step::Resume(response) => {
            drop(ASKED.lock().remove(received.id.get()).map(|answered| answered.send(response)));
            Reply::default()
        }
        Step::Flood(_) | Step::Idle => {
            let began = r#"{"jsonrpc":"2.0","method":"notifications/message","params":{"data":"working"}}"#;
            events(stream::iter([began.to_owned()]).chain(stream::pending()))
        }
    }
}

fn json(body: String) -> Reply {
    typed("application/json", Full::from(body).boxed_unsync())
}

fn events(messages: impl Stream<Item = String> + Send + 'static) -> Reply {
    let frames = messages.map(|json| Ok(Frame::data(format!("event: message\ndata: {json}\n\n").into())));
    typed("text/event-stream", StreamBody::new(frames).boxed_unsync())
}

fn typed(media_type: &'static str, body: UnsyncBoxBody<Bytes, Infallible>) -> Reply {
    let mut reply = Response::new(body);
    reply.headers_mut().insert("content-type", http::HeaderValue::from_static(media_type));
    reply
}
