//! All that can happen to a run. Journals store these types, so a change to them needs a new version of that format.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Traits;
use super::stored::{self, StoredOutcome};
use crate::{Api, Conversation, End, Limits, Usage, json, wire};

/// One change to a run's state. A `call` is a place in the open turn.
///
/// It holds effects and not inputs, so it means the same under any tools and settings.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Transition {
    #[serde(rename = "reply")]
    Replied(Box<Replied>),
    #[serde(rename = "edit")]
    Edited(Edit),
    /// The hooks have seen the next request. `halted` is their reason if they ended the run.
    Prepared {
        edit: Option<Edit>,
        changes_tools: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        halted: Option<String>,
    },
    /// The final answer had these faults, and `edit` asks the model for another.
    Corrected {
        edit: Edit,
        faults: String,
    },
    /// A call needs an approval for these arguments. A denial is cut to `error_bytes`.
    Waiting {
        call: usize,
        arguments: String,
        #[serde(default = "default_error_bytes")]
        error_bytes: usize,
    },
    /// `arguments` is set if the approver changed them.
    Approved {
        call: usize,
        arguments: Option<String>,
    },
    Denied {
        call: usize,
        result: StoredOutcome,
    },
    Started {
        call: usize,
    },
    /// A call to an external tool is handed out, with these checked arguments.
    Requested {
        call: usize,
        arguments: String,
        error_bytes: usize,
    },
    /// A sub-agent starts on this task.
    Delegated {
        call: usize,
        api: Api,
        task: String,
    },
    /// A transition of a call's sub-agent.
    Nested {
        call: usize,
        transition: Box<Transition>,
    },
    /// A result has come from outside or from a sub-agent. The `after` hooks have yet to see it.
    Supplied {
        call: usize,
        result: StoredOutcome,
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

fn default_result_bytes() -> usize {
    Limits::default().result_bytes
}

fn default_error_bytes() -> usize {
    Limits::default().error_bytes
}

/// A change to the conversation: its first `kept` messages stay, and `messages` follow them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Edit {
    #[serde(default)]
    pub kept: usize,
    pub messages: Box<RawValue>,
}

/// A reply of the model. [`State`](super::State) has the fields of the same names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
    #[serde(default = "default_result_bytes")]
    pub result_bytes: usize,
    #[serde(default)]
    pub max_repeats: u32,
}

/// A call as a reply brings it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct NewCall {
    pub id: String,
    pub key: String,
    pub name: String,
    pub arguments: String,
    pub read_only: bool,
    #[serde(default)]
    pub traits: Traits,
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
    /// A tool ended the run as done.
    ByTool,
    Halted(String),
    Repeating(String),
    InvalidAnswer(String),
}

impl Edit {
    /// The change from `old` to `new`.
    pub fn between(old: &Conversation, new: &Conversation) -> Self {
        let kept = old.messages().zip(new.messages()).take_while(|(old, new)| old == new).count();
        Self { kept, messages: stored::raw(json::array(&new.messages().skip(kept).collect::<Vec<_>>())) }
    }

    pub fn append(conversation: &Conversation, messages: &[String]) -> Self {
        Self { kept: conversation.len(), messages: stored::raw(json::array(messages)) }
    }
}

impl Transition {
    /// The place of the call that it changes, if it changes one.
    pub fn call(&self) -> Option<usize> {
        match self {
            Self::Waiting { call, .. }
            | Self::Approved { call, .. }
            | Self::Requested { call, .. }
            | Self::Delegated { call, .. }
            | Self::Nested { call, .. }
            | Self::Supplied { call, .. }
            | Self::Denied { call, .. }
            | Self::Started { call }
            | Self::Answered { call, .. } => Some(*call),
            Self::Replied(_)
            | Self::Edited(_)
            | Self::Prepared { .. }
            | Self::Corrected { .. }
            | Self::Ended { .. } => None,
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
            End::Halted(reason) => Self::Halted(reason.clone()),
            End::Repeating(tool) => Self::Repeating(tool.clone()),
            End::InvalidAnswer(faults) => Self::InvalidAnswer(faults.clone()),
            End::Paused(_) | End::Failed(_) => return None,
        })
    }
}

impl From<Ending> for End {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Done | Ending::ByTool => Self::Done,
            Ending::Halted(reason) => Self::Halted(reason),
            Ending::Repeating(tool) => Self::Repeating(tool),
            Ending::InvalidAnswer(faults) => Self::InvalidAnswer(faults),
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
