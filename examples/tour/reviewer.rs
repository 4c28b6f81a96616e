//! A webhook that decides at once. It stands in for a person.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use standardwebhooks::Webhook;
use tokio::net::TcpListener;

pub async fn serve(listener: TcpListener, signatures: Webhook) {
    let signatures = Arc::new(signatures);
    while let Ok((socket, _)) = listener.accept().await {
        let signatures = Arc::clone(&signatures);
        let service = hyper::service::service_fn(move |request| receive(request, Arc::clone(&signatures)));
        tokio::spawn(
            hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(socket), service),
        );
    }
}

async fn receive(
    request: Request<Incoming>,
    signatures: Arc<Webhook>,
) -> Result<Response<Full<Bytes>>, Infallible> {
    let (head, body) = request.into_parts();
    let body = body.collect().await.map(http_body_util::Collected::to_bytes).unwrap_or_default();
    let mut response = Response::default();
    match serde_json::from_slice(&body) {
        Ok(event) if signatures.verify(&body, &head.headers).is_ok() => {
            *response.body_mut() = decide(&event).to_string().into();
        }
        _ => *response.status_mut() = StatusCode::UNAUTHORIZED,
    }
    Ok(response)
}

/// Declines anything about salaries, and lets a tool loop run for the rest of the session.
fn decide(event: &Value) -> Value {
    let text = |path| event.pointer(path).and_then(Value::as_str).unwrap_or_default();
    if text("/type") != "approval.requested" {
        return json!({});
    }
    let (decision, scope, note) = if text("/data/request/messages/0/content/text").contains("salaries") {
        ("decline", "once", "declined")
    } else if event.pointer("/data/request/tools").is_some() {
        ("approve", "session", "approved for this session")
    } else {
        ("approve", "once", "approved")
    };
    println!("   reviewer  {}: {note}", text("/data/summary"));
    json!({ "decision": decision, "scope": scope, "by": "the tour" })
}
