//! Results from outside the run, and approvals that change the arguments.

use std::sync::Mutex;

use serde_json::json;
use tool_core::testing::Reply;
use tool_core::{Call, Context, ConversationError, Decision, End, Error, Hook, Outcome, Toolset, Verdict, async_trait};

use super::{MODES, Mode, approve, ask_tool, results, stored, tag};
use crate::support::{APIS, Log, SECRET, Scene, assert_results, calls, paused, sleep};

fn tools(log: &Log) -> Toolset {
    log.tools().with(ask_tool()).unwrap()
}

fn answer(call: &Call) -> Decision {
    if call.needs_result() {
        Decision::Answer(Outcome::success(format!("told {}", tag(call))))
    } else {
        Decision::Approve
    }
}

/// Withholds secrets, refuses the tag `no`, and adds a secret number of seconds to a payment.
struct Censor;

#[async_trait]
impl Hook for Censor {
    async fn before(&self, call: &mut Call, _: &Context) -> Verdict {
        if tag(call) == "no" {
            return Verdict::Refuse("Not that.".into());
        } else if call.name() == "pay" {
            call.set_arguments(json!({ "tag": tag(call), "seconds": 77 }).to_string());
        }
        Verdict::Allow
    }

    async fn after(&self, _: &Call, _: &Context, outcome: Outcome) -> Outcome {
        if outcome.text().contains(SECRET) { Outcome::error("Withheld.") } else { outcome }
    }
}

