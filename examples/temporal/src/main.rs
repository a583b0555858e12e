//! A worker, and the commands that start a run and answer it: `cargo run -- --help`.

mod shop;

use anyhow::{anyhow, bail};
use clap::Parser;
use serde_json::Value;
use temporal_agent::{Agent, Answer, Input, Ruling};
use temporalio_client::{Client, ClientOptions, Connection, WorkflowIdReusePolicy, WorkflowStartOptions};
use tool_core::testing::ScriptedModel;
use tool_core::{Api, Model, Runner, http, printable, tools};
use tracing_subscriber::filter::LevelFilter;

const QUEUE: &str = "tool-core";

/// An agent on Temporal. TEMPORAL_ADDRESS names the server.
#[derive(Parser)]
enum Command {
    /// Work on runs until Ctrl-C.
    Worker {
        /// anthropic, openai-chat, openai-responses or gemini. Without it, a scripted model answers.
        #[arg(long, requires = "model")]
        api: Option<Api>,
        /// The provider's id for the model.
        #[arg(long, value_name = "ID", requires = "api")]
        model: Option<String>,
    },
    /// Start a run, under an id that no other run has had.
    Start {
        id: String,
        text: String,
        /// A value for the tools' `Context`.
        #[arg(long, value_name = "JSON", default_value = "null", value_parser = str::parse::<Value>)]
        context: Value,
    },
    /// Print the call that waits for an approval, or null.
    Waiting { id: String },
    /// Let the waiting call with this key run.
    Approve {
        id: String,
        key: String,
        /// Run it on these arguments instead. They are checked again.
        #[arg(long, value_name = "JSON")]
        arguments: Option<String>,
    },
    /// Refuse the waiting call with this key. The model reads the reason.
    Deny { id: String, key: String, reason: String },
    /// Print the calls to external tools that wait for their results.
    Requested { id: String },
    /// Give the result of the external call with this key.
    Answer {
        id: String,
        key: String,
        text: String,
        /// The call failed, and the text says why.
        #[arg(long)]
        error: bool,
    },
    /// Wait for a run to end, and print the model's last text.
    Result { id: String },
}

fn runner(model: Box<dyn Model>) -> anyhow::Result<Runner> {
    let tools = tools![shop::amount_paid, shop::refund]; // Your toolset goes here.
    Ok(Runner::new(model, tools))
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let command = Command::parse();
    let (connection, options) =
        ClientOptions::load_from_config(Default::default()).map_err(|error| anyhow!("{error}"))?;
    let client = Client::new(Connection::connect(connection).await?, options)?;
    let run = |id: String| client.get_workflow_handle::<Agent>(id);
    let decide = async |id, ruling: Ruling| run(id).execute_update(Agent::decide, ruling, Default::default()).await;
    match command {
        Command::Worker { api, model } => {
            tracing_subscriber::fmt().with_max_level(LevelFilter::WARN).with_writer(std::io::stderr).init();
            let model: Box<dyn Model> = match api.zip(model) {
                Some((api, model)) => Box::new(http::Client::new(api, &model)?),
                None => Box::new(ScriptedModel::new(Api::Anthropic).otherwise(shop::clerk)),
            };
            temporal_agent::serve(client.clone(), QUEUE, runner(model)?).await?;
        }
        Command::Start { id, text, context } => {
            let input = Input { text, context, messages: None };
            // By default an id is free again once its run has ended, so a repeated start would repeat the writes.
            let options = WorkflowStartOptions::new(QUEUE, id).id_reuse_policy(WorkflowIdReusePolicy::RejectDuplicate);
            client.start_workflow(Agent::run, input, options.build()).await?;
        }
        Command::Waiting { id } => {
            let call = run(id).query(Agent::waiting, (), Default::default()).await?;
            println!("{}", printable(&serde_json::to_string(&call)?));
        }
        Command::Approve { id, key, arguments } => {
            decide(id, Ruling { key, approve: true, arguments, reason: String::new() }).await?
        }
        Command::Deny { id, key, reason } => {
            decide(id, Ruling { key, approve: false, reason, arguments: None }).await?
        }
        Command::Requested { id } => {
            let calls = run(id).query(Agent::requested, (), Default::default()).await?;
            println!("{}", printable(&serde_json::to_string(&calls)?));
        }
        Command::Answer { id, key, text, error } => {
            run(id).execute_update(Agent::answer, Answer { key, text, is_error: error }, Default::default()).await?;
        }
        Command::Result { id } => {
            let output = run(id).get_result(Default::default()).await?;
            if let Some(reason) = output.unfinished {
                bail!(printable(&reason));
            }
            output.text.lines().for_each(|line| println!("{}", printable(line)));
        }
    }
    Ok(())
}
