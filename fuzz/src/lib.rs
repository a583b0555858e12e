//! What the targets share. Each input is lines of JSON, the first of which says how to read the rest.

mod model;
mod mutate;

use serde_json::{Value, json};
use tool_core::{Api, Conversation, Tool, Toolset};

pub use model::runner;
pub use mutate::mutate;

/// Declares a target that takes the first line and the rest, and whose inputs are mutated as JSON.
#[macro_export]
macro_rules! target {
    ($check:ident) => {
        libfuzzer_sys::fuzz_target!(|text: &str| {
            if let Some((first, rest)) = text.split_once('\n') {
                let _: Option<()> = $check(first, rest);
            }
        });
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
            $crate::mutate(env!("CARGO_BIN_NAME"), data, size, max_size, seed)
        });
    };
}

pub fn block_on<F: IntoFuture>(future: F) -> F::Output {
    thread_local! {
        static RUNTIME: tokio::runtime::Runtime =
            tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    }
    RUNTIME.with(|runtime| runtime.block_on(future.into_future()))
}

/// A tool that returns its arguments.
pub fn echo(name: &str, schema: Value) -> Option<Tool> {
    Tool::from_schema(name, "Say it back.", schema, |value| async move { Ok::<_, String>(value.to_string()) }).ok()
}

/// The tools that the stored fixtures call, and `add`, which many recordings do.
pub fn tools() -> Toolset {
    let tool = |name| echo(name, json!({ "additionalProperties": true })).unwrap();
    let tools = [tool("add"), tool("write"), tool("read").read_only(true), tool("pay").confirm(true)];
    tools.into_iter().try_fold(Toolset::new(), Toolset::with).unwrap()
}

pub fn question(api: Api) -> Conversation {
    let mut conversation = Conversation::new(api);
    conversation.user("Go.").unwrap();
    conversation
}

/// Asserts that it loads again, also after another program has parsed and written it.
#[track_caller]
pub fn assert_sendable(conversation: &Conversation) {
    let json = conversation.to_json();
    let rewritten = serde_json::from_str::<Value>(&json).map(|value| value.to_string());
    for json in [json].into_iter().chain(rewritten) {
        let stored = format!(r#"{{"api":"{}","messages":{json}}}"#, conversation.api());
        if let Err(error) = serde_json::from_str::<Conversation>(&stored) {
            panic!("{error}\n{json}");
        }
    }
}
