use tool_core::{tool, tools};

#[tool]
fn lookup() {}

fn main() {
    let _ = tools![lookup];
}
