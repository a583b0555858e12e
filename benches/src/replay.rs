//! A provider that costs next to nothing: it takes a whole request body and gives the next prepared reply.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use serde_json::Value;
use tool_core::testing::{Reply, ScriptedModel};
use tool_core::{Api, Error, Model, Request, Runner, async_trait};

use crate::contestants::ours;
use crate::timing::block_on;
use crate::workload::{ANSWER, MODEL};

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

/// The bodies of a run's replies in an API's shape: these calls, and then the answer.
///
/// The scripted model writes them. It checks each request, which is too slow to time through.
pub fn record(api: Api, calls: impl IntoIterator<Item = Reply>) -> Vec<String> {
    let model = calls.into_iter().chain([Reply::new().text(ANSWER)]).fold(ScriptedModel::new(api), ScriptedModel::then);
    let recorder = Arc::new(Recorder(model, Mutex::default()));
    block_on(ours::converse(&Runner::new(recorder.clone(), ours::all_tools()).max_turns(u32::MAX))).unwrap();
    recorder.1.lock().unwrap().clone()
}

struct Recorder(ScriptedModel, Mutex<Vec<String>>);

#[async_trait]
impl Model for Recorder {
    fn api(&self) -> Api {
        self.0.api()
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    async fn send(&self, request: Request<'_>) -> Result<String, Error> {
        self.0.send(request).await.inspect(|reply| self.1.lock().unwrap().push(reply.clone()))
    }
}
