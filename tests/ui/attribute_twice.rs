use tool_core::{tool, tools};

/// Look up an order.
#[tool(read_only)]
#[tool]
fn lookup() {}

fn main() {
    let _ = tools![lookup];
}
