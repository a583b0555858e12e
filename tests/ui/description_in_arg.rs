use tool_core::{tool, tools};

/// Look up an order.
#[tool]
fn lookup(#[arg(description = "The number.")] value: u32) -> String {
    format!("{value:?}")
}

fn main() {
    let _ = tools![lookup];
}
