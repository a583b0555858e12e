use tool_core::{tool, tools};

/// Name the call.
#[tool]
fn name(context: &mut tool_core::Context) -> String {
    context.id().into()
}

fn main() {
    let _ = tools![name];
}
