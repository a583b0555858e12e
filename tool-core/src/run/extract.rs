//! Structured output: a value in place of an action.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::driver::Driver;
use super::machine::Machine;
use super::output::Typed;
use super::plan::Plan;
use super::state::State;
use super::{End, Report, Run, Runner};
use crate::{Conversation, Error, ToolChoice, Toolset, definitions, text};

/// Why a reply is rejected whose text holds half a surrogate pair.
pub(super) const NOT_UNICODE: &str = "- the reply is not valid Unicode";

/// Why [`Runner::extract`] or [`Report::into_output`] has no value.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ExtractError {
    /// The reply was cut off, at `max_tokens` or at the end of the context window.
    #[error("the reply was cut off")]
    Truncated {
        /// The reply's text.
        text: String,
    },
    /// The model or a filter refused.
    #[error("the model refused: {}", text::printable(.reason))]
    Refused {
        /// The reply's text.
        text: String,
        /// The provider's explanation.
        reason: String,
    },
    /// The reply does not fit the schema.
    #[error("the reply does not fit the schema:\n{}", .faults.lines().map(text::printable).collect::<Vec<_>>().join("\n"))]
    Invalid {
        /// The reply's text.
        text: String,
        /// Each fault with its path, one a line.
        faults: String,
    },
    /// There was no reply, or the run ended in another way, which [`Error::Unfinished`] holds.
    #[error(transparent)]
    Failed(Error),
}

impl Runner {
    /// Asks for a `T` through the provider's structured output, in one request without tools.
    ///
    /// The schema is rewritten and the reply checked as for a tool's arguments. The conversation is not changed.
    pub fn extract<'a, T>(&'a self, conversation: &'a Conversation) -> Run<'a, Result<T, ExtractError>>
    where
        T: DeserializeOwned + JsonSchema,
    {
        Run::new(move |options| async move {
            let (typed, schema) = Typed::new().map_err(ExtractError::Failed)?;
            let output =
                definitions::output_schema(self.model.api().dialect(), &schema, &mut self.plan.tools.current_budget());
            let output = Some(output.map_err(ExtractError::Failed)?);
            let mut plan = Plan { tools: Toolset::new(), output, answer: None, ..self.plan.clone() };
            plan.settings.tool_choice = ToolChoice::Auto;
            // Providers refuse these in a request without tools.
            for field in ["tool_choice", "parallel_tool_calls", "toolConfig"] {
                plan.settings.fields.remove(field);
            }

            let mut machine = Machine::new(plan, State::new(conversation.clone(), String::new()));
            let report = Driver::new(&mut machine, options, self.learned.clone(), None).drive().await;
            report.decode(|text| typed.decode(&schema, text, self.plan.tools.current_limits().argument_depth))
        })
    }
}

impl Report {
    /// The final answer of a runner that was given this type with [`Runner::output`].
    ///
    /// # Errors
    ///
    /// If the run did not end with a `T`.
    pub fn into_output<T: DeserializeOwned + JsonSchema>(self) -> Result<T, ExtractError> {
        let (typed, schema) = Typed::new().map_err(ExtractError::Failed)?;
        // The run has held the model's answer to its own limit of nesting.
        let decode = |text: &str| typed.decode(&schema, text, 127);
        // A tool that ends the run gives its value without the object that a model has to put around some types.
        self.decode(|text| {
            decode(text).or_else(|faults| typed.wrap(text).and_then(|text| decode(&text).ok()).ok_or(faults))
        })
    }

    fn decode<T>(self, decode: impl FnOnce(&str) -> Result<T, String>) -> Result<T, ExtractError> {
        let Self { end, text, .. } = self;
        match end {
            End::Done => decode(&text).map_err(|faults| ExtractError::Invalid { faults, text }),
            End::MaxTokens | End::ContextFull => Err(ExtractError::Truncated { text }),
            End::Refused(reason) => Err(ExtractError::Refused { text, reason }),
            End::InvalidAnswer(faults) => Err(ExtractError::Invalid { text, faults }),
            End::Stopped(faults) if faults == NOT_UNICODE => Err(ExtractError::Invalid { text, faults }),
            End::Stopped(reason) => {
                Err(ExtractError::Invalid { text, faults: format!("- the provider stopped the reply: {reason}") })
            }
            End::Failed(error) => Err(ExtractError::Failed(error)),
            end => Err(ExtractError::Failed(Error::Unfinished(Box::new(end)))),
        }
    }
}
