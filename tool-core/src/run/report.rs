//! How a run ended.

use std::fmt;

use super::Pause;
use crate::text::printable;
use crate::{Error, Outcome, Usage};

/// How a run ended. Whatever it says, the conversation holds every finished turn and can be sent again.
#[derive(Debug)]
#[must_use = "a run may have failed or paused: look at `end`, or call `into_text`"]
#[non_exhaustive]
pub struct Report {
    /// Why it ended.
    pub end: End,
    /// The text of the model's last reply, or the result of a tool that [ended the run](crate::Context::end_run).
    pub text: String,
    /// The tokens of all its replies, also those before a pause and those of its sub-agents.
    pub usage: Usage,
    /// How many replies the model gave.
    pub turns: u32,
}

/// Why a run ended.
#[derive(Debug)]
#[non_exhaustive]
pub enum End {
    /// The model finished, or a tool [ended the run](crate::Context::end_run).
    Done,
    /// A call needs an approval or a result from outside, and the run has no approver.
    Paused(Pause),
    /// The run reached its limit of turns.
    TurnLimit,
    /// The run spent its token budget.
    TokenBudget,
    /// The run spent its time budget.
    TimeBudget,
    /// The run's cancellation signal came.
    Cancelled,
    /// The reply was cut off at `max_tokens`. None of its calls ran.
    MaxTokens,
    /// The conversation does not fit the model's context window.
    ContextFull,
    /// The model or a filter refused, with this explanation. The reply is not stored.
    Refused(String),
    /// The provider stopped for this other reason. None of the reply's calls ran.
    Stopped(String),
    /// A tool failed with [`Fatal`](crate::Fatal).
    Fatal(Outcome),
    /// A request could not be made or failed. The conversation is as it was before that request.
    Failed(Error),
    /// A hook [stopped](crate::NextTurn::stop) the run, for this reason.
    Halted(String),
    /// One call to this tool [kept giving the same result](crate::Runner::max_repeats).
    Repeating(String),
    /// The model gave no [final answer](crate::Runner::output) of the right type. These are the last one's faults.
    InvalidAnswer(String),
}

impl Report {
    /// The final text, if the model finished.
    ///
    /// # Errors
    ///
    /// The error of [`End::Failed`], or [`Error::Unfinished`] with any other end in it.
    pub fn into_text(self) -> Result<String, Error> {
        match self.end {
            End::Done => Ok(self.text),
            End::Failed(error) => Err(error),
            end => Err(Error::Unfinished(Box::new(end))),
        }
    }
}

impl End {
    /// What to do about this end, for an application that took it as an error.
    pub(crate) fn advice(&self) -> &'static str {
        match self {
            Self::Paused(_) => "; give it an `approver`, or match on `End::Paused` and decide its calls",
            _ => "",
        }
    }
}

impl fmt::Display for End {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Done => formatter.write_str("the model finished"),
            Self::Paused(_) => formatter.write_str("the run is waiting for an approval or a result"),
            Self::TurnLimit => formatter.write_str("the run reached its limit of turns"),
            Self::TokenBudget => formatter.write_str("the run spent its token budget"),
            Self::TimeBudget => formatter.write_str("the run spent its time budget"),
            Self::Cancelled => formatter.write_str("the run was cancelled"),
            Self::MaxTokens => formatter.write_str("the reply was cut off at `max_tokens`"),
            Self::ContextFull => formatter.write_str("the conversation does not fit the model's context window"),
            Self::Refused(reason) => write!(formatter, "the model refused: {}", printable(reason)),
            Self::Stopped(reason) => write!(formatter, "the provider stopped the reply: {}", printable(reason)),
            Self::Fatal(outcome) => write!(formatter, "a tool ended the run: {}", printable(outcome.text())),
            Self::Halted(reason) => write!(formatter, "a hook stopped the run: {}", printable(reason)),
            Self::Repeating(tool) => write!(formatter, "the model kept repeating a call to `{}`", printable(tool)),
            Self::InvalidAnswer(faults) => {
                write!(formatter, "the final answer does not fit its schema: {}", printable(faults))
            }
            Self::Failed(error) => error.fmt(formatter),
        }
    }
}
