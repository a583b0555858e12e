use tool_core::{tool, tools};

#[tool("Look up an order.")]
fn lookup() {}

fn main() {
    let _ = tools![lookup];
}
