use tool_core::{tool, tools};

/// Look up an order.
#[tool]
async fn lookup() -> u32 {
    let count = std::rc::Rc::new(1);
    std::future::ready(()).await;
    *count
}

fn main() {
    let _ = tools![lookup];
}
