use tool_core::{tool, tools};

/// Look up an order.
#[tool]
fn lookup(#[arg(max = "10")] value: u8) -> String {
    format!("{value:?}")
}

fn main() {
    let _ = tools![lookup];
}
