//! A turn whose four reads each take 200 ms.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use tool_core::{Api, Runner, tool, tools};

use crate::contestants::ours;
use crate::replay::Replay;
use crate::report::{self, Target};
use crate::timing::{Case, race};
use crate::workload::{reply, results, tool_use};

const WAIT: Duration = Duration::from_millis(200);

/// Wait without holding a thread.
#[tool(read_only)]
async fn wait() -> &'static str {
    tokio::time::sleep(WAIT).await;
    "waited"
}

/// Wait on a thread.
#[tool(read_only)]
fn block() -> &'static str {
    std::thread::sleep(WAIT);
    "waited"
}

pub fn run() -> Result<()> {
    report::heading("Overlap", "The wall time of a run in which one turn has four `read_only` calls of 200 ms.");
    let times = race(["wait", "block"].map(case));
    report::columns(&["ours, async", "ours, sync"]);
    report::row("Wall time", times.map(report::time));
    let target = |(kind, time)| Target(format!("Four {kind} reads / 200 ms"), time / WAIT.as_secs_f64(), 1.1);
    report::targets(["async", "sync"].into_iter().zip(times).map(target));
    Ok(())
}

fn case(name: &str) -> Case<'static> {
    let calls = [1, 2, 3, 4].map(|id| tool_use(id, name, json!({})));
    let replay = Replay::new(Api::Anthropic, vec![reply(&calls), reply(&[])]);
    let runner = Runner::new(replay.clone(), tools![wait, block]);
    let check = |_| assert_eq!(results(&replay.last_messages()), ["waited"; 4]);
    Case::new(async move || ours::converse(&runner).await.unwrap(), check)
}
