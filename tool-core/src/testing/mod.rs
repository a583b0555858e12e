//! A scripted model for your own tests. Needs the feature `testing`.
//!
//! ```
//! use tool_core::testing::{Reply, ScriptedModel};
//! use tool_core::{Api, Runner, serde_json::json, tool, tools};
//!
//! /// Add two numbers.
//! #[tool(read_only)]
//! async fn add(a: i32, b: i32) -> i32 {
//!     a + b
//! }
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), tool_core::Error> {
//! let model = ScriptedModel::new(Api::Anthropic)
//!     .then(Reply::new().call("add", json!({ "a": 2, "b": 3 })))
//!     .then(Reply::new().text("It is 5."));
//! let runner = Runner::new(model.clone(), tools![add]);
//! let mut conversation = runner.conversation();
//! conversation.user("What is 2 + 3?")?;
//!
//! assert_eq!(runner.run(&mut conversation).await.into_text()?, "It is 5.");
//! assert_eq!(model.requests()[1]["messages"][2]["content"][0]["content"], "5");
//! # Ok(())
//! # }
//! ```

mod reply;
mod signing;

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use serde_json::Value;

use crate::{Api, ApiError, Error, Model, Request, history, json};

pub use reply::Reply;

type Fallback = Arc<dyn Fn(&Value) -> Reply + Send + Sync>;

/// A model that gives the replies it was handed, in order. Clones share the script and the record.
///
/// Like the real API, it answers 400 to a history that breaks the API's rules. As Anthropic, it
/// also signs its thinking over what comes before it, and refuses thinking whose prefix has changed.
#[derive(Clone)]
pub struct ScriptedModel {
    api: Api,
    script: Arc<Mutex<Script>>,
}

#[derive(Default)]
struct Script {
    replies: VecDeque<Reply>,
    fallback: Option<Fallback>,
    requests: Vec<String>,
}

impl ScriptedModel {
    /// A model with an empty script. A request past the script's end fails.
    pub fn new(api: Api) -> Self {
        Self { api, script: Arc::default() }
    }

    /// Adds a reply to the script.
    #[must_use]
    pub fn then(self, reply: Reply) -> Self {
        self.script().replies.push_back(reply);
        self
    }

    /// Works out each reply past the script's end from the request's body.
    #[must_use]
    pub fn otherwise(self, reply: impl Fn(&Value) -> Reply + Send + Sync + 'static) -> Self {
        self.script().fallback = Some(Arc::new(reply));
        self
    }

    /// The body of each request so far, refused ones included.
    pub fn requests(&self) -> Vec<Value> {
        self.script().requests.iter().map(|body| serde_json::from_str(body).unwrap_or_default()).collect()
    }

    fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Why the real API would refuse these messages, if it would.
    fn refusal(&self, messages: &str) -> Option<String> {
        match history::check(self.api, messages) {
            _ if messages == "[]" => Some("at least one message is required".into()),
            Ok(faults) => faults.first().map(ToString::to_string),
            Err(error) => Some(error.to_string()),
        }
    }
}

#[async_trait]
impl Model for ScriptedModel {
    fn api(&self) -> Api {
        self.api
    }

    fn name(&self) -> &str {
        "scripted"
    }

    async fn send(&self, request: Request<'_>) -> Result<String, Error> {
        let refuse = |message: String| Error::Api(ApiError::from_body(400, &message));
        self.script().requests.push(request.body.clone());
        let (body, rules) = (json::object(&request.body), self.api.wire().rules());
        if let Some(message) = self.refusal(body.get(rules.messages_key).unwrap_or("[]")) {
            return Err(refuse(message));
        }
        let signer =
            if rules.binds_thinking { signing::verify(&body).map_err(refuse)? } else { signing::Signer::default() };

        let (next, fallback, number) = {
            let mut script = self.script();
            (script.replies.pop_front(), script.fallback.clone(), script.requests.len())
        };
        let reply = next.or_else(|| Some(fallback?(&serde_json::from_str(&request.body).unwrap_or_default())));
        let reply = reply.ok_or_else(|| Error::Setting(format!("the script has no reply for request {number}")))?;
        reply.deliver(self.api, &request, number, signer)
    }
}

impl fmt::Debug for ScriptedModel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ScriptedModel").field("api", &self.api).finish_non_exhaustive()
    }
}
