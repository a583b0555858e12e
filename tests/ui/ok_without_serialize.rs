use tool_core::{tool, tools};

struct Order;

/// Look up an order.
#[tool]
async fn lookup() -> Result<Order, String> {
    Ok(Order)
}

fn main() {
    let _ = tools![lookup];
}
