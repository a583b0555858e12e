use tool_core::{tool, tools};

#[tool(description = " ")]
fn lookup() {}

fn main() {
    let _ = tools![lookup];
}
