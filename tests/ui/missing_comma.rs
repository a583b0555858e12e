use tool_core::{tool, tools};

/// Look up an order.
#[tool(read_only confirm)]
fn lookup() {}

fn main() {
    let _ = tools![lookup];
}
