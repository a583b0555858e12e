use tool_core::{Toolset, tool};

struct Shop;

#[tool]
impl Shop {
    /// Pay money back.
    #[tool]
    fn refund(&self) {}
}

#[tool]
impl Shop {
    /// Look up an order.
    #[tool]
    fn lookup(&self) {}
}

fn main() {
    let _ = Toolset::new().with(Shop);
}
