use tool_core::{tool, tools};

/// Look up an order.
#[tool]
fn lookup(number: &str) -> usize {
    number.len() +
}

fn main() {
    let _ = tools![lookup];
}
