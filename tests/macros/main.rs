//! `#[tool]` and `tools![]` as a user sees them: what is accepted is called, and its result asserted.

mod context;
mod declarations;
mod errors;
mod hygiene;
mod options;
mod results;
mod signatures;
mod state;
mod toolsets;

use serde_json::Value;
use tool_core::{Dialect, Toolset};

/// The text of a call that must succeed.
async fn answer(tools: &Toolset, name: &str, arguments: Value) -> String {
    let outcome = tools.call(name, &arguments.to_string()).await;
    assert!(!outcome.is_error(), "{outcome:?}");
    outcome.text().into()
}

/// The text of a call that must fail.
async fn refusal(tools: &Toolset, name: &str, arguments: Value) -> String {
    let outcome = tools.call(name, &arguments.to_string()).await;
    assert!(outcome.is_error(), "{outcome:?}");
    outcome.text().into()
}

/// The first tool's schema, in the dialect that rewrites least.
fn schema(tools: &Toolset) -> Value {
    serde_json::to_value(tools.definitions(Dialect::Mcp)).unwrap()[0]["inputSchema"].take()
}

fn names(tools: &Toolset) -> Vec<&str> {
    tools.iter().map(tool_core::Tool::name).collect()
}
