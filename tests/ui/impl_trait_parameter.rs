use tool_core::{tool, tools};

/// Look up an order.
#[tool]
fn lookup(value: impl ToString) -> String {
    value.to_string()
}

fn main() {
    let _ = tools![lookup];
}
