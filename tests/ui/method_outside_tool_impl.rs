use tool_core::tool;

struct Shop;

impl Shop {
    /// Pay money back.
    #[tool]
    fn refund(&self) {}
}

fn main() {
    Shop.refund();
}
