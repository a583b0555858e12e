//! Trimming during a run.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::json;
use tool_core::testing::{Reply, ScriptedModel};
use tool_core::{Api, Budget, Conversation, End, Event, Report, Retry, Runner, tool, tools};

use crate::shapes::{APIS, history};

const TOO_LONG: &str = "prompt is too long: 9 tokens > 8 maximum";

/// Take a step.
#[tool]
async fn step() {}

async fn run(runner: &Runner, conversation: &mut Conversation) -> (Report, Vec<Event>) {
    let events = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&events);
    let report = runner.run(conversation).on_event(move |event| seen.lock().unwrap().push(event)).await;
    events.lock().unwrap().retain(|event| matches!(event, Event::Trimmed(_) | Event::Retry(_)));
    (report, events.lock().unwrap().clone())
}

fn long_conversation() -> Conversation {
    history(Api::Anthropic, "U[go] A[use:a] U[res:a] A[use:b] U[res:b] A[use:c] U[res:c] A[use:d] U[res:d]")
        .to_conversation()
        .unwrap()
}

#[tokio::test]
async fn three_hundred_turns_with_signed_thinking_are_never_refused_and_rarely_cut() {
    for api in APIS {
        let turns = AtomicUsize::new(0);
        let model = ScriptedModel::new(api).otherwise(move |_| match turns.fetch_add(1, Ordering::Relaxed) {
            299 => Reply::new().thinking("enough").text("done"),
            turn => Reply::new().thinking(format!("turn {turn}")).call("step", json!({})),
        });
        let runner = Runner::new(model.clone(), tools![step]).max_turns(300).max_repeats(0).trim(Budget::messages(40));
        let mut conversation = runner.conversation();
        conversation.user("go").unwrap();
        let (report, events) = run(&runner, &mut conversation).await;

        assert_eq!((report.into_text().unwrap(), model.requests().len()), ("done".into(), 300));
        assert!(
            events.iter().all(|event| matches!(event, Event::Trimmed(removed) if removed.len() >= 20)),
            "{events:?}"
        );
        let lists = model.requests().into_iter().map(|body| {
            ["messages", "input", "contents"].iter().find_map(|key| body[key].as_array().cloned()).unwrap()
        });
        let lists: Vec<_> = lists.collect();
        assert!(lists.iter().all(|list| list.len() <= 40 && list[0] == lists[0][0]));
        assert_eq!(lists.windows(2).filter(|pair| !pair[1].starts_with(&pair[0])).count(), events.len());
    }
}

#[tokio::test]
async fn a_prompt_that_is_too_long_is_halved_and_sent_once_more() {
    let model = ScriptedModel::new(Api::Anthropic).then(Reply::error(400, TOO_LONG)).then(Reply::new().text("done"));
    let runner = Runner::new(model.clone(), tools![step]).trim(Budget::messages(100));
    let (report, events) = run(&runner, &mut long_conversation()).await;
    assert_eq!(report.into_text().unwrap(), "done");
    assert!(
        matches!(&events[..], [Event::Retry(Retry::TooLong), Event::Trimmed(removed)] if removed.len() == 6),
        "{events:?}"
    );
    assert_eq!(model.requests()[1]["messages"].as_array().unwrap().len(), 4);
}

#[tokio::test]
async fn a_second_refusal_ends_the_run() {
    let model = ScriptedModel::new(Api::Anthropic).otherwise(|_| Reply::error(400, TOO_LONG));
    let (report, _) =
        run(&Runner::new(model.clone(), tools![step]).trim(Budget::messages(100)), &mut long_conversation()).await;
    assert!(matches!(report.end, End::ContextFull));
    assert_eq!(model.requests().len(), 2);
}

#[tokio::test]
async fn nothing_is_trimmed_by_default() {
    let model = ScriptedModel::new(Api::Anthropic).then(Reply::error(400, TOO_LONG));
    let mut conversation = long_conversation();
    let (report, events) = run(&Runner::new(model, tools![step]), &mut conversation).await;
    assert!(matches!(report.end, End::ContextFull) && events.is_empty());
    assert_eq!(conversation, long_conversation());
}

#[tokio::test]
async fn a_long_run_keeps_all_that_the_user_wrote_and_one_marker() {
    for api in APIS {
        let model = ScriptedModel::new(api).otherwise(|_| Reply::new().thinking("hm").call("step", json!({})));
        let runner = Runner::new(model, tools![step]).max_turns(300).max_repeats(0).trim(Budget::messages(40));
        let mut conversation = history(api, "U[hi] A[hello] U[TASK] A[ok] U[tabs]").to_conversation().unwrap();
        assert!(matches!(runner.run(&mut conversation).await.end, End::TurnLimit));
        let counts =
            ["\"hi\"", "TASK", "tabs", "rounds of this"].map(|text| conversation.to_json().matches(text).count());
        assert_eq!(counts, [1; 4], "{api}");
    }
}

#[tokio::test]
async fn old_questions_leave_room_for_the_work_on_the_latest() {
    // It takes three steps for each question, and takes again any that it can no longer see.
    let model = ScriptedModel::new(Api::Anthropic).otherwise(|request| {
        let messages = request["messages"].to_string();
        let steps = messages.rsplit("question").next().unwrap().matches("tool_result").count();
        if steps < 3 { Reply::new().call("step", json!({})) } else { Reply::new().text("Done.") }
    });
    for limit in [20, 40] {
        let runner = Runner::new(model.clone(), tools![step]).max_turns(8).max_repeats(0).trim(Budget::messages(limit));
        let mut conversation = runner.conversation();
        for _ in 0..45 {
            conversation.user("question").unwrap();
            assert_eq!(runner.run(&mut conversation).await.into_text().unwrap(), "Done.");
        }
    }
}
