//! What is kept of a reply, and what is fixed before it goes back.

use std::collections::HashSet;

use serde_json::{Value, json};
use tool_core::{Api, End, Error, Model, Request, Runner, Toolset, async_trait};

use crate::rig::{Rig, question};
use crate::server::Response;
use crate::shapes::{APIS, SUM, call, calls, cut_off, done, list, pick, reply, results, thoughtful, turn, ways, word};

#[tokio::test]
async fn thinking_and_what_is_unknown_come_back_unchanged() {
    for (api, stream) in ways() {
        let (mut body, novel) =
            (thoughtful(api, call(api)), json!({ "deep": [{ "é": 0.1, "none": null }], "nothing": null }));
        let turn = turn(api, &mut body);
        if api == Api::OpenAiChat {
            turn["novel"] = novel.clone();
            turn["tool_calls"][0]["extra_content"] = json!({ "google": { "thought_signature": "c2ln" } });
        } else {
            turn[2][if api == Api::Gemini { "thoughtSignature" } else { "novel" }] = json!("c2ln");
            turn.as_array_mut().unwrap().insert(1, json!({ "type": "novel", "novel": novel }));
        }
        let expected = turn.clone();
        let mut rig = Rig::new(api, stream).await;
        rig.run(&[body, done(api)]).await.into_text().unwrap();
        let sent = rig.sent();
        let items = json!(sent[1..sent.len() - 1]);
        assert_eq!(pick(api, [&sent[1]["content"], &sent[1], &items, &sent[1]["parts"]]), &expected, "{api} {stream}");
    }
}

#[tokio::test]
async fn numbers_keep_their_spelling() {
    let arguments = r#"{"b":1.50,"a":123456789012345678901234567890}"#;
    for api in [Api::Anthropic, Api::Gemini] {
        let mut rig = Rig::new(api, false).await;
        let body = call(api).to_string().replace(SUM, arguments);
        rig.run_on([Response::json(200, body), rig.response(&done(api))]).await.into_text().unwrap();
        assert!(rig.server.take()[1].text.contains(arguments));
    }
}

#[tokio::test]
async fn an_empty_block_beside_a_call_is_left_out() {
    for stream in [false, true] {
        for (api, key) in [(Api::Anthropic, "content"), (Api::Gemini, "parts")] {
            let mut rig = Rig::new(api, stream).await;
            rig.run(&[reply(api, "", &[("id1", "add", SUM)]), done(api)]).await.into_text().unwrap();
            assert_eq!(list(&rig.sent()[1][key]).len(), 1);
        }
        let mut rig = Rig::new(Api::OpenAiResponses, stream).await;
        let mut body = call(rig.api);
        body["output"][0]["content"] = json!([]);
        rig.run(&[body, done(rig.api)]).await.into_text().unwrap();
        assert_eq!(rig.sent()[1]["type"], "function_call");
    }
}

#[tokio::test]
async fn a_reply_that_is_empty_or_cut_inside_thinking_is_not_stored() {
    for (api, stream) in ways() {
        let mut empty = done(api);
        *turn(api, &mut empty) = if api == Api::OpenAiChat { json!({ "content": null }) } else { json!([]) };
        let mut rig = Rig::new(api, stream).await;
        assert_eq!(rig.run(&[empty.clone()]).await.into_text().unwrap(), "");
        assert!(matches!(rig.run(&[cut_off(api, thoughtful(api, empty))]).await.end, End::MaxTokens));
        assert_eq!(rig.conversation, question(api));
    }
}

