//! tool-core, with every check and default on.

use tool_core::{Conversation, Model, Runner, Toolset, tools};

use super::Call;
use crate::timing::Case;
use crate::workload::QUESTION;

include!(concat!(env!("OUT_DIR"), "/tool-core.rs"));

mod sync {
    use tool_core::tool;

    use crate::workload::{Order, page};

    /// Add two numbers.
    #[tool]
    pub fn add(a: i64, b: i64) -> String {
        (a + b).to_string()
    }

    /// Place an order.
    #[tool]
    pub fn place(order: Order) -> String {
        order.total()
    }

    /// Fetch a page.
    #[tool]
    pub fn fetch(number: u32) -> String {
        page(number)
    }
}

pub fn all_tools() -> Toolset {
    table()
}

/// The same table, in which the tools that get called are sync.
pub fn sync_tools() -> Toolset {
    let sync = tools![sync::add, sync::place, sync::fetch];
    table().filter(|tool| sync.get(tool.name()).is_none()).with(sync).unwrap()
}

pub fn call(tools: Toolset, call: Call<'_>) -> Case<'_> {
    let work = async move || {
        let (name, arguments) = call.input();
        tools.call(name, arguments).await
    };
    Case::new(work, |outcome| assert_eq!(outcome.text(), call.expected))
}

/// A runner that has `fetch` alone, and as many turns as it needs.
pub fn runner(model: impl Model + 'static, tools: Toolset) -> Runner {
    Runner::new(model, tools.only(&["fetch"]).unwrap()).max_turns(u32::MAX)
}

/// A whole run: its answer, and its conversation.
pub async fn converse(runner: &Runner) -> Result<(String, Conversation), tool_core::Error> {
    let mut conversation = runner.conversation();
    conversation.user(QUESTION)?;
    Ok((runner.run(&mut conversation).await.into_text()?, conversation))
}
