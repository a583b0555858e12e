//! A turn with each thing that agents are built from.

use serde_json::json;
use tool_core::steps::{Step, Steps};
use tool_core::{Api, Call, Context, Conversation, Decision, End, Outcome, Report, Runner, Steering, Tool, Toolset};

use super::runs::{TURNS, replaying, turn_row};
use crate::replay::Replay;
use crate::timing::{Case, race};
use crate::workload::{ANSWER, QUESTION, page, replies, reply, tool_use};

pub fn rows() {
    let same = |runner| runner;
    let hooked = |runner: Runner| runner.before_request(async |next| Ok(next));
    let adding = |runner: Runner| {
        runner.before_request(async |mut next| {
            next.conversation.user("Keep it short.")?;
            Ok(next)
        })
    };
    time("A turn with a hook", hooked, plain);
    time("A turn with a hook that adds a message", adding, plain);
    time("A turn with a steering message", same, steered);
    time("A turn of a sub-agent", delegating, plain);
    time("A turn whose result comes from an approver", external, async |runner, conversation| {
        runner.run(conversation).approver(async |call| answer(&call)).await
    });
    time("A turn whose result comes through a pause", external, paused);
    time("A turn in steps, without serializing", same, in_steps);
}

fn time(label: &str, set: fn(Runner) -> Runner, run: impl AsyncFn(&Runner, &mut Conversation) -> Report) {
    let runners = TURNS.map(|turns| set(replaying(Api::Anthropic, replies(turns))));
    let cases = runners.each_ref().map(|runner| {
        let converse = async || {
            let mut conversation = runner.conversation();
            conversation.user(QUESTION).unwrap();
            run(runner, &mut conversation).await.into_text().unwrap()
        };
        Case::new(converse, |text| assert_eq!(text, ANSWER))
    });
    turn_row(label, race(cases));
}

async fn plain(runner: &Runner, conversation: &mut Conversation) -> Report {
    runner.run(conversation).await
}

async fn steered(runner: &Runner, conversation: &mut Conversation) -> Report {
    let steering = Steering::new();
    let speak = |event| {
        if let tool_core::Event::CallStarted(_) = event {
            steering.send("Keep it short.");
        }
    };
    runner.run(conversation).steering(&steering).on_event(speak).await
}

fn delegating(runner: Runner) -> Runner {
    let tools = Toolset::new().with(runner.into_tool("help", "Do a task.").unwrap()).unwrap();
    let replies = vec![reply(&[tool_use(1, "help", json!({ "task": QUESTION }))]), reply(&[])];
    Runner::new(Replay::new(Api::Anthropic, replies), tools)
}

fn external(runner: Runner) -> Runner {
    let schema = json!({ "type": "object", "properties": { "number": { "type": "integer" } } });
    runner.tools(Toolset::new().with(Tool::external("fetch", "Fetch a page.", schema).unwrap()).unwrap())
}

fn answer(call: &Call) -> Decision {
    Decision::Answer(Outcome::success(page(call.argument("number").unwrap())))
}

async fn paused(runner: &Runner, conversation: &mut Conversation) -> Report {
    let mut report = runner.run(conversation).await;
    while let End::Paused(mut pause) = report.end {
        let call = pause.waiting().remove(0);
        pause.decide(call.key(), answer(&call)).unwrap();
        report = runner.resume(conversation, pause).unwrap().await;
    }
    report
}

async fn in_steps(runner: &Runner, conversation: &mut Conversation) -> Report {
    let mut steps = Steps::new(runner, conversation, "run");
    loop {
        match steps.next_step() {
            Step::Do(task) => steps.finished(runner.perform(&task, Context::new()).await),
            Step::Stop(report) => return report,
            step => panic!("{step:?}"),
        }
    }
}