#[tokio::test]
async fn broken_calls_are_answered_and_stored_in_a_form_that_is_taken() {
    let long = "x".repeat(100);
    let broken = [
        ("a", "add", r#"{"a":2,"#),
        ("b", "add", "[1]"),
        ("c", "no such/tool!", "{}"),
        ("d", "", "{}"),
        ("a", "add", SUM),
        ("", "add", SUM),
        ("odd id.1", "add", SUM),
        (&long, "add", SUM),
    ];
    for (api, stream) in ways() {
        let rig = Rig::new(api, stream).await;
        let tools = crate::rig::adder(&rig.sums).limits(|limits| limits.hold_back_writes = false);
        let mut rig = rig.tools(tools);
        rig.run(&[reply(api, "", &broken), done(api)]).await.into_text().unwrap();
        assert_eq!(rig.sums.take(), [5; 4], "{api} {stream}");
        let sent = rig.sent();
        let (ids, names): (Vec<_>, Vec<_>) = calls(api, &sent).into_iter().unzip();
        let is_plain =
            |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        assert_eq!(ids, results(api, &sent).into_iter().map(|(id, _)| id).collect::<Vec<_>>());
        // Gemini takes a call without an id.
        assert_eq!(ids.iter().collect::<HashSet<_>>().len(), pick(api, [8, 8, 8, 7]));
        assert!(ids.iter().all(|id| pick(api, [is_plain(id), id.len() <= 40, id.len() <= 64, true])), "{ids:?}");
        assert!(names.iter().all(|name| is_plain(word(name))), "{names:?}");
        let place = pick(
            api,
            [
                "/1/content/0/input",
                "/1/tool_calls/0/function/arguments",
                "/2/arguments",
                "/1/parts/0/functionCall/args",
            ],
        );
        assert_eq!(json!(sent).pointer(place), Some(&pick(api, [json!({}), json!("{}"), json!("{}"), json!({})])));
    }
}

#[tokio::test]
async fn an_id_from_an_earlier_turn_is_replaced_for_anthropic() {
    let mut rig = Rig::new(Api::Anthropic, false).await;
    rig.run(&[call(rig.api), call(rig.api), done(rig.api)]).await.into_text().unwrap();
    let answers = results(rig.api, &rig.sent());
    assert_ne!(answers[0].0, answers[1].0);
}

#[tokio::test]
async fn usage_counts_cached_tokens_as_input_and_thinking_as_output() {
    for (api, stream) in ways() {
        let mut body = done(api);
        body[pick(api, ["usage", "usage", "usage", "usageMetadata"])] = pick(
            api,
            [
                json!({ "input_tokens": 10, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30, "output_tokens": 9 }),
                json!({ "prompt_tokens": 100, "completion_tokens": 9, "prompt_tokens_details": { "cached_tokens": 60 } }),
                json!({ "input_tokens": 100, "output_tokens": 9, "input_tokens_details": { "cached_tokens": 60 } }),
                json!({ "promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 4, "thoughtsTokenCount": 5 }),
            ],
        );
        let usage = Rig::new(api, stream).await.run(&[call(api), body]).await.usage;
        let counts = [usage.input_tokens, usage.output_tokens, usage.cached_tokens, usage.cache_write_tokens];
        assert_eq!(counts, [110, 14, 60, pick(api, [30, 0, 0, 0])]);
    }
}

#[tokio::test]
async fn a_body_that_is_no_reply_is_an_error() {
    for api in APIS {
        let mut rig = Rig::new(api, false).await;
        let other: Value = done(pick(api, [Api::Gemini, Api::Anthropic, Api::OpenAiChat, Api::OpenAiResponses]));
        for body in ["", "<html>", "[]", "{}", "null", &"[".repeat(10_000), &other.to_string()] {
            let end = rig.run_on([Response::json(200, body)]).await.end;
            assert!(matches!(end, End::Failed(Error::Reply(_))) && rig.conversation == question(api), "{api}: {end:?}");
        }
    }
}

#[tokio::test]
async fn of_a_repeated_key_the_last_counts() {
    for api in APIS {
        let mut rig = Rig::new(api, false).await;
        let key = pick(api, ["id", "id", "call_id", "id"]);
        let body = reply(api, "", &[("last", "add", SUM)]).to_string();
        let twice = body.replace(&format!(r#""{key}":"last""#), &format!(r#""{key}":"first","{key}":"last""#));
        assert_ne!(twice, body);
        rig.run_on([Response::json(200, twice), Response::json(200, done(api))]).await.into_text().unwrap();
        let sent = rig.sent();
        assert_eq!([&calls(api, &sent)[0].0, &results(api, &sent)[0].0], ["last"; 2], "{api}");
    }
}

/// serde is the judge of the parser that reads a reply's outer objects.
#[tokio::test]
async fn a_body_is_read_only_if_it_is_json() {
    let body = r#" {"content": [ {"type":"text", "text":"a\"\\\/\n\u00e9é"}, {"type":"x","content":[[],{},-1.5e3,null]} ], "stop_reason":"end_turn"} "#;
    for (at, old) in body.char_indices() {
        for new in ["", "\"", "\\", ",", ":", "{", "}", "[", "]", "0", "u", "é", " ", "\n", "\u{c}"] {
            let changed = format!("{}{new}{}", &body[..at], &body[at + old.len_utf8()..]);
            let runner = Runner::new(Fixed(changed.clone()), Toolset::new());
            let report = runner.run(&mut question(Api::Anthropic)).await;
            match serde_json::from_str::<Value>(&changed) {
                Ok(value) if matches!(report.end, End::Done) && value["content"][0]["type"] == "text" => {
                    assert_eq!(report.text, value["content"][0]["text"].as_str().unwrap_or_default(), "{changed}");
                }
                Ok(_) => {}
                Err(_) => {
                    assert!(matches!(report.end, End::Failed(Error::Reply(_))), "{changed}")
                }
            }
        }
    }
}

struct Fixed(String);

#[async_trait]
impl Model for Fixed {
    fn api(&self) -> Api {
        Api::Anthropic
    }

    fn name(&self) -> &str {
        "m"
    }

    async fn send(&self, _: Request<'_>) -> Result<String, Error> {
        Ok(self.0.clone())
    }
}
