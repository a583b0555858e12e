//! What crosses between a workflow and its workers.

use serde::{Deserialize, Serialize};

use super::setup::{RequestSettings, ToolNames};
use crate::run::state::stored::StoredOutcome;
use crate::run::state::{CallState, State};
use crate::secrets::hide_in_urls;
use crate::{Api, ApiError, ConversationError, Error, Outcome, ToolError};

/// Work for a worker: preparing and sending a request, checking a call, running it, or passing its result to the hooks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    pub(super) number: u64,
    pub(super) tools: Box<ToolNames>,
    pub(super) route: Vec<Level>,
    pub(super) kind: TaskKind,
}

/// One agent on the way from the run down to the sub-agent that a task is for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Level {
    /// Its state, if hooks gave its open turn other tools. The worker asks them again, to get those.
    pub hooked: Option<State>,
    /// The tool that is the next agent on the way.
    pub agent: Option<String>,
}

/// What came of a [`Task`]. It holds no error's causes and no panic's text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finished {
    pub(super) number: u64,
    pub(super) output: TaskOutput,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum TaskKind {
    Request(Box<State>, Box<RequestSettings>),
    Check(CallState),
    /// Runs a call on the `arguments` that its check gave. With `is_repeat`, an earlier attempt may have started it.
    Run {
        call: CallState,
        arguments: String,
        is_repeat: bool,
    },
    Finish {
        call: CallState,
        arguments: String,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum TaskOutput {
    /// The transitions that a request led to. They are one string of JSON, so that no engine reorders a message.
    Requested {
        transitions: String,
        failure: Option<RequestFailure>,
    },
    /// A call's arguments and whether it needs an approval, or else its refusal.
    Checked(Result<(String, bool), StoredOutcome>),
    Ran(StoredOutcome),
}

/// Why a request failed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum RequestFailure {
    Api { status: u16, message: String, code: Option<String>, request_id: Option<String> },
    Transport(String),
    Reply(String),
    Setting(String),
    NothingToAnswer,
    OtherApi { conversation: Api, model: Api },
    UnknownTool(String),
    ListRefused(String),
}

impl Task {
    /// Whether it is safe to try again. Only running a tool that is neither `read_only` nor `idempotent` is not.
    pub fn may_repeat(&self) -> bool {
        !matches!(&self.kind, TaskKind::Run { call, .. } if !call.traits.may_repeat)
    }

    /// Whether it runs a tool that is not `read_only`. A cancelled run should wait for its real result.
    pub fn is_write(&self) -> bool {
        matches!(&self.kind, TaskKind::Run { call, .. } | TaskKind::Finish { call, .. } if !call.read_only)
    }

    /// A few words for a log, such as `run refund`.
    pub fn summary(&self) -> String {
        match &self.kind {
            TaskKind::Request(state, _) => format!("request {}", state.turns.saturating_add(1)),
            TaskKind::Check(call) => format!("check {}", crate::text::to_name(&call.name, 128)),
            TaskKind::Finish { call, .. } => format!("finish {}", crate::text::to_name(&call.name, 128)),
            TaskKind::Run { call, .. } => format!("run {}", crate::text::to_name(&call.name, 128)),
        }
    }

    /// Notes that an earlier attempt may have started. The model is then never told that the call did
    /// not run, and a task that may not [repeat](Self::may_repeat) is answered without running.
    pub fn mark_repeated(&mut self) {
        if let TaskKind::Run { is_repeat, .. } = &mut self.kind {
            *is_repeat = true;
        }
    }

    /// The result for a task whose own will never come. `reason` is a clause, such as `its worker was lost`.
    ///
    /// A request fails the run. A call is answered with the reason: as not started if it was being
    /// checked, and with an unknown outcome if it was to run.
    pub fn lost(&self, reason: &str) -> Finished {
        let output = match &self.kind {
            TaskKind::Request(..) => TaskOutput::Requested {
                transitions: "[]".into(),
                failure: Some(RequestFailure::Transport(reason.into())),
            },
            TaskKind::Check(_) => TaskOutput::Checked(Err(StoredOutcome(Outcome::error(hide_in_urls(&format!(
                "Not started: {reason}."
            )))))),
            TaskKind::Run { .. } | TaskKind::Finish { .. } => TaskOutput::Ran(StoredOutcome(unknown(reason))),
        };
        Finished { number: self.number, output }
    }
}

pub(super) fn unknown(reason: &str) -> Outcome {
    Outcome::error(hide_in_urls(&format!("Interrupted: {reason}. The call's outcome is unknown.")))
}

impl From<Error> for RequestFailure {
    fn from(error: Error) -> Self {
        match error {
            Error::Api(ApiError { status, message, code, request_id }) => {
                Self::Api { status, message, code, request_id }
            }
            // A client's own words can hold a URL with a key in it.
            Error::Transport(_) => Self::Transport("the worker's log has the cause".into()),
            Error::Reply(message) => Self::Reply(message),
            Error::Conversation(ConversationError::NothingToAnswer) => Self::NothingToAnswer,
            Error::Conversation(ConversationError::OtherApi { conversation, model }) => {
                Self::OtherApi { conversation, model }
            }
            Error::Tool(ToolError::UnknownName(name)) => Self::UnknownTool(name),
            Error::Tool(ToolError::ListRefused(reason)) => Self::ListRefused(reason),
            error => Self::Setting(error.to_string()),
        }
    }
}

impl From<RequestFailure> for Error {
    fn from(failure: RequestFailure) -> Self {
        match failure {
            RequestFailure::Api { status, message, code, request_id } => {
                Self::Api(ApiError { status, message, code, request_id })
            }
            RequestFailure::Transport(message) => Self::Transport(message.into()),
            RequestFailure::Reply(message) => Self::Reply(message),
            RequestFailure::Setting(message) => Self::Setting(message),
            RequestFailure::NothingToAnswer => ConversationError::NothingToAnswer.into(),
            RequestFailure::OtherApi { conversation, model } => {
                ConversationError::OtherApi { conversation, model }.into()
            }
            RequestFailure::UnknownTool(name) => ToolError::UnknownName(name).into(),
            RequestFailure::ListRefused(reason) => ToolError::ListRefused(reason).into(),
        }
    }
}
