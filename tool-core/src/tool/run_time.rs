//! Tools whose schemas are known only at run time.

use std::sync::Arc;

use serde_json::Value;

use super::decode::{Arguments, Param};
use super::job::Job;
use super::{Context, Outcome, Output, Tool, returns};
use crate::schema::{self, Origin, Schema, Types};
use crate::{Error, ToolError};

impl Tool {
    /// A tool known only at run time. Its schema is rewritten and enforced like any other.
    ///
    /// The handler's `Ok` is sent as a `#[tool]` function's is. Its `Err` is text, or converts into a boxed error.
    ///
    /// ```
    /// use tool_core::serde_json::{Value, json};
    /// use tool_core::{Tool, Toolset};
    ///
    /// let schema = json!({ "type": "object", "properties": { "text": { "type": "string" } } });
    /// let echo = Tool::from_schema("echo", "Say it back.", schema, |arguments: Value| async move {
    ///     Ok::<_, String>(arguments)
    /// })?;
    /// let tools = Toolset::new().with(echo.read_only(true))?;
    /// # Ok::<(), tool_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`ToolError::Invalid`] if the name is empty, or the schema cannot be read, fits no object, or has a constraint
    /// that cannot be enforced. Some, such as `not` and `if`, need the `jsonschema` feature.
    pub fn from_schema<F, T, E>(
        name: impl Into<String>,
        description: impl Into<String>,
        schema: Value,
        handler: impl Fn(Value) -> F + Send + Sync + 'static,
    ) -> Result<Self, Error>
    where
        F: Future<Output = Result<T, E>> + Send + 'static,
        T: Output + 'static,
        E: Into<Box<dyn std::error::Error + Send + Sync>>,
    {
        Self::from_schema_with(name, description, schema, move |arguments, _| handler(arguments))
    }

    /// Like [`from_schema`](Self::from_schema), for a handler that takes the call's [`Context`].
    ///
    /// # Errors
    ///
    /// As for [`from_schema`](Self::from_schema).
    pub fn from_schema_with<F, T, E>(
        name: impl Into<String>,
        description: impl Into<String>,
        schema: Value,
        handler: impl Fn(Value, Context) -> F + Send + Sync + 'static,
    ) -> Result<Self, Error>
    where
        F: Future<Output = Result<T, E>> + Send + 'static,
        T: Output + 'static,
        E: Into<Box<dyn std::error::Error + Send + Sync>>,
    {
        let handler = Arc::new(handler);
        let start = move |arguments: &mut Arguments<'_>| {
            let (value, context, handler) = (arguments.decode()?, Context::take(arguments)?, Arc::clone(&handler));
            // The handler is called inside the job, which starts only after any approval.
            Some(Job::future(async move {
                handler(value, context).await.map_or_else(|error| Outcome::from_error(&*error.into()), returns::of_any)
            }))
        };
        let name = name.into();
        let schema = read(&name, schema, true).map_err(|reason| ToolError::invalid(&name, reason))?;
        Ok(Self::new(name, description.into(), schema, Arc::new(start)))
    }

    /// A tool without a body, which a browser, a person or a job queue answers.
    ///
    /// A run checks its calls like any other, and then hands them to its approver, or pauses. Give each its result
    /// with `Decision::Answer`. Outside a run, a call to it is an error.
    ///
    /// # Errors
    ///
    /// As for [`from_schema`](Self::from_schema).
    pub fn external(name: impl Into<String>, description: impl Into<String>, schema: Value) -> Result<Self, Error> {
        let refuse = |_| async { Err::<(), _>("The tool did not run: only a run can have it answered from outside.") };
        Ok(Self { body: super::Body::External, ..Self::from_schema(name, description, schema, refuse)? })
    }

    /// A tool whose outcome is a function of its checked arguments.
    pub(crate) fn of_text(
        name: &str,
        description: &str,
        schema: Arc<Schema>,
        answer: impl Fn(&str) -> Outcome + Send + Sync + 'static,
    ) -> Self {
        let start = move |arguments: &mut Arguments<'_>| {
            let outcome = answer(arguments.decode::<Box<serde_json::value::RawValue>>()?.get());
            Some(Job::future(std::future::ready(outcome)))
        };
        Self::new(name.into(), description.into(), schema, Arc::new(start))
    }

    /// A tool of an MCP server. The server checks arguments too, so what we cannot enforce is only noted.
    #[cfg(feature = "mcp")]
    pub(crate) fn imported(
        name: String,
        description: String,
        schema: Value,
        start: super::StartFn,
    ) -> Result<Self, Error> {
        let schema = read(&name, schema, false).map_err(|reason| ToolError::invalid(&name, reason))?;
        Ok(Self::new(name, description, schema, start))
    }
}

fn read(name: &str, document: Value, must_enforce: bool) -> Result<Schema, String> {
    let document = schema::shallow(document)?;
    let mut schema = schema::read_model(&as_arguments(document.clone())?, Origin::RunTime)?;
    if !schema.types(&schema.root).meets(Types::OBJECT) {
        return Err("no JSON object fits its schema".into());
    }
    if must_enforce {
        // Against the schema as it was given: a narrower root would let more past a `not` that refers to it.
        schema.enforce(&document)?;
    }
    if name.is_empty() { Err("its name is empty".into()) } else { Ok(schema) }
}

/// Adds what the root of a tool's schema implies: that it is an object, and closed if it lists no parameters.
fn as_arguments(mut document: Value) -> Result<Value, String> {
    let root = document.as_object_mut().ok_or("its schema must be a JSON object")?;
    root.entry("type").or_insert("object".into());
    // An empty `properties` and nothing else is how a tool without parameters is written.
    let opens = [
        "additionalProperties",
        "unevaluatedProperties",
        "patternProperties",
        "propertyNames",
        "$ref",
        "allOf",
        "anyOf",
        "oneOf",
        "if",
        "dependencies",
        "dependentRequired",
        "dependentSchemas",
        "$dynamicRef",
    ];
    let is_empty = |keyword, empty| root.get(keyword).is_none_or(|value| *value == empty);
    if root.contains_key("properties")
        && is_empty("properties", serde_json::json!({}))
        && is_empty("required", serde_json::json!([]))
        && !opens.iter().any(|keyword| root.contains_key(*keyword))
    {
        root.insert("additionalProperties".into(), false.into());
    }
    Ok(document)
}
