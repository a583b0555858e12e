//! Streams: their events, their quirks and their failures.

use serde_json::{Value, json};
use tool_core::{Api, End, Event};

use crate::rig::{Rig, api_error, question};
use crate::server::{Ending, Response};
use crate::shapes::{APIS, SUM, call, chat_delta, cut_off, done, events, pick, reply, thoughtful};

#[tokio::test]
async fn events_come_in_order() {
    for api in APIS {
        let mut rig = Rig::new(api, true).await;
        rig.run(&[thoughtful(api, reply(api, "", &[("id1", "add", SUM)])), reply(api, "Já é 5 🙂", &[])])
            .await
            .into_text()
            .unwrap();
        let describe = |event| match event {
            Event::Thinking(text) => format!("({text})"),
            Event::Text(text) => format!("[{text}]"),
            Event::Usage(usage) => format!(" {} ", usage.total()),
            Event::CallStarted(call) => format!("{}=", call.name()),
            Event::CallFinished { outcome, .. } => outcome.text().into(),
            event => panic!("{event:?}"),
        };
        let seen: String = rig.events.take().into_iter().map(describe).collect();
        assert_eq!(seen, "(Let)( me)( se)(e.) 15 add=5[Já ][é 5][ 🙂] 15 ", "{api}");
    }
}

#[tokio::test]
async fn text_is_shown_before_the_stream_ends() {
    for api in APIS {
        let mut rig = Rig::new(api, true).await;
        rig.server.give([Response::events(events(api, &call(api)).split_last().unwrap().1).ending(Ending::Stalled)]);
        let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
        let run = rig.runner.run(&mut rig.conversation).on_event(move |event| drop(sender.send(event)));
        let report = run.cancel_on(async { assert_eq!(receiver.recv().await, Some(Event::Text("Add".into()))) }).await;
        let mut expected = question(api);
        expected.assistant(&report.text).and_then(|()| expected.user("[Your reply was interrupted here.]")).unwrap();
        assert!(matches!(report.end, End::Cancelled) && report.text.starts_with("Add") && rig.conversation == expected);
    }
}

#[tokio::test]
async fn a_stream_that_ends_early_is_an_error_and_changes_nothing() {
    for api in APIS {
        let mut rig = Rig::new(api, true).await;
        let text: String = events(api, &call(api)).iter().map(|event| format!("data: {event}\n\n")).collect();
        for (length, ending) in
            (0..text.len() - 2).rev().step_by(11).zip([Ending::Clean, Ending::Broken].into_iter().cycle())
        {
            let end = rig.run_on([Response::sse(&text[..length]).ending(ending)]).await.end;
            assert!(matches!(end, End::Failed(_)), "{api} at {length}: {end:?}");
            assert_eq!((rig.bodies().len(), rig.sums.take(), &rig.conversation), (1, vec![], &question(api)));
        }
    }
}

#[tokio::test]
async fn a_blank_finish_reason_counts_only_with_the_end_marker() {
    let mut rig = Rig::new(Api::OpenAiChat, true).await.set(|runner| runner.max_turns(1));
    let mut chunk = chat_delta(turn_with(json!([piece(json!(0), "a", "add", SUM)])));
    chunk["choices"][0]["finish_reason"] = json!("");
    assert!(matches!(rig.run_on([Response::events(&[&chunk])]).await.end, End::Failed(_)));
    assert!(matches!(rig.run_on([Response::events(&[&*chunk.to_string(), "[DONE]"])]).await.end, End::TurnLimit));
    assert_eq!(rig.sums.take(), [5]);
}

#[tokio::test]
async fn an_error_event_fails_the_request_and_is_not_retried() {
    for api in APIS {
        let nested = json!({ "error": { "message": "Overloaded" } });
        let named = json!({ "type": "error", "error": { "type": "overloaded_error", "message": "Overloaded" } });
        let flat = json!({ "type": "error", "code": "server_error", "message": "Overloaded" });
        let mut events = events(api, &call(api));
        events.insert(events.len() - 1, pick(api, [named, nested.clone(), flat, nested]));
        let mut rig = Rig::new(api, true).await;
        let error = api_error(rig.run_on([Response::events(&events).header("request-id", "req_1")]).await);
        assert_eq!((error.status, &*error.message, error.request_id.as_deref()), (200, "Overloaded", Some("req_1")));
        assert_eq!((rig.bodies().len(), rig.sums.take(), &rig.conversation), (1, vec![], &question(api)));
    }
}

#[tokio::test]
async fn comments_unknown_events_and_any_line_ending_are_taken() {
    for api in APIS {
        let mut rig = Rig::new(api, true).await;
        for end in ["\n", "\r\n", "\r"] {
            let frame =
                |event| format!(": hello{end}{end}data: {{\"type\":\"novel\"}}{end}{end}event: x{end}data:{event}");
            let text = events(api, &done(api)).iter().map(frame).collect::<Vec<_>>().join(&end.repeat(2));
            rig.reset();
            assert_eq!(rig.run_on([Response::sse(format!("\u{feff}{text}"))]).await.into_text().unwrap(), "Done.");
        }
    }
}

