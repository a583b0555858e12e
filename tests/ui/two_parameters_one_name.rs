use tool_core::{tool, tools};

/// Look up an order.
#[tool]
fn lookup(id: u32, #[arg(rename = "id")] value: u32) -> String {
    format!("{id} {value}")
}

fn main() {
    let _ = tools![lookup];
}
