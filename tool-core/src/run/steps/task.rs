//! What crosses between a workflow and its workers. Engines keep it, so a change must still read the old form.

use serde::{Deserialize, Serialize};

use crate::run::stored::StoredResult;
use crate::secrets::hide_in_urls;
use crate::{ApiError, Call, Error, Outcome};

/// Work for a worker: sending a request, checking a call and asking its hooks, or running a call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task(pub(super) Work);

/// What came of a [`Task`]. It holds no error's causes and no panic's text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finished(pub(super) Done);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Work {
    Send { number: u32, body: String },
    Admit(Ticket),
    Run(Ticket),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Ticket {
    pub call: Call,
    pub checked: Option<String>,
    pub approved: bool,
    pub may_repeat: bool,
    pub was_started: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Done {
    Replied { number: u32, reply: Result<String, Failure> },
    Admitted { key: String, arguments: String, needs_approval: bool },
    Refused { key: String, result: StoredResult },
    Answered { key: String, result: StoredResult },
}

/// Why a request failed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Failure {
    Api { status: u16, message: String, code: Option<String>, request_id: Option<String> },
    Transport(String),
    Reply(String),
    Setting(String),
}

impl Task {
    /// Whether it is safe to try again. Only running a tool that is neither `read_only` nor `idempotent` is not.
    pub fn may_repeat(&self) -> bool {
        !matches!(&self.0, Work::Run(ticket) if !ticket.may_repeat)
    }

    /// Whether it runs a tool that is not `read_only`. A cancelled run should wait for its real result.
    pub fn is_write(&self) -> bool {
        matches!(&self.0, Work::Run(ticket) if !ticket.call.read_only)
    }

    /// A few words for a log, such as `run refund`.
    pub fn summary(&self) -> String {
        let name = |ticket: &Ticket| crate::text::to_name(&ticket.call.name, 128).to_string();
        match &self.0 {
            Work::Send { number, .. } => format!("request {number}"),
            Work::Admit(ticket) => format!("check {}", name(ticket)),
            Work::Run(ticket) => format!("run {}", name(ticket)),
        }
    }

    /// Notes that an earlier attempt may have started. The model is then never told that the call did
    /// not run, and a task that may not [repeat](Self::may_repeat) is answered without running.
    pub fn mark_repeated(&mut self) {
        if let Work::Run(ticket) = &mut self.0 {
            ticket.was_started = true;
        }
    }

    /// The result for a task whose own will never come. `reason` is a clause, such as `its worker was lost`.
    ///
    /// A request fails the run. A call is answered with the reason: as not started if it was being
    /// checked, and with an unknown outcome if it was to run.
    pub fn lost(&self, reason: &str) -> Finished {
        Finished(match &self.0 {
            Work::Send { number, .. } => {
                Done::Replied { number: *number, reply: Err(Failure::Transport(reason.into())) }
            }
            Work::Admit(ticket) => ticket.refused(&Outcome::error(hide_in_urls(&format!("Not started: {reason}.")))),
            Work::Run(ticket) => ticket.answered(&unknown(reason)),
        })
    }
}

impl Ticket {
    pub fn refused(&self, outcome: &Outcome) -> Done {
        Done::Refused { key: self.call.key.clone(), result: outcome.into() }
    }

    pub fn answered(&self, outcome: &Outcome) -> Done {
        Done::Answered { key: self.call.key.clone(), result: outcome.into() }
    }
}

pub(super) fn unknown(reason: &str) -> Outcome {
    Outcome::error(hide_in_urls(&format!("Interrupted: {reason}. The call's outcome is unknown.")))
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Api(ApiError { status, message, code, request_id }) => {
                Self::Api { status, message, code, request_id }
            }
            // A client's own words can hold a URL with a key in it.
            Error::Transport(_) => Self::Transport("the worker's log has the cause".into()),
            Error::Reply(message) => Self::Reply(message),
            error => Self::Setting(error.to_string()),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Api { status, message, code, request_id } => {
                Self::Api(ApiError { status, message, code, request_id })
            }
            Failure::Transport(message) => Self::Transport(message.into()),
            Failure::Reply(message) => Self::Reply(message),
            Failure::Setting(message) => Self::Setting(message),
        }
    }
}
