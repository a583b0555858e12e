//! The type of a run's final answer.

use std::marker::PhantomData;
use std::sync::Arc;

use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::arguments::{self, Faults};
use crate::decode::Decoder;
use crate::schema::{self, Kind, Origin, Schema};
use crate::tool::INVALID_ARGUMENTS;
use crate::{Error, Outcome, Runner, Tool, ToolError, Toolset};

/// The tool through which a model answers where structured output would keep it from calling tools.
pub(super) const ANSWER_TOOL: &str = "final_answer";
const DESCRIPTION: &str = "Give your final answer. This ends the conversation, so call it last, and only once.";

/// Decodes a model's JSON into a `T`.
pub(super) struct Typed<T> {
    /// Whether the model writes an object with the `T` as its `value`, as it must unless `T` is one with listed fields.
    is_wrapped: bool,
    decoder: Decoder,
    value: PhantomData<fn() -> T>,
}

/// What a run knows of the type of its final answer.
pub(super) struct AnswerType {
    /// Only the answer tool. The application's hooks do not see its calls.
    pub tools: Toolset,
    pub schema: Arc<Schema>,
    pub check: Arc<Check>,
    pub is_wrapped: bool,
}

/// Gives the faults of an answer, one a line.
type Check = dyn Fn(&str) -> Option<String> + Send + Sync;

impl<T: DeserializeOwned + JsonSchema> Typed<T> {
    /// The decoder, and the schema that the model has to follow.
    pub fn new() -> Result<(Self, Schema), Error> {
        let unusable = |reason| Error::Tool(ToolError::OutputType(reason));
        let read = |document: &Value| schema::read(document, Origin::Rust).map_err(unusable);
        let document = crate::decode::document(Default::default(), SchemaGenerator::subschema_for::<T>);
        let (plain, decoder) = (read(&document)?, Decoder::of::<T>().map_err(unusable)?);
        let is_wrapped = plain.is_wrapped()
            || !matches!(&plain.resolve(&plain.root).kind, Kind::Object(object) if object.strict_form.is_none());
        let (root, definitions) = (&document["allOf"][0], &document["$defs"]);
        let wrapper = || json!({ "type": "object", "properties": { "value": root }, "required": ["value"], "$defs": definitions });
        Ok((Self { is_wrapped, decoder, value: PhantomData }, if is_wrapped { read(&wrapper())? } else { plain }))
    }

    /// The value, or its faults, one a line.
    pub fn decode(&self, schema: &Schema, text: &str, depth: usize) -> Result<T, String> {
        if matches!(text.trim(), "" | "null") {
            return Err("- the reply has no JSON object".into());
        }
        let lines = |faults: Faults| faults.to_string().trim_start().to_owned();
        let checked = arguments::check(schema, text, depth).map_err(lines)?;
        let range = checked.values.first().filter(|_| self.is_wrapped).cloned().unwrap_or(0..checked.text.len());
        let mut faults = Faults::default();
        self.decoder.decode(&checked.text[range], &checked.text, &mut faults).ok_or_else(|| lines(faults))
    }

    /// A tool's result as the model would have written it, if that differs.
    pub fn wrap(&self, text: &str) -> Option<String> {
        let value = if crate::json::validate(text).is_ok() { text.into() } else { crate::json::quote(text) };
        self.is_wrapped.then(|| format!(r#"{{"value":{value}}}"#))
    }
}

impl Runner {
    /// Makes its runs end with a `T`, which [`Report::into_output`](crate::Report::into_output) gives.
    ///
    /// It asks through the provider's structured output where that works beside tools, and otherwise lists a tool
    /// named `final_answer`. An answer that does not fit goes back to the model with its faults, twice at most.
    ///
    /// # Errors
    ///
    /// [`Error::Tool`] if `T` has a schema that cannot be enforced.
    pub fn output<T: DeserializeOwned + JsonSchema + 'static>(mut self) -> Result<Self, Error> {
        let ((typed, schema), depth) = (Typed::<T>::new()?, self.plan.tools.current_limits().argument_depth);
        let (schema, is_wrapped) = (Arc::new(schema), typed.is_wrapped);
        let own_schema = Arc::clone(&schema);
        let check = Arc::new(move |text: &str| typed.decode(&own_schema, text, depth).err());
        let tool_check = Arc::clone(&check);
        let tool = Tool::of_text(ANSWER_TOOL, DESCRIPTION, Arc::clone(&schema), move |text| match tool_check(text) {
            Some(faults) => Outcome::error(format!("{INVALID_ARGUMENTS}\n{faults}")),
            None => Outcome::success("The answer is accepted."),
        });
        // It counts as a write, so that it waits for the calls before it, and is held back if one of those fails.
        let tools = Toolset::new().with(tool.idempotent(true).strict(true))?;
        self.plan.answer = Some(Arc::new(AnswerType { tools, schema, check, is_wrapped }));
        Ok(self)
    }
}
