use tool_core::{tool, tools};

/// Look up an order.
#[tool(name = "look_up_the_status_and_the_delivery_date_of_an_order_by_its_number")]
fn lookup() {}

fn main() {
    let _ = tools![lookup];
}
