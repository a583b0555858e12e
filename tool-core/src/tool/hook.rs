//! Hooks: the application's code that runs before and after each call.

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Context, Outcome, Tool};
use crate::json;

/// One call to a tool, as hooks, approvers and events see it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    pub(crate) id: String,
    pub(crate) key: String,
    pub(crate) name: String,
    pub(crate) arguments: String,
    pub(crate) read_only: bool,
    #[serde(default)]
    pub(crate) needs_result: bool,
}

impl Call {
    pub(super) fn new(tool: &Tool, arguments: &str, context: &Context) -> Self {
        let (id, key) = (context.id().into(), context.key().into());
        Self {
            id,
            key,
            name: tool.name.clone(),
            arguments: arguments.into(),
            read_only: tool.read_only,
            needs_result: false,
        }
    }

    /// The provider's id for the call.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Our key for the call, which [`Context::key`] also gives.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The tool's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The arguments as JSON: checked, and as the tool gets them, unless the call was refused before that.
    ///
    /// If the tool has a hook or needs an approval, they include its defaults.
    pub fn arguments(&self) -> &str {
        &self.arguments
    }

    /// One argument, decoded. `None` if it is null, is not a `T`, or is not there.
    pub fn argument<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(json::object(&self.arguments).get(name)?).ok()
    }

    /// Whether the tool is declared `read_only`.
    pub fn is_read_only(&self) -> bool {
        self.read_only
    }

    /// Whether it waits for its result, as a call to an [external](Tool::external) tool does, and not for an approval.
    pub fn needs_result(&self) -> bool {
        self.needs_result
    }

    /// Changes what the tool gets, from [`Hook::before`]. The conversation keeps what the model sent.
    pub fn set_arguments(&mut self, json: impl Into<String>) {
        self.arguments = json.into();
    }
}

/// What a hook says of a call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// Go on. A `confirm` tool still needs its approval.
    Allow,
    /// Go on only after an approval.
    Ask,
    /// Do not run it. The model reads the reason.
    Refuse(String),
}

/// Code that runs around every call to a toolset's tools. Add it with [`Toolset::hook`](crate::Toolset::hook).
#[async_trait]
pub trait Hook: Send + Sync + 'static {
    /// Runs once the arguments are checked, and before any approval. Changed arguments are checked again.
    ///
    /// It runs again for a call that waited in a [pause](crate::Pause), when that is resumed.
    async fn before(&self, _call: &mut Call, _context: &Context) -> Verdict {
        Verdict::Allow
    }

    /// Runs after the tool, and sees its result before any of it is cut.
    async fn after(&self, _call: &Call, _context: &Context, outcome: Outcome) -> Outcome {
        outcome
    }
}
