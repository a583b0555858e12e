use tool_core::{tool, tools};

/// Look up an order.
#[tool]
fn lookup<T: ToString>(value: T) -> String {
    value.to_string()
}

fn main() {
    let _ = tools![lookup];
}
