use tool_core::{tool, tools};

#[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
struct Query {}

/// Look up an order.
#[tool]
fn lookup(#[arg(flatten)] value: Query, page: u32) -> String {
    format!("{value:?} {page}")
}

fn main() {
    let _ = tools![lookup];
}
