//! The loop's cost for a turn, request body included.

use std::sync::Arc;

use anyhow::Result;
use tool_core::{Api, Toolset};

use crate::contestants::{anthropic, floor, ours, rig};
use crate::replay::Replay;
use crate::report::{self, Target};
use crate::timing::{Case, race};
use crate::workload::{self, ANSWER};

pub fn run() -> Result<()> {
    report::heading(
        "The loop",
        "A whole run on one thread, divided by its turns. There is one tool, and each turn but the last has one call \
         and a 1 KB result. Everyone writes each Anthropic request body and reads the same prepared replies in this \
         process. Ours: `Runner` on a `Model`, which makes no HTTP headers. rig: its agent and Anthropic provider on \
         an `HttpClientExt`. anthropic: a hand-written loop that lends its request, on an `HttpClient`. Floor: \
         appends to a string and copies it for each request. The sync figure includes waiting for the blocking pool.",
    );
    report::columns(&["ours", "ours, sync", "rig", "anthropic", "floor"]);
    let mut targets = Vec::new();
    for turns in [10, 100, 400] {
        let times = race([
            case(turns, |replay| our_agent(replay, ours::all_tools())),
            case(turns, |replay| our_agent(replay, ours::sync_tools())),
            case(turns, rig::agent),
            case(turns, anthropic::agent),
            case(turns, floor::agent),
        ]);
        report::row(&format!("A turn, of {turns}"), times.map(|time| report::time(time / turns as f64)));
        let [ours, _, rig, anthropic, _] = times;
        targets.push(Target(format!("{turns} turns: ours / rig"), ours / rig, 0.1));
        if turns >= 100 {
            targets.push(Target(format!("{turns} turns: ours / anthropic"), ours / anthropic, 0.5));
        }
    }
    report::targets(targets);
    Ok(())
}

fn our_agent(replay: Arc<Replay>, tools: Toolset) -> impl AsyncFn() -> String {
    let runner = ours::runner(replay, tools);
    async move || ours::converse(&runner).await.unwrap().0
}

fn case<A: AsyncFn() -> String + 'static>(turns: usize, agent: impl FnOnce(Arc<Replay>) -> A) -> Case<'static> {
    let replay = Replay::new(Api::Anthropic, workload::replies(turns));
    Case::new(agent(replay.clone()), |answer| {
        assert_eq!(answer, ANSWER);
        assert!(workload::has_every_page(&replay.last_messages(), turns));
    })
}
