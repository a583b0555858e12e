//! Where one call stands.

use serde::{Deserialize, Serialize};

use super::stored::StoredOutcome;
use super::{NewCall, Transition};
use crate::{Call, Decision, Outcome};

pub(crate) const NOT_STARTED: &str = "Not started: the run ended before this call's turn came.";
pub(crate) const INTERRUPTED: &str = "Interrupted: the run ended while this call was running. Its outcome is unknown.";

/// Where a call stands. `docs/architecture.md` has the diagram.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    NotStarted,
    /// It needs an approval.
    Undecided,
    Approved,
    Denied,
    Answered,
    /// It is running, or was when its process stopped.
    Started,
}

/// One call of the open turn. Pauses store it, so a change to it needs a new version of their format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CallState {
    pub id: String,
    pub key: String,
    pub name: String,
    /// As the model sent them.
    pub arguments: String,
    pub read_only: bool,
    /// The arguments that an approval was asked for. From then on, the call runs on these or not at all.
    pub checked: Option<String>,
    #[serde(rename = "state")]
    pub status: Status,
    /// Present once it is denied or answered.
    pub result: Option<StoredOutcome>,
    /// How often it has been started. No call in a pause that can be resumed has been started without an answer.
    #[serde(skip)]
    pub attempts: u32,
}

impl CallState {
    pub fn new(call: &NewCall) -> Self {
        let NewCall { id, key, name, arguments, read_only } = call.clone();
        Self {
            id,
            key,
            name,
            arguments,
            read_only,
            checked: None,
            status: Status::NotStarted,
            result: None,
            attempts: 0,
        }
    }

    pub(super) fn apply(&mut self, transition: &Transition) -> Result<(), &'static str> {
        use Status::{Answered, Approved, Denied, NotStarted, Started, Undecided};

        self.status = match (self.status, transition) {
            (NotStarted | Undecided | Started, Transition::Waiting { arguments, .. }) => {
                self.checked = Some(arguments.clone());
                Undecided
            }
            (Undecided, Transition::Approved { .. }) => Approved,
            (Undecided, Transition::Denied { result, .. }) => {
                self.result = Some(result.clone());
                Denied
            }
            (NotStarted | Approved | Started, Transition::Started { .. }) => {
                self.attempts = self.attempts.saturating_add(1);
                Started
            }
            (NotStarted | Undecided | Approved | Started, Transition::Answered { result, .. }) => {
                self.result = Some(result.clone());
                Answered
            }
            _ => return Err("it does not fit where its call stands"),
        };
        Ok(())
    }

    /// The transition for a decision on this call, which is number `index` of its turn.
    pub fn decision(&self, index: usize, decision: Decision, error_bytes: usize) -> Transition {
        let Decision::Deny(reason) = decision else { return Transition::Approved { call: index } };
        let mut denial =
            Outcome::error(format!("Denied: this call was not approved, and did not run. {reason}").trim_end());
        denial.cut(error_bytes);
        let result = if self.attempts > 0 { Outcome::error(INTERRUPTED) } else { denial };
        Transition::Denied { call: index, result: StoredOutcome(result) }
    }

    /// Whether it has the fields that its status needs. One from storage may not.
    pub fn is_whole(&self) -> bool {
        match self.status {
            Status::NotStarted => self.result.is_none(),
            Status::Undecided | Status::Approved => self.checked.is_some() && self.result.is_none(),
            Status::Denied | Status::Answered => self.result.is_some(),
            Status::Started => true,
        }
    }

    pub fn is_answered(&self) -> bool {
        matches!(self.status, Status::Denied | Status::Answered)
    }

    pub fn is_approved(&self) -> bool {
        self.checked.is_some() && matches!(self.status, Status::Approved | Status::Started)
    }

    /// The call as the application sees it, with `arguments` if it has just been checked.
    pub fn to_call(&self, arguments: Option<&str>) -> Call {
        let arguments = arguments.or(self.checked.as_deref()).unwrap_or(&self.arguments).into();
        Call {
            id: self.id.clone(),
            key: self.key.clone(),
            name: self.name.clone(),
            arguments,
            read_only: self.read_only,
        }
    }

    /// Its result, or the answer that it gets if the run ends now.
    pub(super) fn into_outcome(self) -> Outcome {
        match self.result {
            Some(result) => result.0,
            None => Outcome::error(if self.attempts > 0 { INTERRUPTED } else { NOT_STARTED }),
        }
    }
}
