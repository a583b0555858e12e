use tool_core::{tool, tools};

/// Look up an order.
#[tool(timeout = 10)]
fn lookup() {}

fn main() {
    let _ = tools![lookup];
}
