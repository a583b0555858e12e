use tool_core::tool;

pub trait Shop {
    /// Pay money back.
    #[tool]
    fn refund(&self);
}

fn main() {}
