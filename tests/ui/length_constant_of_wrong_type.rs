use tool_core::{tool, tools};

const MOST: f32 = 5.0;

/// Look up an order.
#[tool]
fn lookup(#[arg(max_len = MOST)] value: String) -> String {
    format!("{value:?}")
}

fn main() {
    let _ = tools![lookup];
}
