//! The `&Context` parameter.

use std::sync::mpsc;

use serde_json::json;
use tool_core::{Context, tool, tools};

use crate::{answer, refusal, schema};

struct User(&'static str);

/// Say who is asking.
#[tool]
fn whoami(before: u8, context: &Context, after: u8) -> String {
    format!("{before} {} {} {after}", context.id(), context.get::<User>().map_or("nobody", |user| user.0))
}

#[tokio::test]
async fn the_model_can_neither_see_nor_set_the_context() {
    let tools = tools![whoami];
    assert_eq!(Vec::from_iter(schema(&tools)["properties"].as_object().unwrap().keys()).len(), 2);
    assert!(refusal(&tools, "whoami", json!({ "before": 1, "after": 2, "context": {} })).await.contains("context"));
}

#[tokio::test]
async fn the_id_and_attached_values_reach_the_tool() {
    let context = Context::new().with_id("call_1").with(User("ana"));
    let outcome = tools![whoami].call_with("whoami", r#"{"after":2,"before":1}"#, context).await;
    assert_eq!(outcome.text(), "1 call_1 ana 2");
}

#[tokio::test]
async fn each_call_has_a_new_key_unless_one_is_given() {
    /// Show the key.
    #[tool]
    fn key(context: Context) -> String {
        context.key().into()
    }
    let tools = tools![key];
    assert_ne!(answer(&tools, "key", json!({})).await, answer(&tools, "key", json!({})).await);
    assert_eq!(tools.call_with("key", "{}", Context::new().with_key("k")).await.text(), "k");
}

#[tokio::test]
async fn progress_goes_out_and_cancellation_comes_in() {
    /// Wait.
    #[tool]
    async fn wait(context: &Context) -> bool {
        context.progress("waiting");
        context.cancelled().await;
        context.is_cancelled()
    }
    let (tools, (sender, receiver)) = (tools![wait], mpsc::channel());
    let context = Context::new().on_progress(move |message| sender.send(message).unwrap());
    let (outcome, ()) = tokio::join!(tools.call_with("wait", "{}", context.clone()), async { context.cancel() });
    assert_eq!((outcome.text(), &*receiver.try_recv().unwrap()), ("true", "waiting"));
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Query {
    text: String,
}

#[tokio::test]
async fn the_context_is_known_under_an_alias_also_beside_a_whole_object() {
    type Call = Context;
    /// Search.
    #[tool]
    fn search(call: &Call, #[arg(flatten)] query: &Query) -> String {
        format!("{} {}", call.id(), query.text)
    }
    assert_eq!(schema(&tools![search])["required"], json!(["text"]));
    assert_eq!(tools![search].call_with("search", r#"{"text":"a"}"#, Context::new().with_id("1")).await.text(), "1 a");
}

#[tokio::test]
async fn an_unused_context_needs_no_name() {
    /// Echo.
    #[tool]
    fn echo(_: &Context, n: u8) -> u8 {
        n
    }
    assert_eq!(answer(&tools![echo], "echo", json!({ "n": 1 })).await, "1");
}

#[tokio::test]
async fn a_users_own_type_named_context_is_an_ordinary_parameter() {
    type Context = String;
    /// Echo.
    #[tool]
    fn echo(#[arg(max_len = 3)] context: Context) -> String {
        context
    }
    assert_eq!(answer(&tools![echo], "echo", json!({ "context": "a" })).await, "a");
}
