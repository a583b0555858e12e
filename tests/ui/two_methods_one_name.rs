use tool_core::{Toolset, tool};

struct Shop;

#[tool]
impl Shop {
    /// Pay money back.
    #[tool]
    fn refund(&self) {}

    /// Pay money back.
    #[tool(name = "refund")]
    fn repay(&self) {}
}

fn main() {
    let _ = Toolset::new().with(Shop);
}
