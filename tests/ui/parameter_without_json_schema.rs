use tool_core::{tool, tools};

#[derive(Debug, serde::Deserialize)]
struct Query {}

/// Look up an order.
#[tool]
fn lookup(value: Option<&Query>) -> String {
    format!("{value:?}")
}

fn main() {
    let _ = tools![lookup];
}
