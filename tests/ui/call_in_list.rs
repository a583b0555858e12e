use tool_core::{tool, tools};

/// Look up an order.
#[tool]
fn lookup() {}

fn main() {
    let _ = tools![lookup()];
}
