use tool_core::{tool, tools};

/// Look up an order.
#[tool(crate = 5)]
fn lookup() {}

fn main() {
    let _ = tools![lookup];
}
