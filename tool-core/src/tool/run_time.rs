//! Tools whose schemas are known only at run time.

use std::sync::Arc;

use serde_json::Value;

use super::decode::{Arguments, Param};
use super::job::Job;
use super::{Context, Outcome, Output, Start, Tool, returns};
use crate::Error;
use crate::schema::{self, Origin, Schema, Types};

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
    /// [`Error::Tool`] if the name is empty, or the schema cannot be read, fits no object, or has a constraint that
    /// cannot be enforced. Some, such as `not` and `if`, need the `jsonschema` feature.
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
        Self::from_read(name.into(), description.into(), read(schema, false), Arc::new(start))
    }

    /// A tool of an MCP server. The server judges its arguments too, so what the model cannot hold is only noted.
    #[cfg(feature = "mcp")]
    pub(crate) fn imported(name: String, description: String, schema: Value, start: Start) -> Result<Self, Error> {
        Self::from_read(name, description, read(schema, true), start)
    }

    fn from_read(
        name: String,
        description: String,
        schema: Result<Schema, String>,
        start: Start,
    ) -> Result<Self, Error> {
        let schema =
            schema.and_then(|schema| if name.is_empty() { Err("its name is empty".into()) } else { Ok(schema) });
        let schema =
            schema.map_err(|reason| Error::Tool(crate::text::printable(&format!("tool `{name}`: {reason}"))))?;
        Ok(Self::new(name, description, schema, start))
    }
}

fn read(document: Value, is_imported: bool) -> Result<Schema, String> {
    let document = schema::shallow(document)?;
    let mut schema = schema::read_model(&as_arguments(document.clone())?, Origin::RunTime)?;
    if !schema.types(&schema.root).meets(Types::OBJECT) {
        return Err("no JSON object fits its schema".into());
    }
    if !is_imported {
        // Against the schema as it was given: a narrower root would let more past a `not` that refers to it.
        schema.enforce(&document)?;
    }
    Ok(schema)
}

/// Spells out what goes without saying at the root of a tool's schema.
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
