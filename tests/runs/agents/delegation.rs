//! Sub-agents.

use std::time::Duration;

use serde_json::json;
use tool_core::testing::{Reply, ScriptedModel};
use tool_core::{Api, Call, Context, Decision, End, Event, Outcome, Runner, Toolset, Usage, tool, tools};

use super::{MODES, agent, approve, ask_tool, results, tag, task};
use crate::judge;
use crate::support::{Log, SECRET, Scene, User, assert_results, calls, paused, sleep};

fn with_agent(tools: Toolset, runner: Runner, name: &str) -> Toolset {
    tools.with(runner.into_tool(name, "Do a task.").unwrap()).unwrap()
}

fn sent(model: &ScriptedModel) -> Vec<judge::Pair> {
    judge::pairs(judge::history(&model.requests().pop().unwrap()))
}

/// A lead that delegates to `middle`, which delegates to `inner`. Gives their models too.
pub fn two_levels(log: &Log) -> (Scene, ScriptedModel, ScriptedModel) {
    let replies = [calls("write c 0, pay d 0, ask e 0, pay f 0")];
    let (inner, inner_model) = agent(log.tools().with(ask_tool()).unwrap(), replies, "Inner done.");
    let replies = [calls("pay b 0"), task("inner", "Deeper.")];
    let (middle, middle_model) = agent(with_agent(log.tools(), inner, "inner"), replies, "Middle done.");
    let reply = calls("write a 0")
        .call("middle", json!({ "task": "Help." }))
        .call("write", json!({ "tag": "g", "seconds": 0 }));
    (Scene::new(with_agent(log.tools(), middle, "middle"), reply), middle_model, inner_model)
}

pub fn decide(call: &Call) -> Decision {
    match &*tag(call) {
        "e" => Decision::Answer(Outcome::success("told e")),
        "f" => Decision::Deny("No.".into()),
        _ => Decision::Approve,
    }
}

#[tokio::test]
async fn two_levels_share_the_approver_the_values_and_the_usage() {
    let mut usages = Vec::new();
    for mode in MODES {
        let log = Log::default();
        let (mut scene, middle, inner) = two_levels(&log);
        let report = scene.play(mode, decide).await;
        assert_eq!((log.joined(), report.turns), ("+a -a +b -b +c -c +d -d +g -g".into(), 2), "{mode:?}");
        assert_results(&scene.sent(), &["did a for Ana", "Middle done.", "did g"]);
        assert_results(&sent(&middle), &["did b for Ana", "Inner done."]);
        assert_results(&sent(&inner), &["did c for Ana", "did d for Ana", "told e", "!Denied"]);
        assert_eq!((middle.requests().len(), inner.requests().len()), (3, 2));
        assert_eq!(inner.requests()[0]["messages"].as_array().unwrap().len(), 1);
        usages.push(report.usage);
    }
    assert!(usages.iter().all(|usage| *usage == usages[0]), "{usages:?}");
}

/// The event inside any `SubAgent`s, and the names of the calls around it.
fn unwrap(event: Event) -> (String, Event) {
    let Event::SubAgent { call, event, .. } = event else { return (String::new(), event) };
    let (path, event) = unwrap(*event);
    (format!("{}/{path}", call.name()), event)
}

#[tokio::test]
async fn events_are_marked_with_their_calls_and_add_up_to_the_usage_also_across_pauses() {
    let (mut scene, ..) = two_levels(&Log::default());
    let (mut finished, mut usage) = (Vec::new(), Usage::default());
    let mut listen = |event| match unwrap(event) {
        (path, Event::CallFinished { call, .. }) => finished.push(format!("{path}{}", call.name())),
        (_, Event::Usage(tokens)) => usage += tokens,
        _ => {}
    };
    let mut report = scene.run().on_event(&mut listen).await;
    while let End::Paused(mut pause) = report.end {
        pause.waiting().iter().for_each(|call| pause.decide(call.key(), decide(call)).unwrap());
        report = scene.resume(super::stored(&pause)).on_event(&mut listen).await;
    }
    finished.sort();
    let inner = ["ask", "pay", "pay", "write"].map(|name| format!("middle/inner/{name}")).join(" ");
    assert_eq!(finished.join(" "), format!("middle middle/inner {inner} middle/pay write write"));
    assert_eq!(usage, report.usage);
}

