//! A small rmcp server whose tools borrow the host's model and user, in either protocol era.

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, InputRequiredResult,
    ProtocolVersion, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, RoleServer, ServiceError};
use rmcp::{ErrorData, ServerHandler};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// `summarise` asks the model once, `confirm` asks the user, and `research` runs the model's tools until it stops.
#[derive(Clone)]
pub struct Notes;

impl ServerHandler for Notes {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let text =
            call.arguments.as_ref().and_then(|arguments| arguments.get("text")).cloned().unwrap_or_default();
        let mut history = match &call.request_state {
            Some(state) => serde_json::from_str(state).map_err(invalid)?,
            None => vec![json!({ "role": "user", "content": { "type": "text", "text": text } })],
        };
        let mut answer = call.input_responses.and_then(|mut responses| responses.remove("ask"));
        loop {
            if let Some(outcome) = answer.and_then(|answer| take(&answer, &mut history)) {
                return Ok(CallToolResult::success(vec![ContentBlock::text(outcome)]).into());
            }
            let ask = next_ask(&call.name, &text, &history);
            if context.protocol_version() == Some(ProtocolVersion::V_2026_07_28) {
                let state = Value::from(history).to_string();
                return Ok(InputRequiredResult::new(Some(typed(json!({ "ask": ask }))?), Some(state)).into());
            }
            answer = match context.peer.send_request(typed(ask)?).await {
                Ok(result) => Some(json!(result)),
                Err(ServiceError::McpError(refusal)) => return Err(refusal),
                Err(error) => return Err(invalid(error)),
            };
        }
    }
}

fn next_ask(tool: &str, text: &Value, history: &[Value]) -> Value {
    let form =
        json!({ "type": "object", "properties": { "name": { "type": "string" } }, "required": ["name"] });
    let search = json!({ "name": "search", "inputSchema": { "type": "object" } });
    let (method, params) = match tool {
        "confirm" => {
            ("elicitation/create", json!({ "mode": "form", "message": text, "requestedSchema": form }))
        }
        "research" => {
            ("sampling/createMessage", json!({ "messages": history, "maxTokens": 200, "tools": [search] }))
        }
        _ => ("sampling/createMessage", json!({ "messages": history, "maxTokens": 200 })),
    };
    json!({ "method": method, "params": params })
}

/// Returns the tool's outcome, or extends the history if the model wants a search.
fn take(answer: &Value, history: &mut Vec<Value>) -> Option<String> {
    let Some(id) = answer.pointer("/content/id") else {
        let said = ["/content/text", "/content/name", "/action"]
            .iter()
            .find_map(|path| answer.pointer(path)?.as_str());
        return Some(said.unwrap_or_default().to_owned());
    };
    let result = json!({ "type": "tool_result", "toolUseId": id, "content": [{ "type": "text", "text": "Nothing found." }] });
    history.extend([
        json!({ "role": "assistant", "content": answer.get("content") }),
        json!({ "role": "user", "content": result }),
    ]);
    None
}

fn typed<T: DeserializeOwned>(json: Value) -> Result<T, ErrorData> {
    serde_json::from_value(json).map_err(invalid)
}

fn invalid(error: impl std::fmt::Display) -> ErrorData {
    ErrorData::internal_error(error.to_string(), None)
}
