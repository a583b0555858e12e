use tool_core::{tool, tools};

/// Look up an order.
#[tool]
fn lookup(value: &mut String) -> String {
    format!("{value:?}")
}

fn main() {
    let _ = tools![lookup];
}
