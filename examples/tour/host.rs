//! A small rmcp host. A script stands in for its model, so that no key is needed.

#![expect(deprecated, reason = "MCP 2026-07-28 deprecates sampling, and servers still use it")]

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rmcp::model::{
    CallToolRequestParams, ClientConfig, CreateMessageRequestParams, CreateMessageResult,
    ElicitRequestParams, ElicitResult,
};
use rmcp::service::{RequestContext, RoleClient, RunningService, ServiceError};
use rmcp::{ClientHandler, ErrorData};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// Its model writes a summary or, whenever it is offered a tool, wants to use it. Its user is called Ada.
#[derive(Clone, Default)]
pub struct Host {
    model_calls: Arc<AtomicUsize>,
}

impl Host {
    pub fn model_calls(&self) -> usize {
        self.model_calls.load(Ordering::Relaxed)
    }
}

impl ClientHandler for Host {
    fn get_info(&self) -> ClientConfig {
        let mut config = ClientConfig::default();
        config.capabilities =
            typed(json!({ "sampling": { "tools": {} }, "elicitation": { "form": {} } })).unwrap_or_default();
        config
    }

    async fn create_message(
        &self,
        ask: CreateMessageRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<CreateMessageResult, ErrorData> {
        let call = self.model_calls.fetch_add(1, Ordering::Relaxed);
        let content = match ask.tools {
            Some(_) => {
                json!({ "type": "tool_use", "id": format!("call_{call}"), "name": "search", "input": { "page": call } })
            }
            None => json!({ "type": "text", "text": "The release moves to Friday." }),
        };
        typed(json!({ "role": "assistant", "model": "scripted-1", "content": content }))
    }

    async fn create_elicitation(
        &self,
        _: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        typed(json!({ "action": "accept", "content": { "name": "Ada" } }))
    }
}

/// Calls a tool, and returns its text.
pub async fn call(
    host: &RunningService<RoleClient, Host>,
    tool: &str,
    text: &str,
) -> Result<String, ErrorData> {
    let params: CallToolRequestParams = typed(json!({ "name": tool, "arguments": { "text": text } }))?;
    match host.call_tool(params).await {
        Ok(result) => {
            Ok(result.content.iter().filter_map(|block| Some(block.as_text()?.text.as_str())).collect())
        }
        Err(ServiceError::McpError(error)) => Err(error),
        Err(error) => Err(ErrorData::internal_error(error.to_string(), None)),
    }
}

fn typed<T: DeserializeOwned>(json: Value) -> Result<T, ErrorData> {
    serde_json::from_value(json).map_err(|error| ErrorData::internal_error(error.to_string(), None))
}
