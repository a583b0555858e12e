//! The official SDK. It has neither a table nor a loop, so both are written by hand.

use std::sync::Arc;

use anthropic::Client;
use anthropic::transport::{AttemptOptions, Body, HttpClient, TransportError};
use anthropic::types::messages::{MessageCreateParams, MessageParam, StopReason};

use super::{Call, NOWHERE, ok_response};
use crate::replay::Replay;
use crate::timing::Case;
use crate::workload::{MAX_TOKENS, MODEL, QUESTION, tool_use};

include!(concat!(env!("OUT_DIR"), "/anthropic.rs"));

pub fn call(call: Call<'_>) -> Case<'_> {
    let mut block: ToolUseBlock = serde_json::from_value(tool_use(1, call.name, serde_json::json!({}))).unwrap();
    let work = async move || {
        block.input = serde_json::from_str(call.input().1).unwrap();
        dispatch(&block).await
    };
    Case::new(work, |text| assert_eq!(text.unwrap(), call.expected))
}

pub fn list() -> impl serde::Serialize {
    table()
}

pub fn agent(replay: Arc<Replay>) -> impl AsyncFn() -> String {
    let client = Client::builder().api_key("unused").base_url(NOWHERE).http_client(Transport(replay)).build().unwrap();
    let tool = table().into_iter().find(|tool| tool.name == "fetch").unwrap();
    async move || {
        let mut request =
            MessageCreateParams::new(MODEL, [MessageParam::user(QUESTION)], MAX_TOKENS.into()).add_tool(tool.clone());
        loop {
            let reply = client.messages().create(&request).await.unwrap();
            if reply.stop_reason != Some(StopReason::ToolUse) {
                return reply.text();
            }
            let mut results = Vec::new();
            for call in reply.tool_uses() {
                results.push(call.result(dispatch(call).await.unwrap()));
            }
            request = request.add_message(reply).add_message(MessageParam::user(results));
        }
    }
}

struct Transport(Arc<Replay>);

impl HttpClient for Transport {
    async fn send(
        &self,
        request: http::Request<Body>,
        _: AttemptOptions,
    ) -> Result<http::Response<Body>, TransportError> {
        Ok(ok_response(self.0.answer(request.into_body().try_into_bytes().unwrap()).into()))
    }
}
