//! A provider that costs next to nothing: it takes a whole request body and gives the next prepared reply.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use serde_json::Value;
use tool_core::{Api, Error, Model, Request, async_trait};

use crate::workload::MODEL;

pub struct Replay {
    api: Api,
    replies: Vec<String>,
    requests: AtomicUsize,
    last_request: Mutex<Bytes>,
}

impl Replay {
    /// After the last reply it starts again, for the next run.
    pub fn new(api: Api, replies: Vec<String>) -> Arc<Self> {
        Arc::new(Self { api, replies, requests: AtomicUsize::new(0), last_request: Mutex::default() })
    }

    pub fn answer(&self, body: Bytes) -> String {
        let turn = self.requests.fetch_add(1, Ordering::Relaxed) % self.replies.len();
        let body = std::hint::black_box(body);
        if turn + 1 == self.replies.len() {
            *self.last_request.lock().unwrap() = body;
        }
        self.replies[turn].clone()
    }

    /// The messages in the last request of the latest run.
    pub fn last_messages(&self) -> Value {
        serde_json::from_slice::<Value>(&self.last_request.lock().unwrap()).unwrap()["messages"].take()
    }
}

#[async_trait]
impl Model for Replay {
    fn api(&self) -> Api {
        self.api
    }

    fn name(&self) -> &str {
        MODEL
    }

    async fn send(&self, request: Request<'_>) -> Result<String, Error> {
        Ok(self.answer(request.body.into()))
    }
}
