use tool_core::{tool, tools};

#[derive(Debug, schemars::JsonSchema)]
struct Query {}

/// Look up an order.
#[tool]
fn lookup(value: Query) -> String {
    format!("{value:?}")
}

fn main() {
    let _ = tools![lookup];
}
