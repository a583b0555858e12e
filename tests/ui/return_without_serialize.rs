use tool_core::{tool, tools};

struct Order;

/// Look up an order.
#[tool]
fn lookup() -> Order {
    Order
}

fn main() {
    let _ = tools![lookup];
}
