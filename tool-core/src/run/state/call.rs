//! Where one call stands.

use serde::{Deserialize, Serialize};

use super::stored::StoredOutcome;
use super::{NewCall, State, Transition};
use crate::tool::Body;
use crate::{Call, Conversation, ConversationError, Decision, Outcome, Tool, json, text};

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
    /// Its tool or sub-agent is running, or was when the run stopped.
    Started,
    /// It needs a result from outside.
    Requested,
    /// It has a result that the `after` hooks have yet to see.
    Supplied,
}

/// What a run needs to know of a call's tool. It is stored, because a workflow may not have the tool itself.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Traits {
    pub kind: Kind,
    /// Whether running it twice does no more than running it once.
    pub may_repeat: bool,
    pub polled: bool,
    pub has_hooks: bool,
}

/// Who answers a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    #[default]
    Function,
    External,
    Agent,
    /// The run itself: the call's arguments are its final answer.
    Answer,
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
    pub traits: Traits,
    pub status: Status,
    /// The arguments that were shown to someone outside the run. From then on, the call runs on these or not at all.
    pub checked: Option<String>,
    /// How often it has been started.
    pub attempts: u32,
    /// The state of its sub-agent, until that has a result.
    pub agent: Option<Box<State>>,
    /// Present once it is supplied, denied or answered.
    pub result: Option<StoredOutcome>,
    /// What the model reads after the result, if the approver changed the arguments.
    pub note: Option<String>,
    /// Whether it was denied in a pause, so that its event is still to come.
    pub is_unannounced: bool,
}

impl Traits {
    pub fn of(tool: &Tool) -> Self {
        let kind = match tool.body {
            Body::Function => Kind::Function,
            Body::External => Kind::External,
            Body::Agent(_) => Kind::Agent,
        };
        let may_repeat = tool.is_read_only() || tool.is_idempotent();
        Self { kind, may_repeat, polled: tool.polled, has_hooks: !tool.hooks.is_empty() }
    }
}

impl CallState {
    pub fn new(call: &NewCall) -> Self {
        let NewCall { id, key, name, arguments, read_only, traits } = call.clone();
        let (checked, attempts, agent, result, note, is_unannounced) = Default::default();
        let status = Status::NotStarted;
        Self {
            id,
            key,
            name,
            arguments,
            read_only,
            traits,
            status,
            checked,
            attempts,
            agent,
            result,
            note,
            is_unannounced,
        }
    }

    pub(super) fn apply(&mut self, transition: &Transition) -> Result<(), String> {
        use Status::{Answered, Approved, Denied, NotStarted, Requested, Started, Supplied, Undecided};

        self.status = match (self.status, transition) {
            (NotStarted | Undecided | Started, Transition::Waiting { arguments, .. }) => {
                self.checked = Some(arguments.clone());
                Undecided
            }
            (Undecided, Transition::Approved { arguments, .. }) => {
                if let Some(arguments) = arguments {
                    self.note = self.checked.replace(arguments.clone()).and_then(|shown| changes(&shown, arguments));
                }
                Approved
            }
            (NotStarted | Approved | Started, Transition::Started { .. }) => Started,
            (NotStarted | Approved, Transition::Requested { arguments, .. }) => {
                self.checked = Some(arguments.clone());
                Requested
            }
            (NotStarted | Approved, Transition::Delegated { api, task, .. }) if self.agent.is_none() => {
                let mut conversation = Conversation::new(*api);
                conversation.user(task).map_err(|error| error.to_string())?;
                self.agent = Some(Box::new(State::new(conversation, self.key.clone())));
                Started
            }
            (Started, Transition::Nested { transition, .. }) => {
                self.agent.as_mut().ok_or("its call has no sub-agent")?.apply(transition)?;
                Started
            }
            (Undecided | Requested, Transition::Denied { .. }) => Denied,
            (Started | Requested, Transition::Supplied { .. }) => Supplied,
            (status, Transition::Answered { .. }) if !matches!(status, Denied | Answered) => Answered,
            _ => return Err("it does not fit where its call stands".into()),
        };
        match transition {
            Transition::Started { .. } | Transition::Delegated { .. } => {
                self.attempts = self.attempts.saturating_add(1)
            }
            Transition::Denied { result, .. }
            | Transition::Supplied { result, .. }
            | Transition::Answered { result, .. } => {
                self.result = Some(result.clone());
            }
            _ => {}
        }
        Ok(())
    }

