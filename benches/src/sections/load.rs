//! Many conversations at once, through the HTTP client.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::task::JoinSet;
use tool_core::Api;
use tool_core::http::Client;

use crate::contestants::ours;
use crate::report::{self, Target};
use crate::system;
use crate::workload::{ANSWER, MODEL, has_every_page};

pub const CONVERSATIONS: usize = 1_000;
pub const TURNS: usize = 20;
pub const DEADLINE: Duration = Duration::from_secs(40);

pub fn run() -> Result<()> {
    let note = format!(
        "{CONVERSATIONS} conversations of {TURNS} turns, started together, through `http::Client` to a loopback \
         server. The server and the clients each have a fresh process, and the memory is all of the clients' process. \
         A conversation that fails, lacks a result or takes over {DEADLINE:?} is lost."
    );
    report::heading("Load", &note);
    let mut server = system::child(&["--server"])?.stdout(Stdio::piped()).spawn()?;
    let url = server.stdout.take().and_then(|output| BufReader::new(output).lines().next()?.ok());
    let tables = url
        .context("the server did not start")
        .and_then(|url| system::output(&mut system::child(&["--clients", &url])?));
    server.kill()?;
    server.wait()?;
    print!("{}", tables?);
    Ok(())
}

#[tokio::main]
pub async fn clients(url: &str) -> Result<()> {
    let client = Client::builder(Api::Anthropic, MODEL).base_url(url).key("unused").build()?;
    let runner = Arc::new(ours::runner(client, ours::all_tools()));
    let start = Instant::now();
    let converse =
        |runner: Arc<_>| async move { anyhow::Ok(tokio::time::timeout(DEADLINE, ours::converse(&runner)).await??) };
    let runs = (0..CONVERSATIONS).map(|_| converse(runner.clone())).collect::<JoinSet<_>>().join_all().await;
    let (seconds, peak) = (start.elapsed().as_secs_f64(), system::peak_memory()?);

    let (mut lost, mut bytes) = (CONVERSATIONS, 0.0);
    for (answer, conversation) in runs.iter().flatten() {
        let json = conversation.to_json();
        lost -= usize::from(answer == ANSWER && has_every_page(&serde_json::from_str(&json)?, TURNS));
        bytes += json.len() as f64;
    }
    if let Some(error) = runs.iter().find_map(|run| run.as_ref().err()) {
        println!("\nThe first failure: {error:#}");
    }
    let bound = 3.0 * bytes + 50e6;
    report::columns(&["Wall time", "Conversations' bytes", "Peak resident", "Bound"]);
    report::row("ours", [report::time(seconds)].into_iter().chain([bytes, peak, bound].map(report::megabytes)));
    report::targets([
        Target("Conversations lost".into(), lost as f64, 0.0),
        Target("Peak resident / (3 × bytes + 50 MB)".into(), peak / bound, 1.0),
    ]);
    Ok(())
}
