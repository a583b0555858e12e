use tool_core::{tool, tools};

#[derive(serde::Serialize)]
struct NotFound;

/// Look up an order.
#[tool]
fn lookup() -> Result<String, NotFound> {
    Err(NotFound)
}

fn main() {
    let _ = tools![lookup];
}
