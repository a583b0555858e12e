//! Putting one large argument together from small deltas. Gemini sends a call whole, so there it is text.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tool_core::{Api, Error, Model, Request, Runner, Toolset, async_trait};

use super::compare;
use crate::contestants::ours;
use crate::timing::{Case, block_on};
use crate::workload::{MODEL, tool_use};

const DELTA: &str = "thirty-two bytes of an argument ";

pub fn rows() {
    for api in [Api::Anthropic, Api::OpenAiChat, Api::OpenAiResponses, Api::Gemini] {
        compare(&format!("Stream assembly in deltas of {} B, {api}", DELTA.len()), [1, 10], "MB", |megabytes| {
            let model = Arc::new(Streamer { api, deltas: megabytes * 1_000_000 / DELTA.len(), took: Mutex::default() });
            let runner = Runner::new(model.clone(), Toolset::new()).stream(true);
            Case::self_timed(move || {
                block_on(ours::converse(&runner)).expect_err("the model ends the run");
                model.took.lock().unwrap().take().expect("the stream was put together")
            })
        });
    }
}

/// Only a `Model` is given a `Stream`, so the clock is in one.
struct Streamer {
    api: Api,
    deltas: usize,
    took: Mutex<Option<Duration>>,
}

impl Streamer {
    /// The events before and after the argument's.
    fn frame(&self) -> [Vec<Value>; 2] {
        match self.api {
            Api::Anthropic => {
                let start = json!({ "type": "message_start", "message": { "role": "assistant", "content": [] } });
                let block = json!({ "type": "content_block_start", "index": 0, "content_block": tool_use(1, "save", json!({})) });
                let block_end = json!({ "type": "content_block_stop", "index": 0 });
                let reason = json!({ "type": "message_delta", "delta": { "stop_reason": "tool_use" } });
                [vec![start, block], vec![block_end, reason, json!({ "type": "message_stop" })]]
            }
            Api::OpenAiChat => {
                let start = json!({ "index": 0, "id": "call_1", "type": "function", "function": { "name": "save" } });
                let end = json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": "tool_calls" }] });
                [vec![chat_chunk(start)], vec![end]]
            }
            Api::OpenAiResponses => {
                let arguments = json!({ "text": DELTA.repeat(self.deltas) }).to_string();
                let item =
                    json!({ "type": "function_call", "call_id": "call_1", "name": "save", "arguments": arguments });
                let done = json!({ "type": "response.output_item.done", "output_index": 0, "item": item });
                [vec![], vec![done, json!({ "type": "response.completed", "response": { "output": [item] } })]]
            }
            _ => [vec![], vec![json!({ "candidates": [{ "finishReason": "STOP" }] })]],
        }
    }

    fn delta(&self, text: &str) -> String {
        let event = match self.api {
            Api::Anthropic => {
                let delta = json!({ "type": "input_json_delta", "partial_json": text });
                json!({ "type": "content_block_delta", "index": 0, "delta": delta })
            }
            Api::OpenAiChat => chat_chunk(json!({ "index": 0, "function": { "arguments": text } })),
            Api::OpenAiResponses => {
                json!({ "type": "response.function_call_arguments.delta", "output_index": 0, "delta": text })
            }
            _ => json!({ "candidates": [{ "content": { "role": "model", "parts": [{ "text": text }] } }] }),
        };
        event.to_string()
    }
}

fn chat_chunk(call: Value) -> Value {
    json!({ "choices": [{ "index": 0, "delta": { "tool_calls": [call] } }] })
}

#[async_trait]
impl Model for Streamer {
    fn api(&self) -> Api {
        self.api
    }

    fn name(&self) -> &str {
        MODEL
    }

    async fn send(&self, request: Request<'_>) -> Result<String, Error> {
        let [before, after] = self.frame().map(|events| events.iter().map(Value::to_string).collect::<Vec<_>>());
        let [open, middle, close] = [r#"{"text":""#, DELTA, r#""}"#].map(|text| self.delta(text));
        let argument = [&open].into_iter().chain(std::iter::repeat_n(&middle, self.deltas)).chain([&close]);
        let (start, mut stream) = (Instant::now(), request.stream());
        for event in before.iter().chain(argument).chain(&after) {
            stream.push(event).unwrap();
        }
        let body = stream.finish().unwrap();
        *self.took.lock().unwrap() = Some(start.elapsed());
        assert_eq!(body.matches(DELTA).count(), self.deltas);
        Err(Error::Reply("only the assembly is timed".into()))
    }
}
