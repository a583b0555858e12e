use tool_core::{tool, tools};

/// Look up an order.
#[tool(name = "orders.lookup")]
fn lookup() {}

fn main() {
    let _ = tools![lookup];
}
