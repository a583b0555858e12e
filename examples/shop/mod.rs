//! The shop's tools, and the choice of model that the examples share.

use schemars::JsonSchema;
use serde::Serialize;
use tool_core::http::Client;
use tool_core::testing::ScriptedModel;
use tool_core::{Api, Error, Model, tool};

pub const SYSTEM: &str = "You are a shop's assistant. Answer briefly, in the customer's language.";

#[derive(Serialize, JsonSchema)]
pub struct Order {
    status: &'static str,
    date: &'static str,
}

/// Look up an order's status and delivery date. Use it when the customer asks about an order.
#[tool(read_only)]
pub async fn lookup_order(
    /// The order number, such as 10231.
    #[arg(pattern = "^[0-9]{1,8}$")]
    number: &str,
) -> Result<Order, String> {
    match number {
        "10231" => Ok(Order { status: "in transit", date: "2026-10-02" }),
        "10232" => Ok(Order { status: "delivered", date: "2026-09-20" }),
        _ => Err(format!("There is no order {number}.")),
    }
}

#[derive(clap::Args)]
pub struct Choice {
    /// anthropic, openai-chat, openai-responses or gemini. Without it, a scripted model answers.
    #[arg(long)]
    api: Option<Api>,
    /// The provider's id for the model.
    #[arg(long, value_name = "ID", requires = "api")]
    model: Option<String>,
}

impl Choice {
    pub fn model(&self, scripted: impl FnOnce() -> ScriptedModel) -> Result<Box<dyn Model>, Error> {
        let Some(api) = self.api else {
            println!("No --api was given, so a scripted model answers. The tools and the loop are the real ones.");
            return Ok(Box::new(scripted()));
        };
        let usual = match api {
            Api::OpenAiChat => "gpt-5.5",
            Api::OpenAiResponses => "gpt-6.2-sol",
            Api::Gemini => "gemini-3.8-flash",
            _ => "claude-sonnet-5-6",
        };
        Ok(Box::new(Client::new(api, self.model.as_deref().unwrap_or(usual))?))
    }
}

/// Text from a model or a tool, in its lines, with the characters spelled out that would act on a terminal.
pub fn plain(text: &str) -> String {
    text.split('\n').map(tool_core::printable).collect::<Vec<_>>().join("\n")
}

/// The runs of digits in a text.
pub fn numbers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_digit()).filter(|number| !number.is_empty())
}
