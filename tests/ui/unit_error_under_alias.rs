use tool_core::{tool, tools};

type Found = Result<String, ()>;

/// Look up an order.
#[tool]
async fn lookup() -> Found {
    Err(())
}

fn main() {
    let _ = tools![lookup];
}
