use tool_core::{tool, tools};

/// Look up an order.
#[tool]
fn lookup(_: u32) -> String {
    String::new()
}

fn main() {
    let _ = tools![lookup];
}
