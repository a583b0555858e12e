use tool_core::{tool, tools};

/// Look up an order.
#[tool]
fn lookup(value: Vec<(&str, u32)>) -> String {
    format!("{value:?}")
}

fn main() {
    let _ = tools![lookup];
}
