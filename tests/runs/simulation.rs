//! Seeded conversations in which everything goes wrong, on a paused clock.

mod audit;
mod hooks;
mod ledger;
mod listener;
mod provider;
mod streams;
mod tools;
mod user;

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::ops::Range;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use tool_core::{Conversation, End, MessagePart, Pause, Report, Run};

use ledger::{Attempt, World, nap};
use tools::Kit;

/// How often each thing happened, so that a simulation that stops reaching one fails.
type Tally = BTreeMap<&'static str, u32>;

const CASES: &str = "run, done, turn limit, time budget, token budget, cancelled, dropped, max tokens, failed, halted, \
    paused, stored, abandoned, 429, 529, cut stream, whole stream, kept text, kept tokens, \
    success, failure, panic, flood, result in the grace, timed out, interrupted, denied, refused, bad arguments, \
    unknown tool, not started, held by a write, held by a failure, cut off, amended, badly amended, \
    hook adds a message, hook edits a result, hook sets the prompt, hook fails, hook repeats, removed tool, \
    added tool, added tool after a pause, steered, steered past the end, handed back, \
    result by approver, result by pause, result out of order, outside success, outside failure, outside denial, \
    agent done, agent failed, agent halted, agent cut off, agent at its turn limit, agent over budget, \
    agent timed out, agent interrupted, agents overlap, agent outwaits its time, \
    write at depth 1, write at depth 2, approver at depth 1, approver at depth 2, pause at depth 1, pause at depth 2";

#[test]
fn a_quick_share() {
    simulate(0..400);
}

#[test]
#[ignore = "takes minutes in a debug build"]
fn ten_thousand_conversations() {
    simulate(400..10_400);
}

fn simulate(seeds: Range<u64>) {
    let (kit, mut tally, mut failed) = (Kit::new(), Tally::new(), Vec::new());
    for seed in seeds {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let world = Arc::new(World::new(seed));
        let conversation = converse(world.clone(), kit.clone());
        let played = runtime.block_on(runtime.spawn(async {
            tokio::time::timeout(Duration::from_secs(3_600), conversation).await.expect("a run is stuck");
        }));
        if played.is_err() {
            failed.push(seed);
            assert!(failed.len() < 10, "seeds {failed:?} failed, and the rest were not tried");
            continue;
        }
        world.state().tally.iter().for_each(|(what, count)| *tally.entry(what).or_default() += count);
    }
    println!("{tally:?}");
    assert!(failed.is_empty(), "seeds {failed:?} failed");
    let missing: Vec<_> = CASES.split(", ").filter(|what| !tally.contains_key(what)).collect();
    assert!(missing.is_empty(), "never happened: {missing:?}");
}

async fn converse(world: Arc<World>, kit: Kit) {
    let max_turns = 2 + world.below(4) as u32;
    let mut runner = kit.runner(&world, 0, false).max_turns(max_turns);
    if world.one_in(8) {
        runner = runner.time_budget(Duration::from_millis(world.below(300)));
    } else if world.one_in(8) {
        let budget = world.below(4_000);
        (runner, world.state().token_budget) = (runner.token_budget(budget), Some(budget));
    }
    let mut conversation = runner.conversation();
    for _ in 0..=world.below(3) {
        conversation.user("Go on.").unwrap();
        world.state().begin_run();
        let mut pause = play(&world, max_turns, runner.run(&mut conversation)).await;
        while let Some(mut open) = pause.take() {
            user::decide_some(&world, &mut open);
            if world.one_in(2) {
                world.count("stored");
                let stored = serde_json::to_string(&(&conversation, open)).unwrap();
                (conversation, open) = serde_json::from_str::<(Conversation, Pause)>(&stored).unwrap();
            }
            if world.one_in(10) {
                world.count("abandoned");
                world.state().note_stop();
                open.abandon(&mut conversation).unwrap();
            } else {
                pause = play(&world, max_turns, runner.resume(&mut conversation, open).unwrap()).await;
            }
        }
        check_kept_text(&world, &conversation);
        if world.one_in(2) {
            user::take_back(&world);
        }
    }
    user::take_back(&world);
    // Long enough for every write that was left running.
    nap(60_000).await;
    let mut state = world.state();
    state.check_history(None, &serde_json::from_str(&conversation.to_json()).unwrap());
    state.audit();
}

/// Awaits a run, or cancels or drops it at a random moment.
async fn play<'a>(world: &'a Arc<World>, max_turns: u32, run: Run<'a>) -> Option<Pause> {
    let attempt = Attempt::new(world.clone());
    let mut run = run.with(attempt.clone()).steering(&world.steering).on_event(|event| world.state().hear(None, event));
    if world.one_in(2) {
        run = run.approver(|call| user::approver(world, call));
    }
    let how = world.below(9);
    let ending = async {
        match how {
            0 => Some(run.cancel_on(nap(world.below(200))).await),
            1 => Some(run.cancel_on(polled(world.below(120))).await),
            2 => tokio::time::timeout(Duration::from_millis(world.below(200)), run).await.ok(),
            3 => tokio::select! { biased; () = polled(world.below(30)) => None, report = run => Some(report) },
            _ => Some(run.await),
        }
    };
    let report: Option<Report> =
        tokio::select! { biased; never = user::steer(world) => match never {}, report = ending => report };
    attempt.end();

    let mut state = world.state();
    let Some(Report { end, usage, turns, .. }) = report else {
        state.count("dropped");
        state.note_stop();
        state.agent(None).shown = None;
        return None;
    };
    let (spent, fate) = (state.agent(None).spent, state.agent(None).fate);
    assert_eq!(([usage.input_tokens, usage.output_tokens], state.heard_tokens), (spent, spent), "{end}");
    let is_over_budget = state.token_budget.is_some_and(|budget| usage.total() >= budget);
    if matches!(end, End::Cancelled | End::TimeBudget) {
        state.note_stop();
    } else if matches!(end, End::Done) && how > 1 && turns < max_turns && !state.unread.is_empty() {
        assert!(is_over_budget, "the run ended before {:?}", state.unread);
    }
    state.count(match (&end, fate) {
        (End::Done, Some("done")) => "done",
        (End::TurnLimit, _) if turns == max_turns => "turn limit",
        (End::TimeBudget, _) => "time budget",
        (End::TokenBudget, _) if is_over_budget => "token budget",
        (End::Cancelled, _) if how < 2 => "cancelled",
        (End::MaxTokens, Some("cut off")) => "max tokens",
        (End::Paused(_), None) => "paused",
        (End::Failed(_), Some("failed")) => "failed",
        (End::Halted(reason), Some("halted")) if reason == "Enough." => "halted",
        _ => panic!("{end}, after {fate:?}"),
    });
    if let End::Paused(pause) = end { Some(pause) } else { None }
}

/// If a run was stopped in a stream, the text that the user has read is in the conversation, followed by a note.
fn check_kept_text(world: &World, conversation: &Conversation) {
    let Some(shown) = world.state().agent(None).shown.take().filter(|text| !text.is_empty()) else { return };
    let parts: Vec<_> = conversation.view().into_iter().flat_map(|message| message.parts).collect();
    let expected = [shown, "[Your reply was interrupted here.]".into()].map(MessagePart::Text);
    assert!(parts.ends_with(&expected), "{parts:?} should end with {expected:?}");
    world.count("kept text");
}

/// Completes once it has been polled this often, which reaches every point where a run can stop.
async fn polled(mut times: u64) {
    poll_fn(|_| times.checked_sub(1).map(|left| times = left).map_or(Poll::Ready(()), |()| Poll::Pending)).await;
}
