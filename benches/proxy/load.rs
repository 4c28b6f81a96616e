//! The load: 32 connections of one host, which checks every reply.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::try_join_all;
use http::{HeaderMap, Method, Request};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpStream;

use crate::Result;
use crate::workload::{self, Workload};

const CONNECTIONS: usize = 32;

pub struct Hosts {
    connections: Vec<Connection>,
    workload: Workload,
    headers: HeaderMap,
}

struct Connection {
    sender: SendRequest<Full<Bytes>>,
    path: String,
}

impl Hosts {
    pub async fn connect(address: SocketAddr, workload: &Workload) -> Result<Self> {
        let mut connections = Vec::new();
        for _ in 0..CONNECTIONS {
            let socket = TcpStream::connect(address).await?;
            socket.set_nodelay(true)?;
            let (sender, driver) = http1::handshake(TokioIo::new(socket)).await?;
            tokio::spawn(driver);
            connections.push(Connection { sender, path: format!("/{}/mcp", workload.server) });
        }
        let mut headers = HeaderMap::new();
        headers.insert("host", address.to_string().parse()?);
        headers.insert("accept", "application/json, text/event-stream".parse()?);
        headers.insert("content-type", "application/json".parse()?);
        headers.insert(
            "mcp-protocol-version",
            if workload.is_modern { "2026-07-28" } else { "2025-11-25" }.parse()?,
        );
        if workload.is_modern {
            headers.insert("mcp-method", "tools/call".parse()?);
            headers.insert("mcp-name", workload.tool.parse()?);
        } else if let Some(first) = connections.first_mut() {
            let params = json!({ "protocolVersion": "2025-11-25", "capabilities": workload::capabilities() });
            let (reply, _) = first.send(Method::POST, &headers, request(0, "initialize", &params)).await?;
            headers.insert(
                "mcp-session-id",
                reply.get("mcp-session-id").ok_or("no session was opened")?.clone(),
            );
        }
        Ok(Self { connections, workload: *workload, headers })
    }

    /// Returns how many calls were made.
    pub async fn run(&mut self, span: Duration) -> Result<u32> {
        let (end, workload, headers) = (Instant::now() + span, &self.workload, &self.headers);
        let each = self.connections.iter_mut().enumerate().map(|(id, connection)| async move {
            let call = request(id, "tools/call", &workload.params());
            let mut expected = workload::response(&id.to_string(), &workload::result(workload.tool));
            if workload.tool == "stream" {
                expected = format!("event: message\ndata: {expected}\n\n");
            }
            let mut calls = 0;
            while Instant::now() < end {
                let (_, mut reply) = connection.send(Method::POST, headers, call.clone()).await?;
                if workload.tool == "ask" {
                    (_, reply) = connection.send(Method::POST, headers, retry(id, workload, &reply)?).await?;
                }
                if reply != expected {
                    return Err(format!("a wrong reply: {:.300}", String::from_utf8_lossy(&reply)).into());
                }
                calls += 1;
            }
            Result::Ok(calls)
        });
        Ok(try_join_all(each).await?.into_iter().sum())
    }

    pub async fn close(mut self) -> Result<()> {
        if let Some(first) = self.connections.first_mut().filter(|_| !self.workload.is_modern) {
            first.send(Method::DELETE, &self.headers, Bytes::new()).await?;
        }
        Ok(())
    }
}

impl Connection {
    async fn send(&mut self, method: Method, headers: &HeaderMap, body: Bytes) -> Result<(HeaderMap, Bytes)> {
        let mut request = Request::builder().method(method).uri(&self.path).body(Full::new(body))?;
        request.headers_mut().clone_from(headers);
        self.sender.ready().await?;
        let (head, body) = self.sender.send_request(request).await?.into_parts();
        Ok((head.headers, body.collect().await?.to_bytes()))
    }
}

fn request(id: usize, method: &str, params: &Value) -> Bytes {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }).to_string().into()
}

/// The call again, with the answer to the ask in `reply`.
fn retry(id: usize, workload: &Workload, reply: &[u8]) -> Result<Bytes> {
    let (reply, mut params) = (serde_json::from_slice::<Value>(reply)?, workload.params());
    let state = reply.pointer("/result/requestState").ok_or_else(|| format!("no ask came: {reply}"))?;
    let answer = json!({ "role": "assistant", "model": "bench-1", "content": { "type": "text", "text": "Mild, then showers." } });
    let members = params.as_object_mut().ok_or("params are an object")?;
    members.extend([
        ("requestState".to_owned(), state.clone()),
        ("inputResponses".to_owned(), json!({ "a": answer })),
    ]);
    Ok(request(id, "tools/call", &params))
}
