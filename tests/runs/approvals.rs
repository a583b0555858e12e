//! Approvers, and pauses within one process.

use std::future::ready;

use serde_json::json;
use tool_core::testing::Reply;
use tool_core::{Api, Context, Decision, End, Pause, StalePause};

use crate::support::{APIS, Log, Scene, User, assert_results, calls, paused, sleep};

const DENIED: &str = "!Denied: this call was not approved, and did not run. Too much.";
const AFTER_DENIAL: &str = "!Not started: an earlier call in this turn was denied.";

fn deny() -> Decision {
    Decision::Deny("Too much.".into())
}

/// Decides the waiting calls, in order.
pub fn decided(mut pause: Pause, decisions: impl IntoIterator<Item = Decision>) -> Pause {
    pause.waiting().iter().zip(decisions).for_each(|(call, decision)| pause.decide(call.key(), decision).unwrap());
    pause
}

#[tokio::test(start_paused = true)]
async fn the_run_waits_for_its_approver_beyond_any_timeout() {
    let (mut scene, log) = Scene::logged(&["pay a 0, write b 0, pay c 0, write d 0, pay e 0"]);
    let run = scene.run().approver(|call| {
        let log = &log;
        async move {
            sleep(1000).await;
            log.push("?");
            if call.arguments().contains(r#""c""#) { deny() } else { Decision::Approve }
        }
    });
    run.await.into_text().unwrap();
    assert_results(&scene.sent(), &["did a", "did b", DENIED, AFTER_DENIAL, "did e"]);
    assert_eq!(log.joined(), "? +a -a +b -b ? ? +e -e");
}

#[tokio::test]
async fn the_approver_sees_checked_arguments_and_no_invalid_call() {
    let log = Log::default();
    let mut scene = Scene::new(
        log.tools().limits(|limits| limits.hold_back_writes = false),
        calls("pay").call("pay", json!({ "seconds": "0", "tag": "a" })),
    );
    let run = scene.run().approver(|call| {
        log.push(call.arguments());
        ready(Decision::Approve)
    });
    run.await.into_text().unwrap();
    assert_eq!(log.joined(), r#"{"seconds":0,"tag":"a"} +a -a"#);
}

#[tokio::test]
async fn a_pause_holds_the_turn_and_each_decision_reaches_its_own_call() {
    for api in APIS {
        let log = Log::default();
        let mut scene = Scene::on(api, log.tools(), [calls("write a 0, pay b 0, pay c 0")]);
        let before = scene.conversation.clone();
        let pause = paused(scene.run().with(User("Ana")).await);
        assert_eq!((&scene.conversation, pause.waiting().len(), &*log.joined()), (&before, 2, "+a -a"));

        let report = scene.resume(decided(pause, [deny(), Decision::Approve])).with(User("Bo")).await;
        assert_eq!((report.turns, &*report.text), (2, "Bye."));
        assert_results(&scene.sent(), &["did a for Ana", DENIED, "did c for Bo"]);
        assert_eq!(log.joined(), "+a -a +c -c");
    }
}

#[tokio::test]
async fn an_email_waits_for_the_refund_before_it() {
    for (decision, results, effects) in [
        (deny(), [DENIED, AFTER_DENIAL], ""),
        (Decision::Approve, ["did refund", "did email"], "+refund -refund +email -email"),
    ] {
        let (mut scene, log) = Scene::logged(&["pay refund 0, write email 0"]);
        let pause = paused(scene.run().await);
        assert_eq!((pause.waiting().len(), &*log.joined()), (1, ""));
        scene.resume(decided(pause, [decision])).await.into_text().unwrap();
        assert_results(&scene.sent(), &results);
        assert_eq!(log.joined(), effects);
    }
}

#[tokio::test]
async fn undecided_calls_pause_again_or_go_to_an_approver() {
    let (mut scene, log) = Scene::logged(&["pay a 0, pay b 0"]);
    let pause = paused(scene.run().await);
    let second = pause.waiting().remove(1);
    let pause = paused(scene.resume(decided(pause, [Decision::Approve])).await);
    assert_eq!((pause.waiting(), &*log.joined()), (vec![second], "+a -a"));
    scene.resume(pause).approver(|_| ready(Decision::Approve)).await.into_text().unwrap();
    assert_eq!(log.joined(), "+a -a +b -b");
}

#[tokio::test]
async fn a_yes_for_an_earlier_call_with_the_same_id_is_refused() {
    let function = json!({ "name": "pay", "arguments": r#"{"tag":"a","seconds":0}"# });
    let message =
        json!({ "role": "assistant", "tool_calls": [{ "id": "c0", "type": "function", "function": function }] });
    let reply = Reply::raw(&json!({ "choices": [{ "message": message, "finish_reason": "tool_calls" }] }));
    let log = Log::default();
    let mut scene = Scene::on(Api::OpenAiChat, log.tools(), vec![reply; 2]);
    let pause = paused(scene.run().await);
    let first = pause.waiting().remove(0);
    let mut pause = paused(scene.resume(decided(pause, [Decision::Approve])).await);
    let second = pause.waiting().remove(0);
    for wrong in [first.key(), first.id(), second.id()] {
        pause.decide(wrong, Decision::Approve).unwrap_err();
    }
    pause.decide(second.key(), deny()).unwrap();
    pause.decide(second.key(), Decision::Approve).unwrap_err();
    scene.resume(pause).await.into_text().unwrap();
    assert_eq!(log.joined(), "+a -a");
}

#[tokio::test]
async fn abandoning_or_dropping_the_resumed_run_keeps_finished_results() {
    for abandons in [true, false] {
        let (mut scene, log) = Scene::logged(&["write a 0, pay b 0, pay c 0, write d 0"]);
        let pause = decided(paused(scene.run().await), [Decision::Approve, deny()]);
        if abandons {
            pause.abandon(&mut scene.conversation).unwrap()
        } else {
            drop(scene.resume(pause))
        }
        assert_results(&scene.finish().await, &["did a", "!Not started", DENIED, "!Not started"]);
        assert_eq!(log.joined(), "+a -a");
    }
}

#[tokio::test]
async fn a_changed_conversation_is_refused_and_the_pause_handed_back() {
    let (mut scene, log) = Scene::logged(&["pay a 0"]);
    let pause = decided(paused(scene.run().await), [Decision::Approve]);
    let mut changed = scene.conversation.clone();
    changed.user("Wait!").unwrap();
    let StalePause(pause) = scene.runner.resume(&mut changed, pause).unwrap_err();
    let StalePause(pause) = pause.abandon(&mut changed).unwrap_err();
    assert_eq!((changed.len(), &*log.joined()), (2, ""));
    scene.resume(pause).await.into_text().unwrap();
    assert_eq!(log.joined(), "+a -a");
}

#[tokio::test(start_paused = true)]
async fn a_run_does_not_pause_while_a_write_lives() {
    let (mut scene, log) = Scene::logged(&["write a 400, peek b 0"]);
    assert!(matches!(scene.run().await.end, End::Done));
    assert_results(&scene.sent(), &["!The call timed out", "!Not started: an earlier call that makes changes"]);
    assert_eq!(log.joined(), "+a");
}

#[tokio::test]
async fn a_denial_is_cut_to_the_toolsets_limit_for_errors() {
    let long = || Decision::Deny("no ".repeat(5000));
    for (limit, pauses) in [(200, true), (200, false), (9000, true), (9000, false)] {
        let mut scene =
            Scene::new(Log::default().tools().limits(|limits| limits.error_bytes = limit), calls("pay a 0"));
        let report = if pauses {
            let pause = paused(scene.run().await);
            scene.resume(decided(pause, [long()])).await
        } else {
            scene.run().approver(|_| ready(long())).await
        };
        report.into_text().unwrap();
        assert!((limit - 2..=limit).contains(&scene.sent()[0].text.len()));
    }
}

#[tokio::test]
async fn a_direct_call_needs_its_approval_passed() {
    let (log, arguments) = (Log::default(), r#"{"tag":"a","seconds":0}"#);
    assert!(log.tools().call("pay", arguments).await.text().contains("needs an approval"));
    assert!(log.tools().call_with("pay", arguments, Context::new()).await.is_error());
    assert_eq!(log.joined(), "");
    assert_eq!(log.tools().call_approved("pay", arguments, Context::new()).await.text(), "did a");
}

#[tokio::test]
async fn a_waiting_call_gives_its_arguments_by_name_and_type() {
    let (mut scene, _) = Scene::logged(&["pay a 7"]);
    let call = paused(scene.run().await).waiting().remove(0);
    assert_eq!((call.argument("tag"), call.argument("seconds")), (Some("a".to_owned()), Some(7_u8)));
    assert_eq!((call.argument::<u8>("tag"), call.argument::<u8>("cents")), (None, None));
}
