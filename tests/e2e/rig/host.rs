//! The scripted host.

use std::collections::HashMap;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::ChildStdin;
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::{AbortHandle, JoinSet};

use super::http::{Request, Response};
use super::{
    CAPABILITIES_KEY, Era, Inbox, LEGACY, MODERN, Process, VERSION_KEY, is_response_to, parse, within,
};

/// A line, a body or an event's data, as it reached the host.
#[derive(Debug)]
pub struct Heard {
    pub text: String,
    pub json: Value,
    /// The status of the HTTP reply that it came in.
    pub status: Option<u16>,
    session: Option<String>,
}

pub struct Host {
    pub capabilities: Value,
    /// Sent with every HTTP request.
    pub headers: Vec<(String, String)>,
    pub session: Option<String>,
    pub inbox: Inbox<Heard>,
    era: Era,
    way: Way,
    last_id: u64,
    readers: JoinSet<()>,
    /// The reader of each request's reply, by the request's id.
    replies: HashMap<String, AbortHandle>,
}

enum Way {
    Stdio(Option<ChildStdin>),
    Http(String),
}

impl Host {
    pub fn on_stdio(era: Era, assent: &mut Process) -> Self {
        let mut host = Self::new(era, Way::Stdio(assent.child.stdin.take()));
        let (mut lines, inbox) =
            (BufReader::new(assent.child.stdout.take().unwrap()).split(b'\n'), host.inbox.sender());
        host.readers.spawn(async move {
            while let Ok(Some(line)) = lines.next_segment().await {
                let (json, text) = (parse(&line), String::from_utf8(line).unwrap());
                drop(inbox.send(Heard { text, json, status: None, session: None }));
            }
        });
        host
    }

    pub fn on_http(era: Era, url: &str) -> Self {
        Self::new(era, Way::Http(url.to_owned()))
    }

    fn new(era: Era, way: Way) -> Self {
        let (headers, session, last_id, readers, replies) = Default::default();
        let (capabilities, inbox) = (super::all_capabilities(), Inbox::new());
        Self { capabilities, headers, session, inbox, era, way, last_id, readers, replies }
    }

    /// Goes on as the same host, on the connection of `new`.
    pub(super) fn move_to(&mut self, new: Self) {
        let old = std::mem::replace(self, new);
        (self.capabilities, self.headers, self.last_id) = (old.capabilities, old.headers, old.last_id);
    }

    pub(super) fn forget_session(&mut self) {
        self.session = None;
    }

    pub fn url(&self) -> &str {
        if let Way::Http(url) = &self.way { url } else { panic!("this host is on stdio") }
    }

    /// A request with a new id and, in the modern era, its `_meta`.
    pub fn request(&mut self, method: &str, mut params: Value) -> Value {
        if self.era == Era::Modern {
            params["_meta"][VERSION_KEY] = json!(MODERN);
            params["_meta"][CAPABILITIES_KEY] = self.capabilities.clone();
        }
        self.last_id += 1;
        super::request(self.last_id, method, params)
    }

    /// An HTTP request with this host's session and headers, for a test that reads the reply itself.
    pub fn http(&self, method: &str) -> Request {
        let mut request =
            Request::new(method, self.url()).header("accept", "application/json, text/event-stream");
        if let Some(session) = &self.session {
            request = request.header("mcp-session-id", session).header("mcp-protocol-version", LEGACY);
        }
        self.headers.iter().fold(request, |request, (name, value)| request.header(name, value))
    }

    /// The POST of a message, with the headers that mirror a modern one.
    pub fn post(&self, message: &Value) -> Request {
        let (request, params) = (self.http("POST").json(message), &message["params"]);
        let Some(version) = params["_meta"][VERSION_KEY].as_str() else { return request };
        let name = ["name", "uri", "taskId"].iter().find_map(|key| params[key].as_str());
        [
            ("mcp-protocol-version", Some(version)),
            ("mcp-method", message["method"].as_str()),
            ("mcp-name", name),
        ]
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
        .fold(request, |request, (name, value)| request.header(name, value))
    }

    pub async fn send(&mut self, message: &Value) {
        self.send_raw(&message.to_string()).await;
    }

    /// Sends `text` as one line or one body. Whatever comes back goes to the inbox.
    pub async fn send_raw(&mut self, text: &str) {
        if matches!(self.way, Way::Stdio(_)) {
            return self.write(format!("{text}\n").as_bytes()).await;
        }
        let (message, inbox) = (parse(text.as_bytes()), self.inbox.sender());
        let post = self.post(&message).body(text.to_owned());
        // Where no response is due, waiting for the reply keeps the host's messages in order.
        if message.is_object() && (message.get("method").is_none() || message.get("id").is_none()) {
            self.readers.spawn(read(post.send().await, inbox));
        } else {
            let reader = self.readers.spawn(async move {
                if let Ok(reply) = post.try_send().await {
                    read(reply, inbox).await;
                }
            });
            self.replies.insert(message["id"].to_string(), reader);
        }
    }

    /// Writes to assent's stdin, with no framing.
    pub async fn write(&mut self, bytes: &[u8]) {
        let Way::Stdio(Some(stdin)) = &mut self.way else { panic!("this host has no open pipe") };
        within("assent to read its stdin", stdin.write_all(bytes)).await.unwrap();
    }

    /// Opens the GET stream. A host on stdio hears everything anyway.
    pub async fn listen(&mut self) {
        if matches!(self.way, Way::Http(_)) {
            let reply = self.http("GET").send().await;
            assert_eq!(reply.status, 200);
            self.readers.spawn(read(reply, self.inbox.sender()));
        }
    }

    /// Gives up on a request, in the way that the era and the transport have for it.
    pub async fn give_up(&mut self, id: &Value) {
        if self.era == Era::Modern && matches!(self.way, Way::Http(_)) {
            self.drop_stream(id);
        } else {
            self.send(&super::cancellation(id.clone())).await;
        }
    }

    /// Closes the HTTP connection that a request's reply comes on.
    pub fn drop_stream(&mut self, id: &Value) {
        self.replies[&id.to_string()].abort();
    }

    /// Closes assent's stdin, or every HTTP connection.
    pub fn disconnect(&mut self) {
        match &mut self.way {
            Way::Stdio(stdin) => *stdin = None,
            Way::Http(_) => self.readers.abort_all(),
        }
    }

    pub async fn next(&mut self) -> Heard {
        self.take("a message", |_| true).await
    }

    pub async fn next_of(&mut self, method: &str) -> Value {
        self.take(method, |message| message["method"] == method).await.json
    }

    pub async fn response(&mut self, id: &Value) -> Value {
        self.take(&format!("the response to {id}"), |message| is_response_to(message, id)).await.json
    }

    /// Takes the first message that is wanted, and leaves the others.
    pub async fn take(&mut self, what: &str, is_wanted: impl Fn(&Value) -> bool) -> Heard {
        let heard = self.inbox.take(&format!("{what} at the host"), |heard| is_wanted(&heard.json)).await;
        self.session = self.session.take().or_else(|| heard.session.clone());
        heard
    }
}

async fn read(mut reply: Response, inbox: UnboundedSender<Heard>) {
    let (status, session) = (Some(reply.status), reply.header("mcp-session-id").map(str::to_owned));
    let hear = |text: String| {
        if !text.is_empty() {
            drop(inbox.send(Heard { json: parse(text.as_bytes()), text, status, session: session.clone() }));
        }
    };
    if !reply.is_stream() {
        return hear(reply.text().await);
    }
    while let Some(event) = reply.next_event().await {
        hear(event.data());
    }
}
