//! All that can happen to a run. Journals store these types, so a change to them needs a new version of that format.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::stored::{self, StoredOutcome};
use crate::{Conversation, End, Limits, Usage, wire};

/// One change to a run's state. A `call` is a place in the open turn.
///
/// It holds effects and not inputs, so it means the same under any tools and settings.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Transition {
    #[serde(rename = "reply")]
    Replied(Box<Replied>),
    /// The conversation has been changed to these messages.
    #[serde(rename = "edit")]
    Edited {
        messages: Box<RawValue>,
    },
    /// A call needs an approval for these arguments. A denial is cut to `error_bytes`.
    Waiting {
        call: usize,
        arguments: String,
        #[serde(default = "default_error_bytes")]
        error_bytes: usize,
    },
    Approved {
        call: usize,
    },
    Denied {
        call: usize,
        result: StoredOutcome,
    },
    Started {
        call: usize,
    },
    #[serde(rename = "result")]
    Answered {
        call: usize,
        result: StoredOutcome,
    },
    /// The run is finished. `reason` is for people. An abandoned run has no `ending`.
    #[serde(rename = "end")]
    Ended {
        reason: String,
        #[serde(rename = "stop")]
        ending: Option<Ending>,
    },
}

fn default_error_bytes() -> usize {
    Limits::default().error_bytes
}

/// A reply of the model. [`State`](super::State) has the fields of the same names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Replied {
    /// Empty for a reply that is not kept.
    #[serde(with = "stored::raw_messages")]
    pub messages: wire::Turn,
    pub calls: Vec<NewCall>,
    pub text: String,
    /// The tokens of the whole run so far.
    #[serde(with = "stored::StoredUsage")]
    pub usage: Usage,
    /// Set if the run ends with this reply. None of its calls may then run.
    #[serde(rename = "stop")]
    pub ending: Option<Ending>,
    pub continues: bool,
    pub carried: Option<(String, String)>,
    pub partial: Option<String>,
    pub turn_bytes: usize,
}

/// A call as a reply brings it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct NewCall {
    pub id: String,
    pub key: String,
    pub name: String,
    pub arguments: String,
    pub read_only: bool,
}

/// An [`End`] that finishes a run. A run that has paused or failed can still be resumed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ending {
    Done,
    MaxTokens,
    ContextFull,
    Refused(String),
    #[serde(rename = "other")]
    Stopped(String),
    TurnLimit,
    TokenBudget,
    TimeBudget,
    Cancelled,
    Fatal(StoredOutcome),
}

impl Transition {
    pub fn edited(conversation: &Conversation) -> Self {
        Self::Edited { messages: stored::raw(conversation.to_json()) }
    }

    /// The place of the call that it changes, if it changes one.
    pub fn call(&self) -> Option<usize> {
        match self {
            Self::Waiting { call, .. }
            | Self::Approved { call }
            | Self::Denied { call, .. }
            | Self::Started { call }
            | Self::Answered { call, .. } => Some(*call),
            Self::Replied(_) | Self::Edited { .. } | Self::Ended { .. } => None,
        }
    }

    /// The place and the outcome of the call that it answers, if it answers one.
    pub fn answer(&self) -> Option<(usize, &crate::Outcome)> {
        match self {
            Self::Denied { call, result } | Self::Answered { call, result } => Some((*call, &result.0)),
            _ => None,
        }
    }
}

impl Ending {
    pub fn of(end: &End) -> Option<Self> {
        Some(match end {
            End::Done => Self::Done,
            End::MaxTokens => Self::MaxTokens,
            End::ContextFull => Self::ContextFull,
            End::Refused(reason) => Self::Refused(reason.clone()),
            End::Stopped(reason) => Self::Stopped(reason.clone()),
            End::TurnLimit => Self::TurnLimit,
            End::TokenBudget => Self::TokenBudget,
            End::TimeBudget => Self::TimeBudget,
            End::Cancelled => Self::Cancelled,
            End::Fatal(outcome) => Self::Fatal(StoredOutcome(outcome.clone())),
            End::Paused(_) | End::Failed(_) => return None,
        })
    }
}

impl From<Ending> for End {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Done => Self::Done,
            Ending::MaxTokens => Self::MaxTokens,
            Ending::ContextFull => Self::ContextFull,
            Ending::Refused(reason) => Self::Refused(reason),
            Ending::Stopped(reason) => Self::Stopped(reason),
            Ending::TurnLimit => Self::TurnLimit,
            Ending::TokenBudget => Self::TokenBudget,
            Ending::TimeBudget => Self::TimeBudget,
            Ending::Cancelled => Self::Cancelled,
            Ending::Fatal(result) => Self::Fatal(result.0),
        }
    }
}
