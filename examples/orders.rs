//! A shop assistant that looks up orders: `cargo run --example orders -- --help`.

mod shop;

use std::io::Write;
use std::mem::replace;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use serde_json::{Value, json};
use shop::{lookup_order, plain};
use tool_core::testing::{Reply, ScriptedModel};
use tool_core::{Api, Error, Event, Journal, Retry, Runner, tools};

/// Ask a shop assistant about orders.
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    choice: shop::Choice,
    /// Stream the replies.
    #[arg(long)]
    stream: bool,
    /// Keep the conversation in this file, and go on from where it stopped.
    #[arg(long, value_name = "FILE")]
    journal: Option<PathBuf>,
    #[arg(default_value = "Cadê meu pedido 10231? E o 99999?")]
    question: String,
}

#[tokio::main]
async fn main() -> ExitCode {
    match ask(Options::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", plain(&error.to_string()));
            ExitCode::FAILURE
        }
    }
}

async fn ask(options: Options) -> Result<(), Error> {
    let model = options.choice.model(|| ScriptedModel::new(Api::Anthropic).otherwise(clerk))?;
    let runner = Runner::new(model, tools![lookup_order]).system(shop::SYSTEM).stream(options.stream);
    let mut conversation = runner.conversation();
    println!("user: {}", plain(&options.question));
    let mut journal = options.journal.map(|file| Journal::open(file, conversation.clone())).transpose()?;
    let run = match &mut journal {
        Some(journal) => journal.run(&runner, &options.question)?,
        None => conversation.user(&options.question).map(|()| runner.run(&mut conversation))?,
    };
    let mut speaking = false;
    run.on_event(|event| show(event, &mut speaking)).await.into_text()?;
    Ok(())
}

fn show(event: Event, speaking: &mut bool) {
    match event {
        Event::Text(text) => {
            print!("{}{}", if replace(speaking, true) { "" } else { "assistant: " }, plain(&text));
            let _ = std::io::stdout().flush();
        }
        Event::Usage(_) if replace(speaking, false) => println!(),
        Event::CallFinished { call, outcome, .. } => {
            println!("call: {}({})", plain(call.name()), plain(call.arguments()));
            println!("{}: {}", if outcome.is_error() { "error result" } else { "result" }, plain(outcome.text()));
        }
        Event::Retry(Retry::Failed { error, delay, .. }) => eprintln!("retrying in {delay:.1?}: {}", plain(&error)),
        Event::Retry(retry) => eprintln!("retrying: {retry:?}"),
        _ => {}
    }
}

/// The script: look up each number in the latest question, then say in Portuguese what came back.
fn clerk(request: &Value) -> Reply {
    let messages = request["messages"].as_array().map_or(&[][..], Vec::as_slice);
    let asked =
        messages.iter().rposition(|message| message["role"] == "user" && message["content"][0]["type"] == "text");
    let messages = json!(messages[asked.unwrap_or(0)..]);
    let numbers: Vec<_> = shop::numbers(messages[0]["content"][0]["text"].as_str().unwrap_or_default()).collect();
    if numbers.is_empty() {
        return Reply::new().text("Qual é o número do pedido?");
    }
    let Some(results) = messages[2]["content"].as_array() else {
        return numbers
            .iter()
            .fold(Reply::new(), |reply, number| reply.call("lookup_order", json!({ "number": number })));
    };
    let sentences = numbers.iter().zip(results).map(|(number, result)| {
        let order: Value = serde_json::from_str(result["content"].as_str().unwrap_or_default()).unwrap_or_default();
        match (order["status"].as_str(), order["date"].as_str()) {
            (Some("delivered"), Some(date)) => format!("O pedido {number} foi entregue em {date}."),
            (_, Some(date)) => format!("O pedido {number} está a caminho e chega em {date}."),
            _ => format!("Não encontrei o pedido {number}."),
        }
    });
    Reply::new().text(sentences.collect::<Vec<_>>().join(" "))
}
