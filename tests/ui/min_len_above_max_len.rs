use tool_core::{tool, tools};

/// Look up an order.
#[tool]
fn lookup(#[arg(min_len = 10, max_len = 1)] value: String) -> String {
    format!("{value:?}")
}

fn main() {
    let _ = tools![lookup];
}
