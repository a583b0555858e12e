//! A support chat with a refund that asks first: `cargo run --example support -- --help`.

mod shop;

use std::collections::{HashSet, VecDeque};
use std::io::{BufRead, IsTerminal, Write};
use std::mem::replace;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use serde_json::{Value, json};
use shop::{lookup_order, plain};
use tokio::signal::ctrl_c;
use tokio::sync::{Mutex, mpsc};
use tool_core::testing::{Reply, ScriptedModel};
use tool_core::{Api, Call, Context, Decision, End, Event, Runner, printable, tool, tools};

/// Chat with a shop's support. Ctrl-C cancels a turn, and Ctrl-D leaves.
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    choice: shop::Choice,
}

#[derive(Default)]
struct Desk {
    refunded: Mutex<HashSet<String>>,
}

#[tool]
impl Desk {
    /// Ask the carrier where a parcel is, which is slow. Use it when the customer asks to trace an order.
    #[tool(read_only)]
    async fn trace_parcel(&self, context: &Context, number: &str) -> Result<String, String> {
        lookup_order(number).await?;
        for second in 1..=10 {
            context.progress(format!("calling the carrier, {second} of 10"));
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        Ok(format!("Parcel {number} was last scanned in Campinas."))
    }

    /// Pay an order back in full. Use it once the customer has asked for a refund and named the order.
    #[tool(confirm)]
    async fn refund(&self, number: &str) -> Result<String, String> {
        lookup_order(number).await?;
        if self.refunded.lock().await.insert(number.into()) {
            Ok(format!("Refunded order {number}."))
        } else {
            Err(format!("Order {number} is already refunded."))
        }
    }
}

/// The lines that the user types. One thread reads them all, so a wait that is cancelled loses none.
struct Keyboard {
    lines: mpsc::UnboundedReceiver<String>,
    /// Lines that came around a question without answering it. They are the next messages.
    kept: VecDeque<String>,
}

impl Keyboard {
    fn new() -> Self {
        let (sender, lines) = mpsc::unbounded_channel();
        std::thread::spawn(move || {
            let mut lines = std::io::stdin().lock().split(b'\n').map_while(Result::ok);
            lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).trim_end().to_owned()))
        });
        Self { lines, kept: VecDeque::new() }
    }

    /// The next message, or `None` at the end of input or on Ctrl-C.
    async fn message(&mut self) -> Option<String> {
        write("you: ");
        if let Some(line) = self.kept.pop_front() {
            println!("{}", plain(&line));
            return Some(line);
        }
        tokio::select! { line = self.lines.recv() => line, _ = ctrl_c() => None }
    }

    async fn approve(&mut self, call: Call) -> Decision {
        // What a person typed before seeing the question is no answer to it.
        if std::io::stdin().is_terminal() {
            self.kept.extend(std::iter::from_fn(|| self.lines.try_recv().ok()));
        }
        write(&format!("Allow {}? [y/n] ", describe(&call)));
        let line = self.lines.recv().await.unwrap_or_default();
        match &*line.trim().to_lowercase() {
            "y" | "yes" => return Decision::Approve,
            "n" | "no" | "" => {}
            _ => self.kept.push_back(line),
        }
        Decision::Deny("The customer did not confirm.".into())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let chatted = chat(Options::parse()).await.inspect_err(|error| eprintln!("error: {}", plain(&error.to_string())));
    if chatted.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

async fn chat(options: Options) -> Result<(), tool_core::Error> {
    let model = options.choice.model(|| ScriptedModel::new(Api::Anthropic).otherwise(agent))?;
    let runner = Runner::new(model, tools![lookup_order].with(Desk::default())?).system(shop::SYSTEM).stream(true);
    let (mut conversation, keyboard) = (runner.conversation(), &Mutex::new(Keyboard::new()));
    println!("Try \"Where is 10231?\", \"Trace 10231\" or \"Refund 10232\". Ctrl-C cancels a turn, and Ctrl-D leaves.");
    loop {
        let Some(line) = keyboard.lock().await.message().await else { break };
        if line.trim().is_empty() {
            continue;
        }
        conversation.user(line)?;
        let mut speaking = false;
        let run = runner
            .run(&mut conversation)
            .on_event(|event| show(event, &mut speaking))
            .approver(|call| async move { keyboard.lock().await.approve(call).await })
            .cancel_on(ctrl_c());
        match run.await.end {
            End::Done => {}
            End::Cancelled => println!("\n(cancelled)"),
            end => write(&format!("\n({end})\n")),
        }
    }
    println!();
    Ok(())
}

/// A call on one line, so that no part of it can be scrolled out of sight.
fn describe(call: &Call) -> String {
    printable(&format!("{}({})", call.name(), call.arguments()))
}

fn write(text: &str) {
    print!("{}", plain(text));
    let _ = std::io::stdout().flush();
}

fn show(event: Event, speaking: &mut bool) {
    write(&match event {
        Event::Text(text) if replace(speaking, true) => text,
        Event::Text(text) => format!("support: {text}"),
        Event::Usage(_) if replace(speaking, false) => "\n".into(),
        Event::CallStarted(call) => format!("  [{}]\n", describe(&call)),
        Event::Progress { message, .. } => format!("  [{message}]\n"),
        _ => return,
    });
}

/// The script: pick a tool by a word in the customer's message, then repeat its result.
fn agent(request: &Value) -> Reply {
    let last = request["messages"].as_array().and_then(|messages| messages.last()?["content"].as_array()?.last());
    let block = last.unwrap_or(&Value::Null);
    if let Some(result) = block["content"].as_str() {
        return Reply::new().text(format!("Our system says: {result}"));
    }
    let text = block["text"].as_str().unwrap_or_default().to_lowercase();
    let Some(number) = shop::numbers(&text).next() else { return Reply::new().text("Which order is it about?") };
    let tool = [("refund", "refund"), ("trace", "trace_parcel")].into_iter().find(|(word, _)| text.contains(word));
    Reply::new().text("One moment.").call(tool.map_or("lookup_order", |(_, name)| name), json!({ "number": number }))
}
