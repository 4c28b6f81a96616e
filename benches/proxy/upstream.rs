//! The server behind the proxies, over HTTP and over stdio. It does as little as it can.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::net::SocketAddr;
use std::sync::LazyLock;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use tokio::net::TcpListener;

use crate::{Result, workload};

const INITIALIZED: &str = r#"{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"bench","version":"1"}}"#;
const ASK: &str = r#"{"resultType":"input_required","requestState":"state","inputRequests":{"a":{"method":"sampling/createMessage",
    "params":{"messages":[{"role":"user","content":{"type":"text","text":"Put the forecast in one line."}}],"maxTokens":50}}}}"#;

#[derive(Deserialize)]
struct Call<'a> {
    #[serde(borrow)]
    id: &'a RawValue,
    params: Params<'a>,
}

#[derive(Deserialize)]
struct Params<'a> {
    name: Option<&'a str>,
    #[serde(rename = "inputResponses")]
    answers: Option<IgnoredAny>,
}

impl Call<'_> {
    fn response(&self) -> String {
        static RESULTS: LazyLock<HashMap<&str, String>> = LazyLock::new(|| {
            workload::WORKLOADS.iter().map(|each| (each.tool, workload::result(each.tool))).collect()
        });
        let result = match self.params.name {
            Some("ask") if self.params.answers.is_none() => ASK,
            name => name.and_then(|name| RESULTS.get(name)).map_or(INITIALIZED, String::as_str),
        };
        workload::response(self.id.get(), result)
    }
}

pub async fn serve_http() -> Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            drop(socket.set_nodelay(true));
            let service = hyper::service::service_fn(reply);
            tokio::spawn(
                hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(socket), service),
            );
        }
    });
    Ok(address)
}

async fn reply(request: Request<Incoming>) -> Result<Response<Full<Bytes>>> {
    let body = request.into_body().collect().await?.to_bytes();
    let Ok(call) = serde_json::from_slice::<Call<'_>>(&body) else { return Ok(Response::default()) };
    let (reply, json) = (Response::builder(), call.response());
    Ok(match call.params.name {
        None => reply
            .header("content-type", "application/json")
            .header("mcp-session-id", "bench")
            .body(json.into()),
        Some("stream") => {
            let reply =
                reply.header("content-type", "text/event-stream").header("transfer-encoding", "chunked");
            reply.body(format!("event: message\ndata: {json}\n\n").into())
        }
        Some(_) => reply.header("content-type", "application/json").body(json.into()),
    }?)
}

pub fn serve_stdio() -> Result<()> {
    crate::subject::pin_to_load_core()?;
    let (mut input, mut output, mut line) =
        (BufReader::new(std::io::stdin()), BufWriter::new(std::io::stdout()), String::new());
    while input.read_line(&mut line)? > 0 {
        writeln!(output, "{}", serde_json::from_str::<Call<'_>>(&line)?.response())?;
        if input.buffer().is_empty() {
            output.flush()?;
        }
        line.clear();
    }
    Ok(())
}
