//! Answering a turn that another client received.

use serde_json::json;
use tool_core::{Api, Decision, End, Error};

use crate::rig::{Log, Rig, adder};
use crate::shapes::{APIS, SUM, call, cut_off, done, pick, reply, results, thoughtful, turn, word};

#[tokio::test]
async fn a_body_or_a_bare_turn_gives_the_messages_that_a_run_sends() {
    for api in APIS {
        let mut body = thoughtful(api, reply(api, "Adding.", &[("a", "add", SUM), ("b", "other", "{}")]));
        let mut rig = Rig::new(api, false).await;
        rig.run(&[body.clone(), done(api)]).await.into_text().unwrap();
        let (sent, tools, bare) = (rig.sent(), adder(&rig.sums), turn(api, &mut body).clone());
        let message = pick(
            api,
            [
                json!({ "role": "assistant", "content": bare }),
                body["choices"][0].clone(),
                bare.clone(),
                body["candidates"][0]["content"].clone(),
            ],
        );
        for form in [json!(format!("{body:#}")), body, bare, message] {
            let answer = tools.answer(api, &form).await.unwrap();
            assert!(answer.end.is_none() && results(api, &answer.results).len() == 2, "{answer:?}");
            assert_eq!([answer.turn, answer.results].concat(), sent[1..], "{form}");
        }
    }
}

#[tokio::test]
async fn a_reply_that_is_final_cut_or_an_error_runs_nothing() {
    let sums = Log::new();
    let tools = adder(&sums);
    for api in APIS {
        let last = tools.answer(api, &done(api)).await.unwrap();
        assert!(matches!(last.end, Some(End::Done)) && last.turn.len() == 1 && last.results.is_empty());
        let cut = tools.answer(api, &cut_off(api, call(api))).await.unwrap();
        assert!(matches!(cut.end, Some(End::MaxTokens)) && word(&results(api, &cut.results)[0].1).contains("Not run"));
        let error = json!({ "type": "error", "error": { "message": "No." } });
        assert!(matches!(tools.answer(api, &error).await, Err(Error::Api(_))), "{api}");
        assert!(matches!(tools.answer(api, "Hello.").await, Err(Error::Reply(_))));
    }
    assert!(sums.take().is_empty());
}

#[tokio::test]
async fn a_call_that_needs_approval_runs_only_with_a_yes() {
    let (api, sums) = (Api::Anthropic, Log::new());
    let tools = adder(&sums).configure("add", |tool| tool.confirm(true)).unwrap();
    let denied = tools.answer(api, &call(api)).await.unwrap();
    assert_eq!((&denied.results[0]["content"][0]["is_error"], sums.take()), (&json!(true), vec![]));
    tools.answer(api, &call(api)).approver(|_| async { Decision::Approve }).await.unwrap();
    assert_eq!(sums.take(), [5]);
}

#[tokio::test]
async fn a_gemini_finish_reason_counts_in_snake_case() {
    let sums = Log::new();
    let content = json!({ "parts": [{ "function_call": { "name": "add", "args": { "a": 2, "b": 3 } } }] });
    for (reason, expected) in [("STOP", vec![5]), ("MAX_TOKENS", vec![])] {
        let candidate = json!({ "content": content, "finish_reason": reason });
        for form in [json!({ "candidates": [candidate] }), candidate] {
            adder(&sums).answer(Api::Gemini, &form).await.unwrap();
            assert_eq!(sums.take(), expected, "{form}");
        }
    }
}

#[tokio::test]
async fn a_turn_too_deep_to_hand_back_runs_nothing() {
    let (sums, api) = (Log::new(), Api::Anthropic);
    let body = reply(api, "Adding.", &[("a", "add", SUM), ("b", "add", r#"{"a":"deep"}"#)]).to_string();
    let body = body.replace(r#""deep""#, &format!("{}{}", "[".repeat(200), "]".repeat(200)));
    assert!(matches!(adder(&sums).answer(api, &body).await, Err(Error::Reply(_))));
    assert!(sums.take().is_empty());
}
