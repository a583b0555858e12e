use tool_core::Toolset;

struct Shop;

fn main() {
    let _ = Toolset::new().with(Shop);
}