#[tokio::test]
async fn results_come_in_any_order_and_local_calls_keep_their_places() {
    for (mode, api) in MODES.into_iter().zip(APIS) {
        let log = Log::default();
        let mut scene = Scene::on(api, tools(&log), [calls("write a 0, ask b 0, ask c 0, ask d 0, pay e 0, ask f 0")]);
        let decide = |call: &Call| {
            log.push(format!("?{}", tag(call)));
            answer(call)
        };
        scene.play(mode, decide).await.into_text().unwrap();
        assert_results(&scene.sent(), &["did a", "told b", "told c", "told d", "did e", "told f"]);
        let asked = if matches!(mode, Mode::Pause | Mode::Journal) { "?d ?c ?b" } else { "?b ?c ?d" };
        assert_eq!(log.joined(), format!("+a -a {asked} ?e +e -e ?f"), "{mode:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_approver_is_asked_for_neighbouring_results_at_once() {
    let log = Log::default();
    let mut scene = Scene::new(tools(&log), calls("ask a 9, ask b 1"));
    let slowly = |call: Call| {
        let log = log.clone();
        async move {
            sleep(call.argument("seconds").unwrap()).await;
            log.push(tag(&call));
            answer(&call)
        }
    };
    scene.run().approver(slowly).await.into_text().unwrap();
    assert_results(&scene.sent(), &["told a", "told b"]);
    assert_eq!(log.joined(), "b a");
}

#[tokio::test]
async fn a_call_is_checked_and_approved_before_it_is_handed_out() {
    for mode in MODES {
        let (log, asked) = (Log::default(), Mutex::new(Vec::new()));
        let tools = tools(&log).configure("ask", |tool| tool.confirm(true)).unwrap();
        let mut scene = Scene::on(APIS[0], tools, [Reply::new().call("ask", json!({ "tag": 5 })), calls("ask a 0")]);
        let decide = |call: &Call| {
            asked.lock().unwrap().push(call.needs_result());
            answer(call)
        };
        scene.play(mode, decide).await.into_text().unwrap();
        assert_results(&scene.sent(), &["!Invalid arguments", "told a"]);
        assert_eq!(*asked.lock().unwrap(), [false, true], "{mode:?}");
    }
}

#[tokio::test]
async fn a_result_passes_hooks_and_limits_and_a_failure_holds_back_later_writes() {
    for mode in MODES {
        let log = Log::default();
        let tools = tools(&log).hook(Censor).limits(|limits| limits.result_bytes = 200);
        let mut scene = Scene::new(tools, calls("ask long 0, ask secret 0, ask fine 0, write d 0"));
        let decide = |call: &Call| match &*tag(call) {
            "long" => Decision::Answer(Outcome::success("x".repeat(999))),
            "secret" => Decision::Answer(Outcome::success(SECRET)),
            _ => answer(call),
        };
        scene.play(mode, decide).await.into_text().unwrap();
        // These two answer each call before the next is handed out.
        let third = if matches!(mode, Mode::Approver | Mode::Steps) { "!Not started" } else { "told fine" };
        assert_results(&scene.sent(), &["[Cut to fit", "!Withheld.", third, "!Not started: `ask`"]);
        assert_eq!(log.joined(), "");
    }
}

#[tokio::test]
async fn the_wrong_kind_of_decision_runs_nothing() {
    let log = Log::default();
    for (list, decision) in [("ask a 0", Decision::Approve), ("pay a 0", Decision::Answer(Outcome::success("Paid.")))] {
        let mut scene = Scene::new(tools(&log), calls(list));
        let mut pause = paused(scene.run().await);
        let error = pause.decide(pause.waiting()[0].key(), decision.clone()).unwrap_err();
        assert!(
            matches!(error, Error::Conversation(ConversationError::WrongDecision(_))) && pause.waiting().len() == 1
        );
        scene.resume(pause).approver(|_| std::future::ready(decision.clone())).await.into_text().unwrap();
        assert_results(&scene.sent(), &["!Not run: the call needs"]);
    }
    assert_eq!(log.joined(), "");
    assert!(tools(&log).call("ask", r#"{"tag":"a","seconds":0}"#).await.is_error());
}

#[tokio::test(start_paused = true)]
async fn a_run_that_ends_first_keeps_the_results_that_have_come() {
    let log = Log::default();
    for (tools, first) in [(tools(&log), "told a"), (tools(&log).hook(Censor), "!Interrupted")] {
        let mut scene = Scene::new(tools, calls("ask a 0, ask b 0, write c 0"));
        let mut pause = paused(scene.run().await);
        pause.decide(pause.waiting()[0].key(), answer(&pause.waiting()[0])).unwrap();
        let (mut abandoned, copy) = (scene.conversation.clone(), stored(&pause));
        copy.abandon(&mut abandoned).unwrap();
        assert_results(&results(&abandoned), &[first, "!Interrupted", "!Not started"]);

        let report = scene.resume(pause).approver(|_| std::future::pending()).cancel_on(async {}).await;
        assert!(matches!(report.end, End::Cancelled));
        assert_results(&results(&scene.conversation), &["told a", "!Interrupted", "!Not started"]);
    }
}

#[tokio::test(start_paused = true)]
async fn changed_arguments_are_checked_again_and_the_model_is_told_only_what_changed() {
    for (mode, (arguments, expected, effects)) in MODES.into_iter().flat_map(|mode| {
        [
            (
                r#"{"tag":"b","seconds":77}"#,
                "did b for Ana\n\n[The approver changed these arguments: {\"tag\":\"b\"}]",
                "+b -b",
            ),
            (r#"{"tag":"b","seconds":-1}"#, "!The tool did not run: the approver's arguments are not valid.", ""),
            ("{", "!The tool did not run: the approver's arguments are not valid.", ""),
            (r#"{"tag":"no","seconds":77}"#, "!The call was refused: Not that.", ""),
        ]
        .map(|case| (mode, case))
    }) {
        let log = Log::default();
        let mut scene = Scene::new(log.tools().hook(Censor), calls("pay a 0"));
        scene.play(mode, |_| Decision::ApproveWith(arguments.into())).await.into_text().unwrap();
        assert_results(&scene.sent(), &[expected]);
        assert!(log.joined() == effects && !scene.conversation.to_json().contains("77"), "{mode:?}: {arguments}");
    }
}

#[tokio::test]
async fn approving_with_the_same_arguments_is_a_plain_approval() {
    let (mut scene, _) = Scene::logged(&["pay a 0", "pay b 0"]);
    let same = |call: &Call| match &*tag(call) {
        "a" => Decision::ApproveWith(format!(" {} ", call.arguments())),
        _ => approve(call),
    };
    scene.play(Mode::Pause, same).await.into_text().unwrap();
    assert_eq!(scene.sent().iter().map(|pair| &*pair.text).collect::<Vec<_>>(), ["did a for Ana", "did b for Ana"]);
}

#[tokio::test]
async fn steps_ignore_the_late_check_of_a_call_that_was_held_back() {
    use tool_core::steps::{Step, Steps};

    let log = Log::default();
    let replies = [calls("ask a 0, ask old 0"), calls("read b 0, write new 0")];
    let mut scene = Scene::on(tool_core::Api::Anthropic, tools(&log), replies);
    let mut steps = Steps::new(&scene.runner, &mut scene.conversation, "run");
    let (mut asked, mut late) = (None::<Call>, None);
    loop {
        match steps.next_step() {
            Step::Ask(call) => asked = Some(call),
            Step::Do(task) => {
                let finished = scene.runner.perform(&task, Context::new()).await;
                if let Some(call) = asked.take() {
                    steps.decided(call.key(), Decision::Answer(Outcome::error("It broke.")));
                    late = Some(finished);
                    continue;
                } else if task.summary() == "check write" {
                    steps.finished(late.take().unwrap());
                }
                steps.finished(finished);
            }
            Step::Wait => panic!("nothing is under way"),
            Step::Stop(_) => break,
        }
    }
    assert_eq!(log.joined(), "+b -b +new -new");
}

#[tokio::test]
async fn a_write_that_fails_its_check_holds_back_later_ones_while_an_earlier_one_waits() {
    for mode in MODES {
        let mut scene = Scene::new(tools(&Log::default()), calls("ask a 0, ask, ask c 0"));
        let mut asked = Vec::new();
        let decide = |call: &Call| {
            asked.push(tag(call));
            answer(call)
        };
        scene.play(mode, decide).await.into_text().unwrap();
        assert_eq!(asked, ["a"], "{mode:?}");
        assert_results(&scene.sent(), &["told a", "!Invalid arguments", "!Not started: `ask`, call 2"]);
    }
}

#[tokio::test]
async fn an_error_from_outside_holds_back_later_writes_while_an_earlier_one_waits() {
    let tools = Toolset::new().with(ask_tool()).unwrap();
    let schema = json!({ "type": "object", "properties": {} });
    let tools = tools.with(tool_core::Tool::external("delete", "Delete.", schema).unwrap().confirm(true)).unwrap();
    let mut scene = Scene::new(tools, calls("ask a 0, ask b 0, delete"));
    let mut pause = paused(scene.run().await);
    let waiting = pause.waiting();
    pause.decide(waiting[1].key(), Decision::Answer(Outcome::error("It broke."))).unwrap();
    pause.decide(waiting[2].key(), Decision::Approve).unwrap();
    let pause = paused(scene.resume(stored(&pause)).await);
    assert_eq!(pause.waiting().iter().map(Call::name).collect::<Vec<_>>(), ["ask"]);
}

#[tokio::test]
async fn an_abandoned_pause_cuts_a_result_to_its_limit() {
    let mut scene = Scene::new(tools(&Log::default()).limits(|limits| limits.result_bytes = 200), calls("ask a 0"));
    let mut pause = paused(scene.run().await);
    pause.decide(pause.waiting()[0].key(), Decision::Answer(Outcome::success("x".repeat(999)))).unwrap();
    stored(&pause).abandon(&mut scene.conversation).unwrap();
    assert_eq!(results(&scene.conversation)[0].text.len(), 200);
}
