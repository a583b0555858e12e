//! A coding agent for the terminal: `cargo run --example coder -- --help`.

mod demo;
mod files;
mod input;
mod screen;
mod shell;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use clap::Parser;
use files::Folder;
use futures_util::future::OptionFuture;
use input::Input;
use shell::Shell;
use tokio::signal::ctrl_c;
use tool_core::http::Client;
use tool_core::{Api, Budget, Conversation, End, Error, Journal, Model, Run, Runner, Toolset};

const SYSTEM: &str = "You are a coding agent in one folder, and paths are relative to it. \
    Read a file before you change it, check your work, and answer briefly.";

/// Work on the code in a folder. Type at any time to steer. Ctrl-C cancels a run, and Ctrl-D leaves.
#[derive(Parser)]
struct Options {
    /// anthropic, openai-chat, openai-responses or gemini. Without it, a scripted model gives a demonstration.
    #[arg(long)]
    api: Option<Api>,
    /// The provider's id for the model.
    #[arg(long, value_name = "ID", requires = "api")]
    model: Option<String>,
    /// The folder to work in. The demonstration always has a temporary one.
    #[arg(long, default_value = ".")]
    dir: PathBuf,
    /// Write files and run commands without asking.
    #[arg(long)]
    yes: bool,
    /// Keep the conversation in this file, and go on from where it stopped.
    #[arg(long, value_name = "FILE")]
    journal: Option<PathBuf>,
    /// What to do. Without it, the first line of input says.
    task: Option<String>,
}

#[tokio::main]
async fn main() -> ExitCode {
    start(Options::parse()).await.unwrap_or_else(|error| {
        screen::error(&error);
        ExitCode::FAILURE
    })
}

async fn start(options: Options) -> anyhow::Result<ExitCode> {
    let Some(api) = options.api else {
        let folder = demo::folder()?;
        screen::note(&format!("no --api, so a scripted model works in {}", folder.path().display()));
        let task = options.task.or(Some(demo::TASK.into()));
        return chat(demo::model(), Options { dir: folder.path().into(), task, ..options }).await;
    };
    let usual = match api {
        Api::OpenAiChat => "gpt-5.5",
        Api::OpenAiResponses => "gpt-6.2-sol",
        Api::Gemini => "gemini-3.8-flash",
        _ => "claude-sonnet-5-6",
    };
    chat(Client::new(api, options.model.as_deref().unwrap_or(usual))?, options).await
}

/// Does one run after another until the input closes. The exit code is that of the last.
async fn chat(model: impl Model + 'static, options: Options) -> anyhow::Result<ExitCode> {
    let root = options.dir.canonicalize().map_err(|error| anyhow!("cannot open {}: {error}", options.dir.display()))?;
    ensure!(root.is_dir(), "{} is not a folder", options.dir.display());
    let mut journal = match &options.journal {
        Some(file) => Journal::open(file, Conversation::new(model.api()))?,
        None => Journal::in_memory(Conversation::new(model.api())),
    };
    let folder = Folder { root, journal: options.journal.map(|file| file.canonicalize()).transpose()? };
    let (runner, input) = (agent(model, folder)?, Input::start(options.yes));

    // A journal resumes its unfinished run if it is given the same task, or none.
    let first = match options.task {
        Some(task) => Some(journal.run(&runner, task)?),
        None => journal.resume(&runner),
    };
    let mut code = OptionFuture::from(first.map(|run| attend(run, &input))).await.unwrap_or(ExitCode::SUCCESS);
    while let Some(message) = input.message().await {
        // A run that failed is unfinished, and the user has moved on from it.
        journal.abandon()?;
        code = attend(journal.run(&runner, message)?, &input).await;
    }
    input.close();
    Ok(code)
}

/// The agent, with a sub-agent that has the same tools but cannot delegate.
fn agent(model: impl Model + 'static, folder: Folder) -> Result<Runner, Error> {
    let tools = Toolset::new().with(Shell { folder: folder.root.clone() })?.with(folder)?;
    // The output of a command that fails is an error result, and is worth reading whole.
    let tools = tools.limits(|limits| limits.error_bytes = limits.result_bytes);
    let runner = Runner::new(model, tools.clone()).system(SYSTEM).stream(true).cache(true).trim(Budget::bytes(600_000));
    let delegate = runner.clone().time_budget(Duration::from_secs(30 * 60)).into_tool(
        "delegate",
        "Hand a task to another agent with the same tools. Use it for long work of which you need only the result.",
    )?;
    Ok(runner.tools(tools.with(delegate)?))
}

/// Connects a run to the terminal, and sees it to its end.
async fn attend<'a>(run: Run<'a>, input: &'a Input) -> ExitCode {
    let run = run.on_event(screen::event).approver(|call| input.approve(call)).steering(&input.messages);
    let report = run.cancel_on(ctrl_c()).await;
    screen::note(&format!("tokens: {} in, {} out", report.usage.input_tokens, report.usage.output_tokens));
    match report.end {
        End::Done => ExitCode::SUCCESS,
        End::Cancelled => {
            screen::note("cancelled");
            ExitCode::from(130)
        }
        end => {
            screen::error(&end);
            ExitCode::FAILURE
        }
    }
}
