use tool_core::{Toolset, tool};

struct Shop(std::sync::Mutex<u32>);

#[tool]
impl Shop {
    /// Pay money back.
    #[tool]
    async fn refund(&self) -> u32 {
        let count = self.0.lock().unwrap();
        std::future::ready(()).await;
        *count
    }
}

fn main() {
    let _ = Toolset::new().with(Shop(0.into()));
}
