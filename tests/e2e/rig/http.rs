//! A small HTTP client, with one connection for each request.

use bytes::{Bytes, BytesMut};
use futures_util::{StreamExt, stream};
use http::{HeaderMap, HeaderName, Uri};
use http_body_util::{BodyExt, Either, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;

use super::within;

pub type Error = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone)]
pub struct Request(http::Request<Vec<Bytes>>);

impl Request {
    pub fn new(method: &str, url: &str) -> Self {
        let request = Self(http::Request::builder().method(method).uri(url).body(Vec::new()).unwrap());
        let host = request.0.uri().authority().unwrap().to_string();
        request.header("host", &host)
    }

    /// Replaces any header of that name.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        let value = http::HeaderValue::from_bytes(value.as_bytes()).unwrap();
        self.0.headers_mut().insert(name.parse::<HeaderName>().unwrap(), value);
        self
    }

    /// Adds a header, and keeps any other of that name.
    pub fn also(mut self, name: &'static str, value: &str) -> Self {
        self.0.headers_mut().append(name, value.parse().unwrap());
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.0.headers_mut().remove(name);
        self
    }

    pub fn body(mut self, body: impl Into<Bytes>) -> Self {
        *self.0.body_mut() = vec![body.into()];
        self
    }

    /// A body with no `Content-Length`, in chunks of this size.
    pub fn chunked(mut self, body: &str, size: usize) -> Self {
        *self.0.body_mut() = body.as_bytes().chunks(size).map(Bytes::copy_from_slice).collect();
        self
    }

    pub fn json(self, body: &Value) -> Self {
        self.header("content-type", "application/json").body(body.to_string())
    }

    /// Sends it in the background, while the test plays the server.
    pub fn start(self) -> impl Future<Output = Response> + use<> {
        let sending = AbortOnDropHandle::new(tokio::spawn(self.send()));
        async { sending.await.unwrap() }
    }

    /// Returns when the reply has begun.
    pub async fn send(self) -> Response {
        let what = format!("the reply to {} {}", self.0.method(), self.0.uri());
        within(&what, self.try_send()).await.unwrap_or_else(|error| panic!("{what}: {error}"))
    }

    pub async fn try_send(mut self) -> Result<Response, Error> {
        let uri = std::mem::take(self.0.uri_mut());
        *self.0.uri_mut() = Uri::from(uri.path_and_query().unwrap().clone());
        let stream = TcpStream::connect(uri.authority().unwrap().as_str()).await?;
        stream.set_nodelay(true)?;
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        let connection = AbortOnDropHandle::new(tokio::spawn(connection));
        let request = self.0.map(|mut chunks| match chunks.len() {
            0 | 1 => Either::Left(Full::new(chunks.pop().unwrap_or_default())),
            _ => Either::Right(StreamBody::new(
                stream::iter(chunks).map(|chunk| Ok::<_, Error>(Frame::data(chunk))),
            )),
        });
        let (head, body) = sender.send_request(request).await?.into_parts();
        let (status, headers) = (head.status.as_u16(), head.headers);
        Ok(Response { status, headers, body, unread: BytesMut::new(), _connection: connection })
    }
}

/// Dropping it closes the connection.
pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    body: Incoming,
    unread: BytesMut,
    _connection: AbortOnDropHandle<hyper::Result<()>>,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn is_stream(&self) -> bool {
        self.header("content-type").is_some_and(|kind| kind.starts_with("text/event-stream"))
    }

    pub async fn bytes(mut self) -> Vec<u8> {
        within("the end of a body", async { while self.read().await {} }).await;
        self.unread.to_vec()
    }

    pub async fn text(self) -> String {
        String::from_utf8(self.bytes().await).unwrap()
    }

    pub async fn json(self) -> Value {
        let text = self.text().await;
        serde_json::from_str(&text).unwrap_or_else(|_| panic!("not JSON: {text}"))
    }

    /// The next event of a stream, or `None` at its end.
    pub async fn event(&mut self) -> Option<Event> {
        within("an event", self.next_event()).await
    }

    /// The next message of a stream.
    pub async fn message(&mut self) -> Value {
        loop {
            let event = self.event().await.expect("the stream ended");
            if !event.data().is_empty() {
                return event.json();
            }
        }
    }

    pub(super) async fn next_event(&mut self) -> Option<Event> {
        let mut searched = 0;
        loop {
            if let Some(end) = memchr::memmem::find(&self.unread[searched..], b"\n\n") {
                return Some(Event(
                    String::from_utf8(self.unread.split_to(searched + end + 2).into()).unwrap(),
                ));
            }
            searched = self.unread.len().saturating_sub(1);
            self.read().await.then_some(())?;
        }
    }

    async fn read(&mut self) -> bool {
        let Some(Ok(frame)) = self.body.frame().await else { return false };
        self.unread.extend_from_slice(&frame.into_data().unwrap_or_default());
        true
    }
}

/// One server-sent event, as it was written.
#[derive(Debug)]
pub struct Event(pub String);

impl Event {
    pub fn field(&self, name: &str) -> Option<&str> {
        self.fields(name).last()
    }

    pub fn data(&self) -> String {
        self.fields("data").collect::<Vec<_>>().join("\n")
    }

    pub fn json(&self) -> Value {
        super::parse(self.data().as_bytes())
    }

    fn fields(&self, name: &str) -> impl Iterator<Item = &str> {
        let values = self.0.split('\n').filter_map(move |line| line.strip_prefix(name)?.strip_prefix(':'));
        values.map(|value| value.strip_prefix(' ').unwrap_or(value))
    }
}
