use tool_core::{tool, tools};

/// Look up an order.
#[tool]
fn lookup(#[arg(maxlen = 5)] value: String) -> String {
    format!("{value:?}")
}

fn main() {
    let _ = tools![lookup];
}
