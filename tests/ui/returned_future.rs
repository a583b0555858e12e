use tool_core::{tool, tools};

/// Look up an order.
#[tool]
fn lookup() -> impl Future<Output = u32> {
    async { 1 }
}

fn main() {
    let _ = tools![lookup];
}
