//! The load: one host, which answers every ask and checks every reply.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::try_join_all;
use http::{HeaderMap, Method, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use memchr::memmem;
use serde_json::{Value, json};
use tokio::net::TcpStream;

use crate::Result;
use crate::tool::{self, Tool};

pub const CONNECTIONS: usize = 32;

/// One kind of call.
#[derive(Clone, Copy)]
pub struct Call {
    /// The server's name in assent's config.
    pub server: &'static str,
    pub tool: &'static str,
    pub is_modern: bool,
}

impl Call {
    pub const fn legacy(tool: &'static str) -> Self {
        Self { server: "http", tool, is_modern: false }
    }

    pub const fn modern(tool: &'static str) -> Self {
        Self { server: "http", tool, is_modern: true }
    }

    pub const fn to(self, server: &'static str) -> Self {
        Self { server, ..self }
    }

    /// The request, and for a retry the state that it returns with its answer.
    pub fn request(self, id: usize, state: Option<&str>) -> Bytes {
        request(id, "tools/call", &self.params(state))
    }

    fn params(self, state: Option<&str>) -> String {
        let tool = Tool::named(self.tool);
        let mut params = vec![("name", json!(self.tool)), ("arguments", tool.arguments.clone())];
        if self.is_modern {
            let meta = json!({
                "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                "io.modelcontextprotocol/clientCapabilities": capabilities(),
            });
            params.push(("_meta", meta));
        }
        if let Some(state) = state {
            params.extend([("requestState", json!(state)), ("inputResponses", json!({ "a": tool.answer }))]);
        }
        params.into_iter().collect::<Value>().to_string()
    }

    /// The host's response to a legacy ask.
    pub fn answer(self, ask: &[u8]) -> Result<Bytes> {
        Ok(tool::response(scalar(ask, "id")?, &Tool::named(self.tool).answer.to_string()).into())
    }
}

pub fn initialize() -> Bytes {
    let params = json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities() });
    request(0, "initialize", &params.to_string())
}

fn capabilities() -> Value {
    json!({ "sampling": { "tools": {} }, "elicitation": {} })
}

fn request(id: usize, method: &str, params: &str) -> Bytes {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{params}}}"#).into()
}

/// As with a real host, no two requests have the same id.
fn new_id() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    NEXT.fetch_add(1, Relaxed)
}

/// The JSON of the first value under `key`. Parsing a whole prompt would make the load the slower side.
fn scalar<'a>(json: &'a [u8], key: &str) -> Result<&'a str> {
    let opening = format!("\"{key}\":");
    let rest = memmem::find(json, opening.as_bytes()).and_then(|at| json.get(at + opening.len()..));
    let value = rest.and_then(|rest| rest.split(|byte| b",}".contains(byte)).next());
    Ok(str::from_utf8(value.ok_or_else(|| wrong(json))?)?)
}

pub fn wrong(reply: &[u8]) -> String {
    format!("a wrong reply: {:.400}", String::from_utf8_lossy(reply))
}

pub struct Host {
    lanes: Vec<Lane>,
    headers: HeaderMap,
}

/// Makes one call at a time.
struct Lane {
    call: Call,
    tool: Arc<Tool>,
    params: Arc<str>,
    calls: Connection,
    /// Where the answers to legacy asks go, while the call's own stream is open.
    answers: Option<Connection>,
}

impl Host {
    pub async fn connect(address: SocketAddr, call: Call, connections: usize) -> Result<Self> {
        let (tool, path, mut lanes) = (Tool::named(call.tool), format!("/{}/mcp", call.server), Vec::new());
        let params = Arc::<str>::from(call.params(None));
        for _ in 0..connections {
            let answers = if tool.action == "ask" && !call.is_modern {
                Some(Connection::open(address, &path).await?)
            } else {
                None
            };
            let calls = Connection::open(address, &path).await?;
            lanes.push(Lane { call, tool: Arc::clone(&tool), params: Arc::clone(&params), calls, answers });
        }
        let mut headers = HeaderMap::new();
        headers.insert("accept", "application/json, text/event-stream".parse()?);
        headers.insert("content-type", "application/json".parse()?);
        let version = if call.is_modern { "2026-07-28" } else { "2025-11-25" };
        headers.insert("mcp-protocol-version", version.parse()?);
        if call.is_modern {
            headers.insert("mcp-method", "tools/call".parse()?);
            headers.insert("mcp-name", call.tool.parse()?);
        } else if let Some(first) = lanes.first_mut() {
            let (reply, body) = first.calls.send(Method::POST, &headers, initialize()).await?.into_parts();
            body.collect().await?;
            let session = reply.headers.get("mcp-session-id").ok_or("no session was opened")?;
            headers.insert("mcp-session-id", session.clone());
        }
        Ok(Self { lanes, headers })
    }

