use tool_core::{Toolset, tool};

struct Shop(std::cell::Cell<u32>);

#[tool]
impl Shop {
    /// Pay money back.
    #[tool]
    fn refund(&self) {
        self.0.set(1);
    }
}

fn main() {
    let _ = Toolset::new().with(Shop(0.into()));
}
