use tool_core::{tool, tools};

/// Find an order.
#[tool(name = "lookup")]
fn find() {}

/// Look up an order.
#[tool]
fn lookup() {}

fn main() {
    let _ = tools![find, lookup];
}
