//! A write that fails holds back the later writes of its turn.

use std::future::ready;

use serde_json::json;
use tool_core::{Api, Call, Context, Decision, Hook, Pause, Toolset, Verdict, async_trait};

use crate::support::{APIS, Log, Scene, assert_results, calls, paused};

/// Refuses each call with the tag `no`.
struct Guard;

#[async_trait]
impl Hook for Guard {
    async fn before(&self, call: &mut Call, _: &Context) -> Verdict {
        if call.arguments().contains(r#""no""#) { Verdict::Refuse("No.".into()) } else { Verdict::Allow }
    }
}

fn tools(log: &Log) -> Toolset {
    log.tools().hook(Guard)
}

/// Approves all that waits, and passes the pause through a store.
fn approved(mut pause: Pause) -> Pause {
    pause.waiting().iter().for_each(|call| pause.decide(call.key(), Decision::Approve).unwrap());
    serde_json::from_value(json!(pause)).unwrap()
}

#[tokio::test(start_paused = true)]
async fn each_kind_of_failure_holds_back_its_turn_s_writes_and_no_read() {
    for api in APIS {
        for first in ["fail", "explode", "write no 0", "write", "wrote a 0", "write slow 301"] {
            let (log, name) = (Log::default(), first.split(' ').next().unwrap());
            let turn = format!("read a 0, {first}, write b 0, read c 9, pay d 0");
            let results = Scene::on(api, tools(&log), [calls(&turn), calls("write e 0")]).finish().await;
            assert_results(&results, &["did a", "!", "!Not started", "did c", "!Not started", "did e"]);
            for held in [&results[2], &results[4]] {
                assert!(held.text.contains(&format!("`{name}`, call 2 of this turn")), "{held:?}");
            }
            assert!(!log.joined().contains("+b") && !log.joined().contains("+d"));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_that_could_not_start_holds_back_the_next() {
    let (mut scene, log) = Scene::logged(&["write a 400", "write b 0, read c 200, write d 0"]);
    assert_results(&scene.finish().await, &["!The call timed out", "!Not started", "did c", "!Not started"]);
    assert_eq!(log.joined(), "+a +c -a! -c");
}

#[tokio::test(start_paused = true)]
async fn a_failed_read_holds_nothing_back() {
    let mut scene = Scene::new(tools(&Log::default()), calls("read, read no 0, read a 301, write b 0"));
    assert_results(&scene.finish().await, &["!Invalid", "!The call was refused", "!The call timed out", "did b"]);
}

#[tokio::test]
async fn an_invented_name_is_quoted_short_and_plain() {
    let name = format!("a`\n\u{202e}{}", "x".repeat(10_000));
    let results = Scene::new(Log::default().tools(), calls(&format!("{name}, write a 0"))).finish().await;
    let expected = format!("Not started: `a___{}`, call 1 of this turn, ended in an error.", "x".repeat(60));
    assert_eq!(results[1].text, expected);
}

#[tokio::test]
async fn nobody_is_asked_about_a_write_that_is_held_back() {
    let (mut scene, log) = Scene::logged(&["fail, pay a 0, peek b 0, pay c 0"]);
    let ask = |call: Call| {
        log.push(call.name());
        ready(Decision::Approve)
    };
    scene.run().approver(ask).await.into_text().unwrap();
    assert_eq!(log.joined(), "peek +b -b");

    for (turn, names) in [
        ("fail, peek a 0, pay b 0", ["peek"].as_slice()),
        ("pay a 0, wrote, pay b 0, peek c 0", &["pay", "peek"]),
        ("pay a 0, read, pay b 0", &["pay", "pay"]),
    ] {
        let (mut scene, _) = Scene::logged(&[turn]);
        let pause = paused(scene.run().await);
        assert_eq!(pause.waiting().iter().map(Call::name).collect::<Vec<_>>(), names);
        assert_eq!(scene.resume(approved(pause)).await.into_text().unwrap(), "Bye.");
    }
}

#[tokio::test]
async fn a_write_that_was_approved_ahead_is_held_back_too() {
    let (mut scene, log) = Scene::logged(&["pay a 0, fail, pay b 0"]);
    let pause = paused(scene.run().await);
    assert_eq!(pause.waiting().len(), 2);
    scene.resume(approved(pause)).await.into_text().unwrap();
    assert_results(&scene.sent(), &["did a", "!The database", "!Not started: `fail`"]);
    assert_eq!(log.joined(), "+a -a");
}

#[tokio::test]
async fn a_denial_and_what_it_skips_leave_an_approved_write_to_run() {
    let (mut scene, _) = Scene::logged(&["pay a 0, write b 0, pay c 0"]);
    let mut pause = paused(scene.run().await);
    pause.decide(pause.waiting()[0].key(), Decision::Deny(String::new())).unwrap();
    // The second pause holds the skipped write as a stored error.
    let pause = paused(scene.resume(pause).await);
    scene.resume(approved(pause)).await.into_text().unwrap();
    assert_results(&scene.sent(), &["!Denied", "!Not started: an earlier call in this turn was denied.", "did c"]);
}

#[tokio::test]
async fn answer_holds_back_too_unless_that_is_turned_off() {
    let call = |id, name| json!({ "type": "tool_use", "id": id, "name": name, "input": { "tag": id, "seconds": 0 } });
    let reply = json!({ "role": "assistant", "content": [call("a", "wrote"), call("b", "write")] });
    for (hold, expected) in [(true, ""), (false, "+b -b")] {
        let log = Log::default();
        let tools = log.tools().limits(|limits| limits.hold_back_writes = hold);
        let answer = tools.answer(Api::Anthropic, &reply).await.unwrap();
        assert_eq!((answer.results[0].to_string().contains("Not started: `wrote`"), &*log.joined()), (hold, expected));
    }
}
