//! What a journal's lines say. A change to these types needs a new version.
//!
//! They hold effects and not inputs, so a file means the same whatever tools and settings open it.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::run::stored::StoredResult;
use crate::{Api, Call, End, Limits, Usage};

/// The version that is written. Each earlier one is read too, also in the same file.
pub(super) const VERSION: u32 = 2;

/// A call is named by its place in the latest reply.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Record {
    Start {
        api: Api,
        messages: Box<RawValue>,
    },
    /// Begins a run. `input` is a hash that tells the same input from another.
    User {
        key: String,
        input: String,
        message: Box<RawValue>,
    },
    Reply(Reply),
    /// The whole conversation after a trim, the removal of thinking or files, or mending before a run.
    Edit {
        messages: Box<RawValue>,
    },
    Waiting {
        call: usize,
        arguments: String,
        /// The limit on the text of a denial. Version 1 lacks it.
        #[serde(default = "default_error_bytes")]
        error_bytes: usize,
    },
    Approved {
        call: usize,
    },
    Denied {
        call: usize,
        result: StoredResult,
    },
    Started {
        call: usize,
    },
    Result {
        call: usize,
        result: StoredResult,
    },
    /// Finishes a run. `reason` is for people.
    End {
        reason: String,
        /// The end that the caller is to be told of. An abandoned run has none, and version 1 lacks it.
        stop: Option<Stop>,
    },
    /// The caller knows that the last run has finished.
    Acknowledged {},
}

fn default_error_bytes() -> usize {
    Limits::default().error_bytes
}

#[derive(Serialize, Deserialize)]
pub(super) struct Reply {
    pub messages: Vec<Box<RawValue>>,
    pub calls: Vec<Call>,
    /// The run's text and usage so far.
    pub text: String,
    pub usage: Usage,
    /// Set if the run ends with this reply. None of its calls may then run.
    pub stop: Option<Stop>,
    pub continues: bool,
    pub carried: Option<(String, String)>,
    pub partial: Option<String>,
    pub turn_bytes: usize,
}

/// The ends that finish a run.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stop {
    Done,
    MaxTokens,
    ContextFull,
    Refused(String),
    Other(String),
    TurnLimit,
    TokenBudget,
    TimeBudget,
    Cancelled,
    Fatal(StoredResult),
}

impl From<&End> for Stop {
    fn from(end: &End) -> Self {
        match end {
            End::Done => Self::Done,
            End::MaxTokens => Self::MaxTokens,
            End::ContextFull => Self::ContextFull,
            End::Refused(reason) => Self::Refused(reason.clone()),
            End::Stopped(reason) => Self::Other(reason.clone()),
            End::TurnLimit => Self::TurnLimit,
            End::TokenBudget => Self::TokenBudget,
            End::TimeBudget => Self::TimeBudget,
            End::Cancelled => Self::Cancelled,
            End::Fatal(outcome) => Self::Fatal(outcome.into()),
            End::Paused(_) | End::Failed(_) => Self::Other(end.to_string()),
        }
    }
}

impl From<Stop> for End {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Done => Self::Done,
            Stop::MaxTokens => Self::MaxTokens,
            Stop::ContextFull => Self::ContextFull,
            Stop::Refused(reason) => Self::Refused(reason),
            Stop::Other(reason) => Self::Stopped(reason),
            Stop::TurnLimit => Self::TurnLimit,
            Stop::TokenBudget => Self::TokenBudget,
            Stop::TimeBudget => Self::TimeBudget,
            Stop::Cancelled => Self::Cancelled,
            Stop::Fatal(result) => Self::Fatal(result.into()),
        }
    }
}

/// JSON that the library wrote or checked, on one line.
pub(super) fn raw(json: &str) -> Box<RawValue> {
    RawValue::from_string(json.replace(['\n', '\r'], " ")).unwrap_or_default()
}
