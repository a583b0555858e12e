//! Seeded conversations in which everything goes wrong, on a paused clock.

mod ledger;
mod provider;
mod streams;

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::ops::Range;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use tool_core::{Call, Conversation, Decision, End, Pause, Report, Run, Runner, Toolset};

use crate::judge;
use crate::support::APIS;
use ledger::{Attempt, World, nap};

/// How often each thing happened, so that a simulation that stops reaching one fails.
type Tally = BTreeMap<&'static str, u32>;

#[test]
fn a_quick_share() {
    simulate(0..400);
}

#[test]
#[ignore = "takes half a minute in a debug build"]
fn ten_thousand_conversations() {
    simulate(400..10_400);
}

fn simulate(seeds: Range<u64>) {
    let (tools, mut tally) = (ledger::tools(), Tally::new());
    for seed in seeds {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let world = Arc::new(World::new(seed));
        let played = runtime.block_on(runtime.spawn(converse(seed, world.clone(), tools.clone())));
        assert!(played.is_ok(), "seed {seed} failed");
        world.state().tally.iter().for_each(|(what, count)| *tally.entry(what).or_default() += count);
    }
    println!("{tally:#?}");
    let expected = "run, done, turn limit, time budget, cancelled, dropped, max tokens, failed, paused, stored, \
        abandoned, 429, 529, cut stream, whole stream, success, failure, panic, flood, timed out, interrupted, denied, \
        refused, bad arguments, unknown tool, not started, held by a write, held by a failure, cut off";
    expected.split(", ").for_each(|what| assert!(tally.contains_key(what), "never happened: {what}"));
}

async fn converse(seed: u64, world: Arc<World>, tools: Toolset) {
    let provider = provider::Provider::new(APIS[seed as usize % 4], world.clone());
    let runner = Runner::new(provider, tools).stream(world.one_in(2)).max_turns(2 + world.below(4) as u32);
    let runner = if world.one_in(8) { runner.time_budget(Duration::from_millis(world.below(300))) } else { runner };
    let mut conversation = runner.conversation();
    for run in 0..=world.below(3) {
        conversation.user("Go on.").unwrap();
        world.count("run");
        let mut pause = play(&world, run, runner.run(&mut conversation)).await;
        while let Some(mut open) = pause.take() {
            for call in open.waiting().iter().filter(|_| !world.one_in(4)) {
                open.decide(call.key(), decide(&world, call)).unwrap();
            }
            if world.one_in(2) {
                world.count("stored");
                let stored = serde_json::to_string(&(&conversation, open)).unwrap();
                (conversation, open) = serde_json::from_str::<(Conversation, Pause)>(&stored).unwrap();
            }
            if world.one_in(6) {
                world.count("abandoned");
                open.abandon(&mut conversation).unwrap();
            } else {
                pause = play(&world, run, runner.resume(&mut conversation, open).unwrap()).await;
            }
        }
    }
    // Long enough for every write that was left running.
    nap(60_000).await;
    world.audit(&judge::pairs(&serde_json::from_str(&conversation.to_json()).unwrap()));
}

fn decide(world: &World, call: &Call) -> Decision {
    let approves = !world.one_in(3);
    world.state().calls[ledger::number(call)].approved = Some(approves);
    if approves { Decision::Approve } else { Decision::Deny("No.".into()) }
}

/// Awaits a run, or cancels or drops it at a random moment.
async fn play<'a>(world: &'a Arc<World>, number: u64, mut run: Run<'a>) -> Option<Pause> {
    let attempt = Attempt::new(world.clone(), number);
    run = run.with(attempt.clone());
    if world.one_in(2) {
        run = run.approver(move |call| async move {
            nap(world.below(20)).await;
            decide(world, &call)
        });
    }
    let report: Option<Report> = match world.below(6) {
        0 => Some(run.cancel_on(nap(world.below(200))).await),
        1 => Some(run.cancel_on(polled(world.below(60))).await),
        2 => tokio::time::timeout(Duration::from_millis(world.below(200)), run).await.ok(),
        3 => tokio::select! { biased; () = polled(world.below(20)) => None, report = run => Some(report) },
        _ => Some(run.await),
    };
    attempt.end();
    let end = report.map(|report| report.end);
    world.count(match &end {
        None => "dropped",
        Some(End::Done) => "done",
        Some(End::TurnLimit) => "turn limit",
        Some(End::TimeBudget) => "time budget",
        Some(End::Cancelled) => "cancelled",
        Some(End::MaxTokens) => "max tokens",
        Some(End::Paused(_)) => "paused",
        Some(End::Failed(_)) if std::mem::take(&mut world.state().sabotaged) => "failed",
        Some(end) => panic!("{end}"),
    });
    if let Some(End::Paused(pause)) = end { Some(pause) } else { None }
}

/// Completes once it has been polled this often, which reaches every point where a run can stop.
async fn polled(mut times: u64) {
    poll_fn(|_| times.checked_sub(1).map(|left| times = left).map_or(Poll::Ready(()), |()| Poll::Pending)).await;
}
