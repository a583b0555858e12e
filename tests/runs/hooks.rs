//! The hook around calls.

use std::future::ready;

use serde_json::json;
use tool_core::{Call, Context, Decision, End, Hook, Outcome, Verdict, async_trait};

use crate::approvals::decided;
use crate::support::{Log, SECRET, Scene, User, assert_results, calls, paused, sleep};

struct Before(fn(&mut Call, &Context) -> Verdict);

#[async_trait]
impl Hook for Before {
    async fn before(&self, call: &mut Call, context: &Context) -> Verdict {
        tokio::task::yield_now().await;
        self.0(call, context)
    }
}

struct After(fn(Outcome) -> Outcome);

#[async_trait]
impl Hook for After {
    async fn after(&self, _: &Call, _: &Context, outcome: Outcome) -> Outcome {
        sleep(2).await;
        self.0(outcome)
    }
}

fn hooked(hook: impl Hook, turn: &str) -> (Scene, Log) {
    let log = Log::default();
    (Scene::new(log.tools().hook(hook), calls(turn)), log)
}

fn tag_with_user(call: &mut Call, context: &Context) -> Verdict {
    call.set_arguments(json!({ "seconds": 0, "tag": context.get::<User>().unwrap().0 }).to_string());
    Verdict::Allow
}

#[tokio::test]
async fn a_hook_refuses_by_what_the_context_holds() {
    let guard = Before(|call, context| match context.get::<User>() {
        Some(User("guest")) if !call.is_read_only() => Verdict::Refuse("Guests only read.".into()),
        _ => Verdict::Allow,
    });
    let (mut scene, log) = hooked(guard, "write a 0, read b 0");
    scene.run().with(User("guest")).await.into_text().unwrap();
    assert_results(&scene.sent(), &["!The call was refused: Guests only read.", "did b"]);
    assert_eq!(log.joined(), "+b -b");
}

#[tokio::test]
async fn rewritten_arguments_reach_the_approver_and_the_tool_but_not_the_history() {
    let (mut scene, log) = hooked(Before(tag_with_user), "pay a 0");
    let run = scene.run().with(User("Ana")).approver(|call| {
        log.push(call.arguments());
        ready(Decision::Approve)
    });
    run.await.into_text().unwrap();
    assert_eq!(log.joined(), r#"{"seconds":0,"tag":"Ana"} +Ana -Ana"#);
    assert_eq!(scene.last_request()["messages"][1]["content"][0]["input"], json!({ "tag": "a", "seconds": 0 }));
}

#[tokio::test]
async fn what_was_approved_is_what_runs() {
    let (mut scene, log) = hooked(Before(tag_with_user), "pay a 0");
    let pause = decided(paused(scene.run().with(User("Ana")).await), [Decision::Approve]);
    scene.resume(pause).with(User("Bo")).await.into_text().unwrap();
    assert_eq!(log.joined(), "+Ana -Ana");
}

#[tokio::test]
async fn a_call_that_a_hook_asked_about_needs_its_yes_whatever_the_hook_says_later() {
    let fickle = Before(|call, context| match context.get::<User>() {
        Some(User("Ana")) => Verdict::Ask,
        Some(_) if call.arguments().contains(r#""b""#) => Verdict::Refuse("Not now.".into()),
        _ => Verdict::Allow,
    });
    let (mut scene, log) = hooked(fickle, "write a 0, write b 0");
    let pause = paused(scene.run().with(User("Ana")).await);
    let pause = paused(scene.resume(pause).with(User("Bo")).await);
    let pause = paused(scene.resume(decided(pause, [Decision::Approve])).await);
    assert_eq!((pause.waiting().len(), &*log.joined()), (1, "+a -a"));
}

#[tokio::test]
async fn a_hook_can_refuse_a_call_that_was_approved_in_a_pause() {
    let lapsed =
        Before(|_, context| context.get::<User>().map_or(Verdict::Refuse("Signed out.".into()), |_| Verdict::Allow));
    let (mut scene, log) = hooked(lapsed, "pay a 0");
    let pause = decided(paused(scene.run().with(User("Ana")).await), [Decision::Approve]);
    scene.resume(pause).await.into_text().unwrap();
    assert_results(&scene.sent(), &["!The call was refused: Signed out."]);
    assert_eq!(log.joined(), "");
}

#[tokio::test]
async fn a_bad_rewrite_or_a_panic_stops_the_call_and_leaks_nothing() {
    let garble = Before(|call, _| {
        call.set_arguments(json!({ "tag": "a", "seconds": SECRET }).to_string());
        Verdict::Allow
    });
    for hook in [garble, Before(|_, _| panic!("{SECRET}"))] {
        let (mut scene, log) = hooked(hook, "write a 0");
        assert_results(&scene.finish().await, &["!The tool did not run, because of an internal error."]);
        assert!(!scene.conversation.to_json().contains(SECRET) && log.lines().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn hooks_see_the_whole_result_innermost_first() {
    let tools = Log::default().tools().limits(|limits| limits.result_bytes = 100);
    let tools = tools.hook(After(|outcome| Outcome::success(outcome.text().len().to_string())));
    let tools = tools.hook(After(|outcome| Outcome::success(format!("{} bytes", outcome.text()))));
    let results = Scene::new(tools, calls(&format!("read {} 0", "a".repeat(996)))).finish().await;
    assert_results(&results, &["1000 bytes"]);
}

#[tokio::test(start_paused = true)]
async fn a_result_that_its_hook_did_not_finish_with_is_not_sent() {
    let (mut scene, _) = hooked(After(|_| panic!("{SECRET}")), "write a 0");
    assert_results(&scene.finish().await, &["!The tool ran, but its result is withheld"]);

    let (mut scene, _) = hooked(After(|outcome| outcome), "read a 0");
    assert!(matches!(scene.run().cancel_on(sleep(1)).await.end, End::Cancelled));
    assert_results(&scene.finish().await, &["!Interrupted"]);
}

#[tokio::test]
async fn a_call_that_waits_through_two_pauses_keeps_the_arguments_that_were_shown() {
    let (mut scene, log) = hooked(Before(tag_with_user), "pay a 0, pay b 0");
    let pause = paused(scene.run().with(User("Ana")).await);
    let shown = pause.waiting().remove(1);
    let mut pause = paused(scene.resume(decided(pause, [Decision::Approve])).with(User("Bo")).await);
    pause.decide(shown.key(), Decision::Approve).unwrap();
    scene.resume(pause).with(User("Bo")).await.into_text().unwrap();
    assert_eq!(log.joined(), "+Ana -Ana +Ana -Ana");
}

#[tokio::test]
async fn hooks_judge_the_approved_arguments_when_a_rewrite_has_changed_since() {
    struct Frozen(&'static str);
    let guard = Before(|call, context| match context.get::<Frozen>() {
        Some(Frozen(account)) if call.arguments().contains(account) => Verdict::Refuse("Frozen.".into()),
        _ => Verdict::Allow,
    });
    let log = Log::default();
    let mut scene = Scene::new(log.tools().hook(guard).hook(Before(tag_with_user)), calls("pay a 0"));
    let pause = decided(paused(scene.run().with(User("Ana")).await), [Decision::Approve]);
    scene.resume(pause).with(User("Bo")).with(Frozen("Ana")).await.into_text().unwrap();
    assert_results(&scene.sent(), &["!The call was refused: Frozen."]);
    assert_eq!(log.joined(), "");
}
