use tool_core::{tool, tools};

/// Look up an order.
#[tool(timeout = "soon")]
fn lookup() {}

fn main() {
    let _ = tools![lookup];
}
