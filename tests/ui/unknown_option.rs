use tool_core::{tool, tools};

/// Look up an order.
#[tool(cache)]
fn lookup() {}

fn main() {
    let _ = tools![lookup];
}
