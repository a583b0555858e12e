//! Structured output, which turns a customer's message into a value: `cargo run --example extract -- --help`.

#[expect(dead_code, reason = "this example uses no tool")]
mod shop;

use clap::Parser;
use schemars::JsonSchema;
use serde::Deserialize;
use tool_core::testing::{Reply, ScriptedModel};
use tool_core::{Api, Runner, Toolset};

/// Read a complaint into a ticket.
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    choice: shop::Choice,
}

#[derive(Deserialize, JsonSchema)]
struct Ticket {
    /// The order number, if the customer gives one.
    order: Option<String>,
    problem: Problem,
    /// From 1, when it can wait, to 5.
    #[schemars(range(min = 1, max = 5))]
    urgency: u8,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Problem {
    Late,
    Damaged,
    Other,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let scripted = Reply::new().text(r#"{"order":"10232","problem":"damaged","urgency":4}"#);
    let model = Options::parse().choice.model(|| ScriptedModel::new(Api::Anthropic).then(scripted))?;
    let runner = Runner::new(model, Toolset::new()).system("Make a ticket from the customer's message.");
    let mut conversation = runner.conversation();
    conversation.user("The teapot in order 10232 came in pieces, and it is a gift for Saturday.")?;

    let Ticket { order, problem, urgency } =
        runner.extract(&conversation).await.map_err(|error| anyhow::anyhow!(shop::plain(&error.to_string())))?;
    println!("order: {order:?}\nproblem: {problem:?}\nurgency: {urgency}");
    Ok(())
}
