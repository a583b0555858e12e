use tool_core::{tool, tools};

/// Look up an order.
#[tool(name = find)]
fn lookup() {}

fn main() {
    let _ = tools![lookup];
}
