//! llm-tool's registry, which takes the arguments as text.

use super::Call;
use crate::timing::Case;

include!(concat!(env!("OUT_DIR"), "/llm-tool.rs"));

pub fn call(call: Call<'_>) -> Case<'_> {
    let (registry, context) = (table(), llm_tool::ToolContext::new());
    let work = async move || {
        let (name, arguments) = call.input();
        registry.dispatch_str(name, arguments, &context).await
    };
    Case::new(work, |output| assert_eq!(output.unwrap().content(), call.expected))
}

pub fn list() -> impl serde::Serialize {
    table().definitions()
}
