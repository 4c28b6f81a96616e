//! What the hosts ask for, and what the server must reply.

use serde_json::{Value, json};

#[derive(Clone, Copy)]
pub struct Workload {
    pub name: &'static str,
    /// The server's name in assent's config.
    pub server: &'static str,
    /// The tool, which picks the reply.
    pub tool: &'static str,
    pub is_modern: bool,
}

pub const WORKLOADS: [Workload; 7] = [
    Workload { name: "200 B, legacy", server: "http", tool: "small", is_modern: false },
    Workload { name: "200 B, modern", server: "http", tool: "small", is_modern: true },
    Workload { name: "200 B, SSE reply", server: "http", tool: "stream", is_modern: false },
    Workload { name: "64 KiB reply", server: "http", tool: "medium", is_modern: false },
    Workload { name: "1 MiB reply", server: "http", tool: "large", is_modern: false },
    Workload { name: "200 B, to a stdio server", server: "stdio", tool: "small", is_modern: false },
    Workload { name: "a whole ask, no review", server: "http", tool: "ask", is_modern: true },
];

impl Workload {
    /// What nginx is measured on. It cannot reach a stdio server or govern an ask, so there it makes the small call.
    pub fn baseline(&self) -> Self {
        Self { server: "http", tool: if self.tool == "ask" { "small" } else { self.tool }, ..*self }
    }

    pub fn params(&self) -> Value {
        let arguments = json!({ "city": "Lyon", "units": "metric", "note": "the forecast for the next three days, hour by hour" });
        if !self.is_modern {
            return json!({ "name": self.tool, "arguments": arguments });
        }
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": capabilities(),
        });
        json!({ "name": self.tool, "arguments": { "city": "Lyon" }, "_meta": meta })
    }
}

pub fn capabilities() -> Value {
    json!({ "sampling": {}, "elicitation": {} })
}

/// The JSON of a tool's final result.
pub fn result(tool: &str) -> String {
    const LINE: &str =
        "Mild at first, with light winds from the west and some cloud; showers spread east by the evening.\n";
    let size = match tool {
        "medium" => 64 << 10,
        "large" => 1 << 20,
        _ => 120,
    };
    let text: String = LINE.chars().cycle().take(size).collect();
    json!({ "content": [{ "type": "text", "text": text }] }).to_string()
}

pub fn response(id: &str, result: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#)
}
