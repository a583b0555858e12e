use tool_core::{tool, tools};

#[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
struct Query {
    #[serde(skip)]
    _cursor: *const u8,
}

/// Look up an order.
#[tool]
fn lookup(value: Query) -> String {
    format!("{value:?}")
}

fn main() {
    let _ = tools![lookup];
}
