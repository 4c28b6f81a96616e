//! The server's tools. A tool's name says what it does, as in `reply.prose.120` or `ask.history.200`.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use serde_json::{Value, json};

/// The 200 B call, which is nginx's work wherever it cannot do assent's.
pub const SMALL: &str = "reply.prose.120";
pub const ASK: &str = "ask.prose.30";

const PROSE: &str =
    "Mild at first, with light winds from the west and some cloud; showers spread east by the evening.\n";
const ESCAPES: &str = "{\"id\":\"7\",\"path\":\"C:\\\\data\\\\a.txt\",\"tags\":[\"x\",\"y\"]}\n\t";
const NON_ASCII: &str = "晴れのち曇り、夕方から雨。Ясно, к вечеру дождь 🌧 ";
const BASE64: &str = "iVBORw0KGgoAAAANSUhEUgAAB4AAAAQ4CAYAAADo08FDAAAgAElEQVR4Xuy9+5Mk13Ue+N3Mqur3zPS8";

pub struct Tool {
    /// `reply`, `stream`, `upload`, `ask`, `flood` or `idle`.
    pub action: String,
    /// In bytes, but for a history's turns and a flood's asks.
    pub size: usize,
    pub arguments: Value,
    /// The `method` and `params` of its ask, as members of an object.
    pub ask: String,
    pub answer: Value,
    pub result: String,
}

impl Tool {
    pub fn named(name: &str) -> Arc<Self> {
        static MADE: LazyLock<Mutex<HashMap<String, Arc<Tool>>>> = LazyLock::new(Mutex::default);
        Arc::clone(MADE.lock().entry(name.to_owned()).or_insert_with(|| Arc::new(Self::new(name))))
    }

    fn new(name: &str) -> Self {
        let mut words = name.split('.');
        let mut word = || words.next().unwrap_or_default();
        let (action, kind, size) = (word(), word(), word().parse().unwrap_or(0));
        let (ask, answer) = match action {
            "ask" => ask(kind, size),
            _ => ask("prose", 30),
        };
        let arguments = match action {
            "upload" => content(kind, size),
            _ => json!({ "city": "Lyon", "units": "metric", "note": "the next three days, hour by hour" }),
        };
        let result = match (action, kind) {
            ("reply" | "stream", "values") => json!({ "content": [], "structuredContent": values(size) }),
            ("reply" | "stream", _) => json!({ "content": [content(kind, size)] }),
            _ => json!({ "content": [content("prose", 120)] }),
        };
        Self { action: action.to_owned(), size, arguments, ask, answer, result: result.to_string() }
    }

    pub fn response(&self, id: &str) -> String {
        response(id, &self.result)
    }

    /// Whether `reply` is its response. To build that and compare would make the load the slower side.
    pub fn is_response(&self, id: usize, reply: &[u8]) -> bool {
        let start = format!(r#"{{"jsonrpc":"2.0","id":{id},"result":"#);
        let result = reply.strip_prefix(start.as_bytes()).and_then(|rest| rest.strip_suffix(b"}"));
        result == Some(self.result.as_bytes())
    }

    pub fn legacy_ask(&self, id: &str) -> String {
        format!(r#"{{"jsonrpc":"2.0","id":{id},{}}}"#, self.ask)
    }

    pub fn modern_ask(&self, id: &str) -> String {
        let asks = format!(r#""inputRequests":{{"a":{{{}}}}}"#, self.ask);
        response(id, &format!(r#"{{"resultType":"input_required","requestState":"state",{asks}}}"#))
    }
}

pub fn response(id: &str, result: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#)
}

fn content(kind: &str, size: usize) -> Value {
    let repeat = |unit: &str| {
        let mut text = unit.repeat(size.div_ceil(unit.len()));
        text.truncate(text.floor_char_boundary(size));
        text
    };
    match kind {
        "image" => json!({ "type": "image", "mimeType": "image/png", "data": repeat(BASE64) }),
        "escapes" => json!({ "type": "text", "text": repeat(ESCAPES) }),
        "non-ascii" => json!({ "type": "text", "text": repeat(NON_ASCII) }),
        _ => json!({ "type": "text", "text": repeat(PROSE) }),
    }
}

fn values(size: usize) -> Value {
    let row = |n: usize| json!({ "id": n, "at": [48.85, -2.35], "ok": n.is_multiple_of(3), "tag": "ab", "up": null });
    json!({ "rows": (0..size / 62).map(row).collect::<Value>() })
}

/// An ask, and the host's answer to it.
fn ask(kind: &str, size: usize) -> (String, Value) {
    let members = |method, params: Value| format!(r#""method":"{method}","params":{params}"#);
    if kind == "form" {
        let fields = json!({ "city": { "type": "string" }, "days": { "type": "integer", "maximum": 14 } });
        let schema = json!({ "type": "object", "properties": fields, "required": ["city"] });
        return (
            members("elicitation/create", json!({ "message": "Which city?", "requestedSchema": schema })),
            json!({ "action": "accept", "content": { "city": "Lyon", "days": 3 } }),
        );
    }
    let user = |content| json!({ "role": "user", "content": content });
    let turn = |n| {
        let id = format!("call_{n}");
        let used = json!({ "type": "tool_use", "id": id, "name": "forecast", "input": { "day": n } });
        let result = json!({ "type": "tool_result", "toolUseId": id, "content": [content("prose", 500)] });
        [json!({ "role": "assistant", "content": [used] }), user(json!([result]))]
    };
    let params = if kind == "history" {
        let messages: Value =
            [user(content("prose", 30))].into_iter().chain((0..size).flat_map(turn)).collect();
        let tools = json!([{ "name": "forecast", "inputSchema": { "type": "object" } }]);
        json!({ "messages": messages, "tools": tools, "maxTokens": 50 })
    } else {
        json!({ "messages": [user(content(kind, size))], "maxTokens": 50 })
    };
    let answer = json!({ "role": "assistant", "model": "bench-1", "content": content("prose", 20) });
    (members("sampling/createMessage", params), answer)
}