    /// Calls on every connection for `span`, and at least once. Returns how long each call took.
    pub async fn run(&mut self, span: Duration) -> Result<Vec<Duration>> {
        let (end, headers) = (Instant::now() + span, &self.headers);
        let each = self.lanes.iter_mut().map(|lane| async move {
            let (mut latencies, mut began) = (Vec::new(), Instant::now());
            while latencies.is_empty() || began < end {
                lane.call(headers).await?;
                latencies.push(began.elapsed());
                began = Instant::now();
            }
            Result::Ok(latencies)
        });
        Ok(try_join_all(each).await?.concat())
    }

    /// Makes a call that never ends on every connection. Dropping the streams gives up.
    pub async fn open_streams(&mut self) -> Result<Vec<Incoming>> {
        let mut streams = Vec::new();
        for lane in &mut self.lanes {
            let request = request(new_id(), "tools/call", &lane.params);
            let reply = lane.calls.send(Method::POST, &self.headers, request).await?;
            if reply.headers().get("content-type").is_none_or(|media| media != "text/event-stream") {
                return Err(wrong(&reply.collect().await?.to_bytes()).into());
            }
            streams.push(reply.into_body());
        }
        Ok(streams)
    }
}

impl Lane {
    async fn call(&mut self, headers: &HeaderMap) -> Result<()> {
        let mut id = new_id();
        let mut reply = self.exchange(headers, request(id, "tools/call", &self.params)).await?;
        if self.tool.action == "ask" && !self.tool.is_response(id, &reply) {
            id = new_id();
            let retry = self.call.request(id, Some(scalar(&reply, "requestState")?.trim_matches('"')));
            reply = self.exchange(headers, retry).await?;
        }
        if self.tool.is_response(id, &reply) { Ok(()) } else { Err(wrong(&reply).into()) }
    }

    /// Returns the response, without any framing.
    async fn exchange(&mut self, headers: &HeaderMap, request: Bytes) -> Result<Bytes> {
        let mut body = self.calls.send(Method::POST, headers, request).await?.into_body();
        if let Some(answers) = &mut self.answers {
            let mut ask = Vec::new();
            while !ask.ends_with(b"}\n\n") {
                ask.extend(body.frame().await.ok_or_else(|| wrong(&ask))??.into_data().unwrap_or_default());
            }
            answers.send(Method::POST, headers, self.call.answer(&ask)?).await?.collect().await?;
        }
        let reply = body.collect().await?.to_bytes();
        let data = reply.strip_suffix(b"\n\n").and_then(|events| {
            events.get(memchr::memrchr(b'\n', events).map_or(0, |at| at + 1)..)?.strip_prefix(b"data: ")
        });
        Ok(data.map_or_else(|| reply.clone(), |data| reply.slice_ref(data)))
    }
}

pub struct Connection {
    sender: SendRequest<Full<Bytes>>,
    path: http::Uri,
}

impl Connection {
    pub async fn open(address: SocketAddr, path: &str) -> Result<Self> {
        let socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        let (sender, driver) = http1::handshake(TokioIo::new(socket)).await?;
        tokio::spawn(driver);
        Ok(Self { sender, path: path.parse()? })
    }

    pub async fn send(
        &mut self,
        method: Method,
        headers: &HeaderMap,
        body: Bytes,
    ) -> Result<Response<Incoming>> {
        let mut request = Request::builder().method(method).uri(&self.path).body(Full::new(body))?;
        request.headers_mut().clone_from(headers);
        request.headers_mut().insert("host", http::HeaderValue::from_static("localhost"));
        self.sender.ready().await?;
        Ok(self.sender.send_request(request).await?)
    }
}
