//! Tools, the sets they are kept in, and calling them.

mod blocking;
mod content;
mod context;
pub(crate) mod decode;
mod defaults;
mod execute;
mod fatal;
mod hook;
pub(crate) mod job;
mod limits;
mod lists;
mod non_finite;
mod outcome;
mod panics;
mod prepare;
pub(crate) mod refine;
pub(crate) mod returns;
mod run_time;
pub(crate) mod signature;
mod toolset;

use std::any::Any;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use crate::decode::Decoder;
use crate::definitions::{self, Dialect};
use crate::json::{self, Object};
use crate::schema::Schema;
use decode::Arguments;
use job::Job;

pub(crate) use blocking::Queued;
pub(crate) use content::Media;
pub use content::{Content, Part};
pub use context::Context;
pub(crate) use context::Values;
pub use fatal::Fatal;
pub use hook::{Call, Hook, Verdict};
pub(crate) use job::BackgroundWrites;
pub use limits::Limits;
pub use outcome::Outcome;
pub(crate) use prepare::{INTERNAL_ERROR, INVALID_ARGUMENTS, PreparedCall};
pub use returns::Output;
pub use toolset::{IntoTools, Toolset};

/// Decodes arguments into a job, or records why it cannot.
type StartFn = Arc<dyn Fn(&mut Arguments<'_>) -> Option<Job> + Send + Sync>;

/// Who answers a tool's calls in a run.
#[derive(Clone)]
pub(crate) enum Body {
    Function,
    /// Someone outside the run.
    External,
    /// A sub-agent. This holds its runner, whose type this module does not know.
    Agent(Arc<dyn Any + Send + Sync>),
}

/// One tool: its name, its schema, how it may be run, and its code.
#[derive(Clone)]
pub struct Tool {
    name: String,
    description: String,
    schema: Arc<Schema>,
    start: StartFn,
    pub(crate) body: Body,
    /// One for each parameter that the model sees.
    decoders: Arc<[Decoder]>,
    /// The parameters that the model sees, if any of them or of their fields has a default.
    defaulted: Vec<&'static signature::Parameter>,
    /// Whether one parameter takes the whole argument object.
    takes_whole: bool,
    /// Whether decoding its parameters enforces all of its schema.
    is_flat: bool,
    read_only: bool,
    idempotent: bool,
    pub(crate) polled: bool,
    confirm: bool,
    pub(crate) timeout: Option<Duration>,
    strict: Option<bool>,
    /// Gives the schema of its result.
    #[cfg_attr(not(feature = "mcp"), allow(dead_code))]
    pub(crate) output: Option<fn() -> Option<schemars::Schema>>,
    fields: HashMap<Dialect, Object<'static>>,
    pub(crate) hooks: Vec<Arc<dyn Hook>>,
}

impl Tool {
    fn new(name: String, description: String, schema: impl Into<Arc<Schema>>, start: StartFn) -> Self {
        Self {
            name,
            description,
            schema: schema.into(),
            start,
            body: Body::Function,
            decoders: Arc::new([Decoder::default()]),
            defaulted: Vec::new(),
            takes_whole: true,
            is_flat: false,
            read_only: false,
            idempotent: false,
            polled: false,
            confirm: false,
            timeout: None,
            strict: None,
            output: None,
            fields: HashMap::new(),
            hooks: Vec::new(),
        }
    }

    /// The name that it was given. A provider that would refuse it is sent a legal one.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the model is told that it does.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The JSON Schema of its arguments, as an MCP client is sent it: not rewritten for any provider.
    ///
    /// Its root is always an object. For the form that a provider is sent, see [`Toolset::definitions`].
    pub fn schema(&self) -> Value {
        to_value(&definitions::plain_schema(Dialect::Mcp, &self.schema))
    }

    /// Whether it changes nothing.
    pub fn is_read_only(&self) -> bool {
        self.read_only
    }

    /// Whether calling it twice has the effect of calling it once.
    pub fn is_idempotent(&self) -> bool {
        self.idempotent
    }

    /// Whether each call needs an approval.
    pub fn needs_confirmation(&self) -> bool {
        self.confirm
    }

    /// Declares that it changes nothing, so that its calls may overlap and be dropped halfway.
    #[must_use]
    pub fn read_only(self, read_only: bool) -> Self {
        Self { read_only, ..self }
    }

    /// Declares that calling it twice has the effect of calling it once.
    #[must_use]
    pub fn idempotent(self, idempotent: bool) -> Self {
        Self { idempotent, ..self }
    }

    /// Declares that it is meant to be called again and again, so that a run's guard against repeats leaves it alone.
    #[must_use]
    pub fn polled(self, polled: bool) -> Self {
        Self { polled, ..self }
    }

    /// Makes each call need an approval.
    #[must_use]
    pub fn confirm(self, confirm: bool) -> Self {
        Self { confirm, ..self }
    }

    /// Sets the time for one call, in place of [`Limits::timeout`].
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// With true, gives it first claim on the strict budget. With false, it is never sent as strict.
    #[must_use]
    pub fn strict(self, strict: bool) -> Self {
        Self { strict: Some(strict), ..self }
    }

    /// Sets one of a provider's own fields on its entry, such as `cache_control`. Null removes it.
    #[must_use]
    pub fn field(mut self, dialect: Dialect, key: &str, value: impl Into<Value>) -> Self {
        let fields = self.fields.entry(dialect).or_default();
        match value.into() {
            Value::Null => fields.remove(key),
            value => fields.set(key.to_owned(), json::sorted(&value)),
        }
        self
    }
}

/// Parses one level at a time, since a schema may be nested deeper than the 127 levels that `serde_json` reads.
fn to_value(json: &str) -> Value {
    match json.as_bytes().first() {
        Some(b'{') => json::object(json).members().map(|(key, value)| (key, to_value(value))).collect(),
        Some(b'[') => json::items(json).into_iter().map(to_value).collect(),
        _ => serde_json::from_str(json).unwrap_or_default(),
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut tool = formatter.debug_struct("Tool");
        tool.field("name", &self.name).field("read_only", &self.read_only).field("confirm", &self.confirm);
        tool.finish_non_exhaustive()
    }
}
