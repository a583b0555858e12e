//! A user who steers at random moments, and decides calls in any order.

use std::convert::Infallible;

use serde_json::json;
use tool_core::{Call, Decision, Outcome, Pause};

use super::ledger::{AMENDED, World, nap, number};

pub async fn steer(world: &World) -> Infallible {
    for _ in 0..world.pick(&[0, 0, 1, 3]) {
        nap(world.below(80)).await;
        let mut state = world.state();
        let mark = state.new_mark("steer");
        world.steering.send(&*mark);
        state.unread.push_back(mark);
    }
    std::future::pending().await
}

/// Takes back the messages that no run has read.
pub fn take_back(world: &World) {
    let mut state = world.state();
    let unread: Vec<_> = state.unread.drain(..).map(Into::into).collect();
    assert_eq!(world.steering.take(), unread);
    unread.iter().for_each(|_| state.count("handed back"));
}

/// Sometimes takes far longer than a sub-agent has.
pub async fn approver(world: &World, call: Call) -> Decision {
    let (n, is_slow) = (number(call.arguments()), world.one_in(6));
    {
        let mut state = world.state();
        let is_approving =
            state.calls.iter().any(|other| other.is_asked && other.started.is_none() && other.heard.is_none());
        assert!(call.needs_result() || !is_approving, "call {n} is a second approval at once");
        state.calls[n].is_asked = true;
    }
    nap(if is_slow { 1_000 } else { world.below(20) }).await;
    world.state().calls[n].is_asked = false;
    let depth = depth(world, n);
    world.count(["approver", "approver at depth 1", "approver at depth 2"][depth]);
    if is_slow && depth > 0 {
        world.count("agent outwaits its time");
    }
    decide(world, &call, "result by approver")
}

/// Decides most of a pause's calls.
pub fn decide_some(world: &World, pause: &mut Pause) {
    let mut waiting = pause.waiting();
    while !waiting.is_empty() {
        let call = waiting.swap_remove(world.below(waiting.len() as u64) as usize);
        let n = number(call.arguments());
        world.state().calls[n].was_paused = true;
        world.count(["pause", "pause at depth 1", "pause at depth 2"][depth(world, n)]);
        if !world.one_in(4) {
            pause.decide(call.key(), decide(world, &call, "result by pause")).unwrap();
        }
    }
}

fn depth(world: &World, n: usize) -> usize {
    world.state().lineage(Some(n)).len() - 1
}

fn decide(world: &World, call: &Call, way: &'static str) -> Decision {
    let n = number(call.arguments());
    let choice = match call.needs_result() {
        true => world.pick(&["succeed", "succeed", "succeed", "succeed", "fail", "deny"]),
        false => world.pick(&["approve", "approve", "approve", "approve", "amend", "amend", "spoil", "deny", "deny"]),
    };
    let mut state = world.state();
    let record = &mut state.calls[n];
    let (turn, is_agent) = (record.turn, record.is_agent());
    let earlier = if call.needs_result() { &mut record.supplied } else { &mut record.ruling }.replace(choice);
    assert_eq!(earlier, None, "call {n} was decided before");
    if call.needs_result() {
        state.count(way);
        if state.calls[turn..n]
            .iter()
            .any(|other| other.is_external() && other.started.is_some() && other.supplied.is_none())
        {
            state.count("result out of order");
        }
    }
    match choice {
        "succeed" => Decision::Answer(Outcome::success(format!("did {n}."))),
        "fail" => Decision::Answer(Outcome::error(format!("failed {n}."))),
        "approve" => Decision::Approve,
        "amend" if is_agent => Decision::ApproveWith(json!({ "task": format!("Task {n}. {AMENDED}") }).to_string()),
        "amend" => Decision::ApproveWith(json!({ "n": n, "v": AMENDED }).to_string()),
        "spoil" => Decision::ApproveWith(json!({ "n": format!("x{n}") }).to_string()),
        _ => Decision::Deny("No.".into()),
    }
}
