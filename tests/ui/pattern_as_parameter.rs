use tool_core::{tool, tools};

/// Look up an order.
#[tool]
fn lookup((x, y): (u32, u32)) -> String {
    format!("{x} {y}")
}

fn main() {
    let _ = tools![lookup];
}
