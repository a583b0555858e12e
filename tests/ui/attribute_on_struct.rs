use tool_core::tool;

#[tool]
struct Shop;

fn main() {
    let _ = Shop;
}
