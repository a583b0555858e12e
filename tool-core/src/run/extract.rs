//! Structured output: a value in place of an action.

use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::driver::Driver;
use super::machine::Machine;
use super::plan::Plan;
use super::state::State;
use super::{End, Report, Run, Runner};
use crate::arguments::{self, Faults};
use crate::decode::Decoder;
use crate::schema::{self, Kind, Origin, Schema};
use crate::{Conversation, Error, ToolChoice, Toolset, definitions, text};

/// Why a reply is rejected whose text holds half a surrogate pair.
pub(super) const NOT_UNICODE: &str = "- the reply is not valid Unicode";

/// Why [`Runner::extract`] has no value.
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
    /// There was no reply.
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
            let (schema, is_wrapped, decoder) = schema_of::<T>().map_err(ExtractError::Failed)?;
            let output =
                definitions::output_schema(self.model.api().dialect(), &schema, self.plan.tools.current_budget());
            let mut plan = Plan {
                tools: Toolset::new(),
                output: Some(output.map_err(ExtractError::Failed)?),
                ..self.plan.clone()
            };
            plan.settings.tool_choice = ToolChoice::Auto;
            // Providers refuse these in a request without tools.
            for field in ["tool_choice", "parallel_tool_calls", "toolConfig"] {
                plan.settings.fields.remove(field);
            }

            let mut machine = Machine::new(plan, State::new(conversation.clone(), String::new()));
            let Report { end, text, .. } = Driver::new(&mut machine, options, self.learned.clone(), None).drive().await;
            let depth = self.plan.tools.current_limits().argument_depth;
            match end {
                End::Done => decode(&schema, is_wrapped, &decoder, &text, depth)
                    .map_err(|faults| ExtractError::Invalid { faults: faults.to_string().trim_start().into(), text }),
                End::MaxTokens | End::ContextFull => Err(ExtractError::Truncated { text }),
                End::Refused(reason) => Err(ExtractError::Refused { text, reason }),
                End::Stopped(faults) if faults == NOT_UNICODE => Err(ExtractError::Invalid { text, faults }),
                End::Stopped(reason) => {
                    Err(ExtractError::Invalid { text, faults: format!("- the provider stopped the reply: {reason}") })
                }
                End::Failed(error) => Err(ExtractError::Failed(error)),
                end => Err(ExtractError::Failed(Error::Unfinished(Box::new(end)))),
            }
        })
    }
}

/// The schema of `T`, or, if that is not an object with listed properties, of an object that holds one as `value`.
fn schema_of<T: DeserializeOwned + JsonSchema>() -> Result<(Schema, bool, Decoder), Error> {
    let unusable = |reason| Error::Tool(crate::ToolError::OutputType(reason));
    let read = |document: &Value| schema::read(document, Origin::Rust).map_err(unusable);
    let document = crate::decode::document(Default::default(), SchemaGenerator::subschema_for::<T>);
    let (root, definitions) = (&document["allOf"][0], &document["$defs"]);
    let (plain, decoder) = (read(&document)?, Decoder::of::<T>().map_err(unusable)?);
    if !plain.is_wrapped()
        && matches!(&plain.resolve(&plain.root).kind, Kind::Object(object) if object.strict_form.is_none())
    {
        return Ok((plain, false, decoder));
    }
    let holder =
        json!({ "type": "object", "properties": { "value": root }, "required": ["value"], "$defs": definitions });
    Ok((read(&holder)?, true, decoder))
}

fn decode<T: DeserializeOwned>(
    schema: &Schema,
    is_wrapped: bool,
    decoder: &Decoder,
    text: &str,
    depth: usize,
) -> Result<T, Faults> {
    if matches!(text.trim(), "" | "null") {
        return Err(Faults::one("the reply has no JSON object".into()));
    }
    let checked = arguments::check(schema, text, depth)?;
    let range = checked.values.first().filter(|_| is_wrapped).cloned().unwrap_or(0..checked.text.len());
    let mut faults = Faults::default();
    decoder.decode(&checked.text[range], &checked.text, &mut faults).ok_or(faults)
}
