use tool_core::{Toolset, tool};

struct Shop;

#[tool]
impl Shop {
    /// Pay money back.
    #[tool(crate = tool_core)]
    fn refund(&self) {}
}

fn main() {
    let _ = Toolset::new().with(Shop);
}
