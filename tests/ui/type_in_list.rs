use tool_core::tools;

struct Shop;

fn main() {
    let _ = tools![Shop];
}
