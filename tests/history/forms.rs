//! The forms that histories are saved in, and telling their API.

use serde_json::{Value, json};
use tool_core::{Api, Error, History};

use crate::shapes::{APIS, history, messages};

const BROKEN: &str = "U[go] A[use:a] U[next]";

#[test]
fn each_api_is_told_from_its_shapes() {
    for api in APIS {
        for notation in [BROKEN, "U[res:x]"] {
            assert_eq!(History::detect(&history(api, notation).to_string()).unwrap().api(), api);
        }
    }
}

#[test]
fn the_api_is_asked_for_only_when_it_matters() {
    let detect = |value: Value| History::detect(&value.to_string());
    assert_eq!(detect(json!([{ "role": "user", "content": "hi" }])).unwrap().check(), []);
    assert_eq!(
        detect(json!([{ "role": "system", "content": "x" }, { "role": "user", "content": "hi" }])).unwrap().check(),
        []
    );
    let blank = json!([{ "role": "user", "content": "hi" }, { "role": "assistant", "content": "" }]);
    assert!(matches!(detect(blank.clone()), Err(Error::Setting(_))));
    assert_eq!(detect(json!({ "system": "x", "messages": blank })).unwrap().api(), Api::Anthropic);
    let mixed = [messages(Api::Anthropic, BROKEN), messages(Api::OpenAiChat, BROKEN)].concat();
    assert!(detect(json!(mixed)).unwrap_err().to_string().ends_with("anthropic and openai-chat"));
}

#[test]
fn a_request_keeps_every_other_field_and_untouched_message_byte_for_byte() {
    let head = "{\n  \"model\": \"m\", \"big\": 1.10e400,\n  \"messages\": [\n    { \"role\" : \"user\", \"content\": \"caf\\u00e9\" },\n    ";
    let tail = "\n  ],\n  \"a\": null\n}\n";
    let call = messages(Api::Anthropic, "A[use:a]").remove(0);
    let mut history = History::detect(&format!("{head}{call}{tail}")).unwrap();
    history.repair().unwrap();
    assert_eq!(history.to_string(), format!("{head}{call},\n    {}{tail}", history.messages()[2]));
}

#[test]
fn json_lines_come_back_as_json_lines_however_they_were_saved() {
    let lines: Vec<_> = messages(Api::OpenAiChat, BROKEN).iter().map(Value::to_string).collect();
    for (start, between) in [("", "\n"), ("\u{feff}", "\r\n"), ("\n", "\n\n")] {
        let mut history = History::detect(&format!("{start}{}{between}", lines.join(between))).unwrap();
        history.repair().unwrap();
        let text = history.to_string();
        let roles = text
            .lines()
            .filter(|line| !line.is_empty())
            .map(|line| serde_json::from_str::<Value>(line).unwrap()["role"].clone());
        assert_eq!(roles.collect::<Vec<_>>(), ["user", "assistant", "tool", "user"]);
    }
}

#[test]
fn unusable_input_is_refused_with_its_line_and_column() {
    let cases = [
        ("", "line 1 column 1"),
        ("[\n{\"role\": \"user\",}]", "line 2 column 17"),
        ("[\n  {\"role\": \"user\", \"content\": \"a\"},\n  7]", "line 3 column 3"),
        ("{\"role\":\"user\",\"content\":\"a\"}\n{\"role\":\"robot\"}", "line 2 column 1"),
        ("[{\"role\":\"user\",\"text\":\"not to be removed\"}]", "line 1 column 2"),
        ("{\"messages\": 3}", "line 1 column 14"),
    ];
    for (text, place) in cases {
        let error = History::detect(text).unwrap_err().to_string();
        assert!(error.ends_with(place), "{text}: {error}");
    }
}

#[test]
fn deep_nesting_overflows_no_stack() {
    let deep = format!(
        r#"[{{"role":"user","content":[{{"type":"tool_result","tool_use_id":"x","content":{}{}}}]}}]"#,
        "[".repeat(200_000),
        "]".repeat(200_000)
    );
    let mut history = History::detect(&deep).unwrap();
    assert_eq!(history.repair().unwrap().len(), 1);
}

#[test]
fn a_long_gap_after_the_first_message_is_not_repeated_after_each() {
    let mut compact = history(Api::Anthropic, BROKEN);
    let text = format!("[{}{},{}]", compact.messages()[0], " ".repeat(1_000), compact.messages()[1..].join(","));
    let mut spaced = History::parse(Api::Anthropic, &text).unwrap();
    assert_eq!(spaced.repair().unwrap(), compact.repair().unwrap());
    assert_eq!(spaced.to_string(), compact.to_string());
}

#[test]
fn another_apis_calls_are_never_taken_as_sound() {
    for (own, api) in APIS.into_iter().flat_map(|own| APIS.map(|api| (own, api))).filter(|(own, api)| own != api) {
        let text = history(own, BROKEN).to_string();
        let error = History::parse(api, &text).unwrap_err().to_string();
        assert!(error.contains("it looks like"), "{own} as {api}: {error}");
        assert!(tool_core::Conversation::from_json(api, &text).is_err(), "{own} as {api}");
    }
}

#[test]
fn a_frameworks_messages_and_logs_are_named() {
    let cases = [
        (json!({ "role": "assistant", "content": [{ "type": "tool-call", "toolCallId": "a" }] }), "Vercel"),
        (json!({ "role": "assistant", "parts": [{ "type": "tool-weather", "toolCallId": "a" }] }), "Vercel"),
        (json!({ "type": "ai", "data": { "tool_calls": [{}] } }), "LangChain"),
        (json!({ "role": "assistant", "content": "", "toolCalls": [{}] }), "framework"),
        (json!({ "type": "entry", "message": { "role": "user" } }), "log"),
        (json!({ "id": "1", "messages": [{}] }), "request"),
    ];
    for (message, name) in cases {
        let text = json!([message]).to_string();
        for read in APIS.map(|api| History::parse(api, &text)).into_iter().chain([History::detect(&text)]) {
            let error = read.unwrap_err().to_string();
            assert!(error.contains(name), "{text}: {error}");
        }
    }
    assert!(History::parse(Api::OpenAiResponses, r#"{"type":"click","x":1}"#).is_err());
}

#[test]
fn a_legacy_function_call_is_named_but_opens_where_it_was_stored() {
    let saved = |call: Value| {
        let user = json!({ "role": "user", "content": "hi" });
        json!([user, { "role": "assistant", "content": "Looking.", "function_call": call }, user])
    };
    let legacy = saved(json!({ "name": "f", "arguments": "{}" }));
    let error = History::detect(&legacy.to_string()).unwrap_err().to_string();
    assert!(error.contains("a legacy `function_call`"), "{error}");
    assert!(tool_core::Conversation::from_json(Api::OpenAiChat, &legacy.to_string()).is_err());

    let stored = json!({ "api": Api::OpenAiChat, "messages": legacy }).to_string();
    assert_eq!(serde_json::from_str::<tool_core::Conversation>(&stored).unwrap().len(), 3);
    for blank in [Value::Null, json!({ "name": "", "arguments": "" })] {
        assert_eq!(History::parse(Api::OpenAiChat, &saved(blank).to_string()).unwrap().check(), []);
    }
}
