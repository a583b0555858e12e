use tool_core::{tool, tools};

/// Look up an order.
#[tool]
fn lookup(#[arg(default)] value: &tool_core::Context) -> String {
    format!("{value:?}")
}

fn main() {
    let _ = tools![lookup];
}
