use tool_core::{tool, tools};

/// Look up an order.
#[tool(confirm, confirm)]
fn lookup() {}

fn main() {
    let _ = tools![lookup];
}