    /// The transition for a decision on this call, which is number `call` of its turn.
    pub fn decision(
        &self,
        call: usize,
        decision: Decision,
        error_bytes: usize,
    ) -> Result<Transition, ConversationError> {
        Ok(match (decision, self.status == Status::Requested) {
            (Decision::Approve, false) => Transition::Approved { call, arguments: None },
            (Decision::ApproveWith(arguments), false) => Transition::Approved {
                call,
                arguments: Some(arguments).filter(|new| self.checked.as_ref() != Some(new)),
            },
            (Decision::Answer(mut outcome), true) => {
                if outcome.is_error() {
                    outcome.mask(|text| text);
                }
                Transition::Supplied { call, result: StoredOutcome(outcome) }
            }
            (Decision::Deny(reason), _) => {
                let mut denial =
                    Outcome::error(format!("Denied: this call was not approved, and did not run. {reason}").trim_end());
                denial.cut(error_bytes);
                Transition::Denied {
                    call,
                    result: StoredOutcome(if self.attempts > 0 { Outcome::error(INTERRUPTED) } else { denial }),
                }
            }
            (_, true) => {
                return Err(ConversationError::WrongDecision("the call needs a result, and was only approved"));
            }
            (_, false) => {
                return Err(ConversationError::WrongDecision("the call needs an approval, and was given a result"));
            }
        })
    }

    /// Whether it has the fields that its status needs. One from storage may not.
    pub fn is_whole(&self) -> bool {
        match self.status {
            Status::NotStarted | Status::Started => self.result.is_none(),
            Status::Undecided | Status::Approved | Status::Requested => self.checked.is_some() && self.result.is_none(),
            Status::Denied | Status::Answered | Status::Supplied => self.result.is_some() && self.agent.is_none(),
        }
    }

    pub fn is_answered(&self) -> bool {
        matches!(self.status, Status::Denied | Status::Answered)
    }

    pub fn is_approved(&self) -> bool {
        self.checked.is_some() && matches!(self.status, Status::Approved | Status::Started)
    }

    /// Whether it waits for an approval or a result from outside the run.
    pub fn is_waiting(&self) -> bool {
        matches!(self.status, Status::Undecided | Status::Requested)
    }

    /// The state of its sub-agent, while that may go on.
    pub fn running_agent(&self) -> Option<&State> {
        self.agent.as_deref().filter(|_| self.status == Status::Started)
    }

    /// The call as the application sees it, with `arguments` if it has just been checked.
    pub fn to_call(&self, arguments: Option<&str>) -> Call {
        Call {
            id: self.id.clone(),
            key: self.key.clone(),
            name: self.name.clone(),
            arguments: arguments.or(self.checked.as_deref()).unwrap_or(&self.arguments).into(),
            read_only: self.read_only,
            needs_result: self.status == Status::Requested,
        }
    }

    /// The answer to a call that may have had its effect, if it gets no other. `None` if it has not been handed on.
    pub fn unfinished_outcome(&self) -> Option<Outcome> {
        match (self.status, &self.result) {
            // The model never reads a result that a hook has not passed.
            (Status::Supplied, Some(result)) if !self.traits.has_hooks => Some(result.0.clone()),
            (Status::Requested | Status::Supplied, _) => Some(Outcome::error(INTERRUPTED)),
            _ => None,
        }
    }

    /// Takes its result, or the answer that it gets if the run ends now.
    pub(super) fn take_outcome(&mut self) -> Outcome {
        let result =
            if self.is_answered() { self.result.take().map(|result| result.0) } else { self.unfinished_outcome() };
        result.unwrap_or_else(|| Outcome::error(if self.attempts > 0 { INTERRUPTED } else { NOT_STARTED }))
    }
}

/// Tells the model what an approver changed. The other arguments are left out, since a hook may have added secrets.
fn changes(shown: &str, approved: &str) -> Option<String> {
    let (shown, approved) = (json::object(shown), json::object(approved));
    let is_same = |name: &str| {
        let [old, new] = [&shown, &approved].map(|object| object.get(name).map(crate::schema::canonical));
        old == new
    };
    let mut changed = json::Object::new();
    for (name, _) in shown.members().chain(approved.members()).filter(|(name, _)| !is_same(name)) {
        changed.set(name, approved.get(name).unwrap_or("null"));
    }
    (changed.len() > 0)
        .then(|| format!("[The approver changed these arguments: {}]", text::excerpt(&changed.finish(), 2_000)))
}
