//! Testing an agent with the scripted model, without a key or a network: `cargo run --example testing`.

#[expect(dead_code, reason = "this example uses no real model")]
mod shop;

use serde_json::json;
use tool_core::testing::{Reply, ScriptedModel};
use tool_core::{Api, Error, Model, Runner, tools};

/// The agent under test. It takes its model, so that a test can hand it a scripted one.
async fn assist(model: impl Model + 'static, question: &str) -> Result<String, Error> {
    let runner = Runner::new(model, tools![shop::lookup_order]).system(shop::SYSTEM);
    let mut conversation = runner.conversation();
    conversation.user(question)?;
    runner.run(&mut conversation).await.into_text()
}

/// In your own crate, this is a `#[tokio::test]`.
#[tokio::main]
async fn main() -> Result<(), Error> {
    let model = ScriptedModel::new(Api::Anthropic)
        .then(Reply::new().call("lookup_order", json!({ "number": "99999" })))
        .then(Reply::new().text("I cannot find that order."))
        .then(Reply::error(529, "Overloaded"));

    assert_eq!(assist(model.clone(), "Where is order 99999?").await?, "I cannot find that order.");
    let result = &model.requests()[1]["messages"][2]["content"][0];
    assert_eq!(result["content"], "There is no order 99999.");
    assert_eq!(result["is_error"], true);
    println!("ok: the model is told that the order is unknown");

    assert!(matches!(assist(model, "Hello?").await, Err(Error::Api(error)) if error.status == 529));
    println!("ok: an outage reaches the caller");
    Ok(())
}
