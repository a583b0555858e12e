use tool_core::{tool, tools};

#[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
struct Query {}

/// Look up an order.
#[tool]
fn lookup(#[arg(default)] value: Query) -> String {
    format!("{value:?}")
}

fn main() {
    let _ = tools![lookup];
}
