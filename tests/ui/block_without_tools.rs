use tool_core::{Toolset, tool};

pub struct Shop;

#[tool]
impl Shop {
    pub fn refund(&self) {}
}

fn main() {
    let _ = Toolset::new().with(Shop);
}
