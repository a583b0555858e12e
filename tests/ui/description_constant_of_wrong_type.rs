use tool_core::{tool, tools};

const ABOUT: u32 = 5;

#[tool(description = ABOUT)]
fn lookup() {}

fn main() {
    let _ = tools![lookup];
}
