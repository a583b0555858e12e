use tool_core::{tool, tools};

/// Look up an order.
#[tool]
fn lookup() -> ! {
    std::process::exit(1)
}

fn main() {
    let _ = tools![lookup];
}
