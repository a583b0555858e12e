use tool_core::{Toolset, tool};

struct Shop;

#[tool]
impl Shop {
    /// Pay money back.
    #[tool]
    fn refund(&mut self) {}
}

fn main() {
    let _ = Toolset::new().with(Shop);
}
