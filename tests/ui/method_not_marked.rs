use tool_core::{Toolset, tool};

pub struct Shop;

#[tool]
impl Shop {
    /// Pay money back.
    #[tool]
    fn refund(&self) {}

    pub fn repay(&self, #[arg(min = 1)] _cents: u32) {}
}

fn main() {
    let _ = Toolset::new().with(Shop);
}
