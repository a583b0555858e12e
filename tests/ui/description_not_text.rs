use tool_core::{tool, tools};

#[tool(description = 5)]
fn lookup() {}

fn main() {
    let _ = tools![lookup];
}
