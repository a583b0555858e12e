use tool_core::{tool, tools};

/// Look up an order.
#[tool]
fn größe() {}

fn main() {
    let _ = tools![größe];
}