#[tokio::test]
async fn the_parents_token_budget_stops_a_sub_agent() {
    for mode in MODES {
        let log = Log::default();
        let (helper, model) = agent(log.tools(), (0..40).map(|number| calls(&format!("read {number} 0"))), "Done.");
        let scene = Scene::new(with_agent(Toolset::new(), helper, "help"), task("help", "Read."));
        let mut scene = scene.set(|runner| runner.token_budget(2_000));
        let report = scene.play(mode, approve).await;
        assert!(matches!(report.end, End::TokenBudget) && (2_000..3_000).contains(&report.usage.total()), "{report:?}");
        assert!(model.requests().len() < 6, "{mode:?}");
        assert_results(
            &results(&scene.conversation),
            &["!The sub-agent did not finish: the run spent its token budget"],
        );
    }
}

#[tokio::test(start_paused = true)]
async fn readers_run_at_once_and_are_asked_about_one_at_a_time() {
    let log = Log::default();
    let reader = |list| agent(log.tools().read_only(), [calls(list)], "Read.").0;
    let tools = with_agent(with_agent(Toolset::new(), reader("peek a 5"), "one"), reader("peek b 5"), "two");
    let mut scene = Scene::new(tools, task("one", "A.").call("two", json!({ "task": "B." })));
    let pause = paused(scene.run().await);
    assert_eq!(pause.waiting().iter().map(tag).collect::<Vec<_>>(), ["a", "b"]);
    let slowly = |call: Call| {
        let log = log.clone();
        async move {
            log.push(format!("?{}", tag(&call)));
            sleep(1).await;
            log.push("yes");
            Decision::Approve
        }
    };
    scene.resume(pause).approver(slowly).await.into_text().unwrap();
    assert_eq!(log.joined(), "?a yes +a ?b yes +b -a -b");
}

