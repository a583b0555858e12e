//! Tools that show what they were given, and ways to list and call them.

use std::sync::{Arc, Mutex};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tool_core::Dialect::{self, *};
use tool_core::{Error, Tool, Toolset, tool};

use crate::judge::{self, Entry};

pub const DIALECTS: [Dialect; 6] = [Anthropic, OpenAiChat, OpenAiResponses, Gemini, Bedrock, Mcp];

/// The text of a result, or of an error.
pub fn call(tools: &Toolset, name: &str, arguments: &str) -> Result<String, String> {
    thread_local! {
        static RUNTIME: tokio::runtime::Runtime =
            tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    }
    let outcome = RUNTIME.with(|runtime| runtime.block_on(tools.call(name, arguments)));
    if outcome.is_error() { Err(outcome.text().into()) } else { Ok(outcome.text().into()) }
}

/// The faults that a call is refused with, one a line.
#[track_caller]
pub fn faults<T: std::fmt::Debug>(result: Result<T, String>) -> String {
    let text = result.unwrap_err();
    text.strip_prefix("Invalid arguments; the tool did not run.\n- ").expect(&text).replace("\n- ", "\n")
}

pub fn try_echo(name: &str, schema: Value) -> Result<Tool, Error> {
    let echo = |arguments: Value| async move { Ok::<_, String>(arguments.to_string()) };
    Tool::from_schema(name, "Say it back.", schema, echo)
}

#[track_caller]
pub fn echo(name: &str, schema: Value) -> Tool {
    try_echo(name, schema).unwrap()
}

pub fn toolset(tools: impl IntoIterator<Item = Tool>) -> Toolset {
    tools.into_iter().try_fold(Toolset::new(), Toolset::with).unwrap()
}

/// The schema of an object whose one property, `value`, is required.
pub fn holding(schema: Value) -> Value {
    json!({ "type": "object", "properties": { "value": schema }, "required": ["value"] })
}

/// A run-time tool on its own.
pub struct Echo(pub Toolset);

impl Echo {
    #[track_caller]
    pub fn new(schema: Value) -> Self {
        Self(toolset([echo("take", schema)]).limits(|limits| limits.result_bytes = usize::MAX))
    }

    /// What the handler receives.
    pub fn send(&self, arguments: impl ToString) -> Result<Value, String> {
        call(&self.0, "take", &arguments.to_string()).map(|text| serde_json::from_str(&text).unwrap())
    }
}

pub trait Parameter: DeserializeOwned + JsonSchema + Send + 'static {}

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Parameter for T {}

struct Slot<T>(Mutex<Option<T>>);

#[tool]
impl<T: Parameter> Slot<T> {
    /// Take a value.
    #[tool(read_only)]
    async fn take(&self, value: T) {
        *self.0.lock().unwrap() = Some(value);
    }
}

/// A `#[tool]` with one parameter, `value: T`.
pub struct Typed<T> {
    pub tools: Toolset,
    slot: Arc<Slot<T>>,
}

impl<T: Parameter> Typed<T> {
    pub fn new() -> Self {
        Self::try_new().unwrap()
    }

    pub fn try_new() -> Result<Self, Error> {
        let slot = Arc::new(Slot(Mutex::new(None)));
        Ok(Self { tools: Toolset::new().with(Arc::clone(&slot))?, slot })
    }

    /// What the function receives.
    pub fn send(&self, arguments: impl ToString) -> Result<T, String> {
        let result = call(&self.tools, "take", &arguments.to_string());
        let received = self.slot.0.lock().unwrap().take();
        assert_eq!(received.is_some(), result.is_ok(), "{result:?}");
        result.map(|_| received.unwrap())
    }
}

/// What a parameter of type `T` receives for this JSON text.
pub fn decode<T: Parameter>(json: &str) -> Result<T, String> {
    Typed::new().send(format!(r#"{{"value":{json}}}"#))
}

/// Why no tool can take a `T`.
#[track_caller]
pub fn unbuildable<T: Parameter>() -> String {
    Typed::<T>::try_new().err().expect("the tool was built").to_string()
}

/// A list's entries, once the judge has passed it.
#[track_caller]
pub fn listed(tools: &Toolset, dialect: Dialect) -> Vec<Entry> {
    let list = serde_json::to_value(tools.definitions(dialect)).unwrap();
    assert_eq!(judge::broken_rules(dialect, &list), [""; 0], "{dialect:?}: {list}");
    judge::entries(dialect, &list)
}

#[track_caller]
pub fn only(tools: &Toolset, dialect: Dialect) -> Entry {
    listed(tools, dialect).remove(0)
}

pub fn notes(tools: &Toolset, dialect: Dialect) -> Vec<String> {
    tools.definitions(dialect).notes().iter().map(ToString::to_string).collect()
}

/// Runs a property on the same cases every time. `SCHEMAS_SCALE` multiplies their number.
#[track_caller]
pub fn for_all<S: Strategy>(cases: u32, strategy: S, property: impl Fn(S::Value)) {
    let cases = cases * std::env::var("SCHEMAS_SCALE").map_or(1, |scale| scale.parse().unwrap());
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        max_shrink_iters: 50,
        ..Config::default()
    };
    let result = TestRunner::new(config).run(&strategy, |case| {
        property(case);
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
}
