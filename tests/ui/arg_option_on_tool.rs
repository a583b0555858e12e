use tool_core::{tool, tools};

/// Look up an order.
#[tool(max = 10)]
fn lookup() {}

fn main() {
    let _ = tools![lookup];
}