fn piece(index: Value, id: &str, name: &str, arguments: impl Into<Value>) -> Value {
    json!({ "index": index, "id": id, "function": { "name": name, "arguments": arguments.into() } })
}

fn turn_with(calls: Value) -> Value {
    json!({ "role": "assistant", "tool_calls": calls })
}

#[tokio::test]
async fn the_deltas_of_compatible_servers_make_the_right_calls() {
    let (start, three, four) = (r#"{"a":2,"#, r#""b":3}"#, r#""b":4}"#);
    let two_calls = |indexes: [Option<u8>; 2], ids: [&str; 4], names: [&str; 2]| {
        let at = |n: usize, text| piece(json!(indexes[n / 2]), ids[n], names[n % 2], text);
        vec![at(0, start), at(1, three), at(2, start), at(3, four)]
    };
    let mut cases = Vec::new();
    for indexes in [[None, None], [Some(0), Some(0)], [Some(0), Some(1)], [Some(7), Some(3)]] {
        for ids in [["a", "", "b", ""], ["a", "a", "b", "b"], ["", "", "", ""]] {
            cases.extend([["add", ""], ["add", "add"]].map(|names| two_calls(indexes, ids, names)));
        }
    }
    let mut interleaved = two_calls([Some(0), Some(1)], ["a", "", "b", ""], ["add", ""]);
    interleaved.swap(1, 2);
    let objects = [3, 4].map(|b| piece(json!(0), "", "add", json!({ "a": 2, "b": b })));
    cases.push(two_calls([Some(0), Some(0)], ["a", "b", "c", "d"], ["add", ""]));
    cases.extend([interleaved, objects.into(), two_calls([Some(0), Some(1)], ["", "a", "", "b"], ["", "add"])]);

    let mut rig = Rig::new(Api::OpenAiChat, true).await;
    for pieces in cases {
        let mut chunks: Vec<_> = pieces.iter().map(|piece| chat_delta(turn_with(json!([piece])))).collect();
        chunks.last_mut().unwrap()["choices"][0]["finish_reason"] = json!("tool_calls");
        rig.reset();
        rig.run_on([Response::events(&chunks), rig.response(&done(rig.api))]).await.into_text().unwrap();
        assert_eq!(rig.sums.take(), [5, 6], "{pieces:?}");
        assert_eq!(rig.sent()[1]["tool_calls"][0]["function"], json!({ "name": "add", "arguments": SUM }));
    }
}

#[tokio::test]
async fn a_character_may_be_cut_between_deltas() {
    let mut rig = Rig::new(Api::OpenAiChat, true).await;
    let chunks = [r"a\ud83d", r"\ude42b"]
        .map(|text| format!(r#"{{"choices":[{{"delta":{{"content":"{text}"}},"finish_reason":"stop"}}]}}"#));
    assert_eq!(rig.run_on([Response::events(&chunks)]).await.text, "a🙂b");
    assert_eq!(rig.events.take()[..2], [Event::Text("a".into()), Event::Text("🙂b".into())]);
}

#[tokio::test]
async fn an_anthropic_call_that_never_closes_does_not_run() {
    let mut rig = Rig::new(Api::Anthropic, true).await;
    let mut open = events(rig.api, &cut_off(rig.api, call(rig.api)));
    open.drain(open.len() - 4..open.len() - 2);
    assert!(matches!(rig.run_on([Response::events(&open)]).await.end, End::MaxTokens));
    assert_eq!((rig.sums.take(), &rig.sent_back().await[0]["content"][1]["input"]), (vec![], &json!({})));

    rig.reset();
    let mut marked = events(rig.api, &call(rig.api));
    marked.iter_mut().nth_back(2).unwrap()["incomplete"] = json!(true);
    assert!(matches!(rig.run_on([Response::events(&marked)]).await.end, End::Stopped(_)));
    assert_eq!(
        (rig.sums.take(), &rig.sent_back().await[0]["content"]),
        (vec![], &json!([{ "type": "text", "text": "Adding." }]))
    );
}

#[tokio::test]
async fn length_outweighs_any_other_finish_reason_of_a_chat_stream() {
    let mut rig = Rig::new(Api::OpenAiChat, true).await;
    for reasons in [["stop", "length"], ["eos", "length"], ["end_turn", "length"], ["length", "eos"]] {
        let mut chunks = [turn_with(json!([piece(json!(0), "a", "add", SUM)])), json!({})].map(chat_delta);
        for (chunk, reason) in chunks.iter_mut().zip(reasons) {
            chunk["choices"][0]["finish_reason"] = json!(reason);
        }
        rig.reset();
        let end = rig.run_on([Response::events(&chunks)]).await.end;
        assert!(matches!(end, End::MaxTokens) && rig.sums.take().is_empty(), "{reasons:?}: {end:?}");
    }
}