#[tokio::test(start_paused = true)]
async fn a_wait_for_the_approver_is_not_its_time_but_work_is() {
    for (list, expected) in
        [("pay a 6", "Done."), ("pay a 6, write b 6, write c 0", "!The sub-agent did not finish: it timed out")]
    {
        let log = Log::default();
        let helper = agent(log.tools(), [calls(list)], "Done.").0.time_budget(Duration::from_secs(10));
        let outer = agent(with_agent(Toolset::new(), helper, "help"), [task("help", "Pay.")], "Relayed.");
        let mut scene = Scene::new(with_agent(Toolset::new(), outer.0, "relay"), task("relay", "Pay."));
        let slowly = |_| async {
            sleep(1_000).await;
            Decision::Approve
        };
        scene.run().approver(slowly).await.into_text().unwrap();
        assert_results(&sent(&outer.1), &[expected]);
        assert_results(&scene.sent(), &["Relayed."]);
        assert_eq!(log.joined(), if list.contains('b') { "+a -a +b -b!" } else { "+a -a" });
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_reaches_its_write_and_waits_for_it() {
    let log = Log::default();
    let (helper, model) = agent(log.tools(), [calls("write a 5, write b 0")], "Done.");
    let mut scene = Scene::new(with_agent(Toolset::new(), helper, "help"), task("help", "Write."));
    assert!(matches!(scene.run().cancel_on(sleep(1)).await.end, End::Cancelled));
    assert_eq!((log.joined(), model.requests().len()), ("+a -a!".into(), 1));
    assert_results(&results(&scene.conversation), &["!Interrupted"]);
}

#[tokio::test(start_paused = true)]
async fn a_write_that_it_leaves_running_holds_back_its_parents() {
    let log = Log::default();
    let helper =
        agent(log.tools().limits(|limits| limits.timeout = Duration::from_secs(1)), [calls("write a 9")], "Done.").0;
    let mut scene = Scene::on(
        Api::Anthropic,
        with_agent(log.tools(), helper, "help"),
        [task("help", "Write."), calls("write b 0")],
    );
    assert_results(&scene.finish().await, &["Done.", "!Not started: an earlier call that makes changes"]);
}

#[tokio::test]
async fn its_failures_are_results_without_causes_and_a_fatal_one_ends_the_parent() {
    /// Need a user.
    #[tool]
    async fn greet(context: &Context) -> Result<&'static str, tool_core::Fatal> {
        context.require::<u64>().map(|_| "Hello.")
    }
    for mode in MODES {
        let helper = agent(tools![greet], [Reply::error(500, SECRET), calls("greet")], "Done.").0;
        let replies = [task("help", " "), task("help", "Fail."), task("help", "Greet.")];
        let mut scene = Scene::on(Api::Anthropic, with_agent(Toolset::new(), helper, "help"), replies);
        assert!(matches!(scene.play(mode, approve).await.end, End::Fatal(_)), "{mode:?}");
        let expected = [
            "!Not started: the task is blank.",
            "!The sub-agent did not finish: a request failed.",
            "!The application",
        ];
        assert_results(&results(&scene.conversation), &expected);
        assert!(!scene.conversation.to_json().contains(SECRET));
    }
}

#[tokio::test]
async fn nesting_ends_at_eight_levels() {
    for mode in MODES {
        let (log, mut models) = (Log::default(), Vec::new());
        let mut tools = log.tools();
        for _ in 0..9 {
            let (runner, model) = agent(tools, [calls("pay a 0").call("deeper", json!({ "task": "Go." }))], "Done.");
            tools = with_agent(log.tools(), runner, "deeper");
            models.push(model);
        }
        let mut scene = Scene::new(tools, task("deeper", "Go."));
        scene.play(mode, approve).await.into_text().unwrap();
        assert_eq!((models[0].requests().len(), log.lines().len()), (0, 16), "{mode:?}");
        assert_results(&sent(&models[1]), &["did a", "!Not started: sub-agents may be nested 8 deep."]);
    }
}

#[tokio::test]
async fn without_a_run_it_works_alone_and_is_denied_approvals() {
    let log = Log::default();
    let (helper, model) = agent(log.tools(), [calls("write a 0, pay b 0")], "Done.");
    let tools = with_agent(Toolset::new(), helper, "help");
    assert_eq!(tools.call_with("help", r#"{"task":"Go."}"#, Context::new().with(User("Bo"))).await.text(), "Done.");
    assert_results(&sent(&model), &["did a for Bo", "!Denied"]);
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_reader_is_given_up_without_waiting_for_the_hooks() {
    struct Slow;

    #[tool_core::async_trait]
    impl tool_core::Hook for Slow {
        async fn after(&self, _: &Call, _: &Context, outcome: Outcome) -> Outcome {
            sleep(1_000).await;
            outcome
        }
    }
    let reader = agent(Log::default().tools().read_only(), [calls("read a 5")], "Read.").0;
    let mut scene = Scene::new(with_agent(Toolset::new(), reader, "help").hook(Slow), task("help", "Read."));
    let start = tokio::time::Instant::now();
    assert!(matches!(scene.run().cancel_on(sleep(1)).await.end, End::Cancelled));
    assert_eq!(start.elapsed(), Duration::from_secs(1));
    assert_results(&results(&scene.conversation), &["!Interrupted"]);
}

#[tokio::test]
async fn its_typed_answer_is_the_result_without_a_wrapper() {
    for mode in MODES {
        let reply = Reply::new().call("final_answer", json!({ "value": [1, 2] }));
        let helper = agent(Toolset::new(), [reply], "").0.output::<Vec<u8>>().unwrap();
        let mut scene = Scene::new(with_agent(Toolset::new(), helper, "help"), task("help", "Count."));
        scene.play(mode, approve).await.into_text().unwrap();
        assert_eq!(scene.sent()[0].text, "[1,2]", "{mode:?}");
    }
}
