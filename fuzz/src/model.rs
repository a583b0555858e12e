//! A model that says what the input says.

use std::collections::VecDeque;
use std::sync::Mutex;

use serde::de::IgnoredAny;
use tool_core::{Api, Error, Model, Request, Runner, async_trait};

struct Replay {
    api: Api,
    replies: Mutex<VecDeque<String>>,
}

/// A runner whose model gives these replies and then fails. One line is a whole body, and several are a stream.
pub fn runner(api: Api, replies: &[&str]) -> Runner {
    let replies = Mutex::new(replies.iter().map(ToString::to_string).collect());
    Runner::new(Replay { api, replies }, crate::tools())
}

#[async_trait]
impl Model for Replay {
    fn api(&self) -> Api {
        self.api
    }

    fn name(&self) -> &str {
        "replay"
    }

    async fn send(&self, request: Request<'_>) -> Result<String, Error> {
        serde_json::from_str::<IgnoredAny>(&request.body).expect("a request is JSON");
        let reply = self.replies.lock().unwrap().pop_front().ok_or_else(|| Error::Reply("there is none".into()))?;
        if reply.lines().count() < 2 {
            return Ok(reply);
        }
        let mut stream = request.stream();
        for event in reply.lines() {
            if stream.push(event)? {
                break;
            }
        }
        let body = stream.finish()?;
        serde_json::from_str::<IgnoredAny>(&body).expect("an assembled reply is JSON");
        Ok(body)
    }
}
