use tool_core::{Toolset, tool};

struct Shop;

#[tool(read_only)]
impl Shop {
    /// Pay money back.
    #[tool]
    fn refund(&self) {}
}

fn main() {
    let _ = Toolset::new().with(Shop);
}
