//! The fields of a request.

use serde_json::{Value, json};
use tool_core::{Api, End, Error, Event, Retry, Runner, Tool, ToolChoice, Toolset};

use crate::rig::{Rig, api_error, refusal};
use crate::shapes::{APIS, call, done, pick, ways};

#[tokio::test]
async fn a_request_without_tools_has_only_what_was_set() {
    for (api, stream) in ways() {
        let rig = Rig::new(api, stream).await.tools(Toolset::new());
        let mut rig =
            rig.set(|runner| runner.system("Be brief.").max_tokens(7).cache(true).tool_choice(ToolChoice::Any));
        rig.run(&[done(api)]).await.into_text().unwrap();
        let text = "What is 2 + 3?";
        let user = json!({ "role": "user", "content": text });
        let mut expected = pick(
            api,
            [
                json!({
                    "model": "m", "max_tokens": 7, "system": "Be brief.", "cache_control": { "type": "ephemeral" },
                    "messages": [{ "role": "user", "content": [{ "type": "text", "text": text }] }],
                }),
                json!({ "model": "m", "max_completion_tokens": 7, "messages": [{ "role": "system", "content": "Be brief." }, user] }),
                json!({ "model": "m", "max_output_tokens": 7, "instructions": "Be brief.", "input": [user] }),
                json!({
                    "generationConfig": { "maxOutputTokens": 7 }, "systemInstruction": { "parts": [{ "text": "Be brief." }] },
                    "contents": [{ "role": "user", "parts": [{ "text": text }] }],
                }),
            ],
        );
        if stream && api != Api::Gemini {
            expected["stream"] = json!(true);
        }
        if stream && api == Api::OpenAiChat {
            expected["stream_options"] = json!({ "include_usage": true });
        }
        assert_eq!(rig.bodies(), [expected]);
    }
}

#[tokio::test]
async fn each_request_extends_the_last_so_that_a_cache_holds() {
    for api in APIS {
        let mut rig = Rig::new(api, false).await;
        rig.run(&[call(api), call(api), done(api)]).await.into_text().unwrap();
        let requests = rig.server.take();
        assert!(requests.windows(2).all(|pair| pair[1].text.starts_with(pair[0].text.strip_suffix("]}").unwrap())));
        assert_eq!((requests.len(), requests[0].body.get("cache_control")), (3, None));
    }
}

#[tokio::test]
async fn fields_are_added_merged_replaced_or_removed() {
    let cases = [
        (Api::Anthropic, "metadata", json!({ "user_id": "u" }), "metadata", Some(json!({ "user_id": "u" }))),
        (Api::Anthropic, "max_tokens", json!(9), "max_tokens", Some(json!(9))),
        (Api::OpenAiChat, "max_tokens", json!(9), "max_completion_tokens", None),
        (Api::OpenAiResponses, "max_output_tokens", Value::Null, "max_output_tokens", None),
        (
            Api::Gemini,
            "generationConfig",
            json!({ "seed": 1 }),
            "generationConfig",
            Some(json!({ "seed": 1, "maxOutputTokens": 16_000 })),
        ),
    ];
    for (api, name, value, key, expected) in cases {
        let mut rig = Rig::new(api, false).await.set(|runner| runner.field(name, value));
        rig.run(&[done(api)]).await.into_text().unwrap();
        assert_eq!(rig.bodies()[0].get(key), expected.as_ref());
    }
    for name in ["messages", "tools", "stream"] {
        let mut rig = Rig::new(Api::Anthropic, false).await.set(|runner| runner.field(name, json!([])));
        assert!(matches!(rig.run(&[]).await.end, End::Failed(Error::Setting(_))) && rig.bodies().is_empty());
    }
}

#[tokio::test]
async fn chat_turns_reasoning_off_only_where_it_would_refuse_tools() {
    let mut rig = Rig::new(Api::OpenAiChat, false).await;
    for (model, count, effort) in
        [("gpt-6.2-sol", 1, json!("none")), ("gpt-6.2-sol", 0, json!(null)), ("gpt-5.5", 1, json!(null))]
    {
        rig.reset();
        rig.runner = Runner::new(rig.server.client(rig.api, model).build().unwrap(), many(count));
        rig.run(&[done(rig.api)]).await.into_text().unwrap();
        assert_eq!(rig.bodies()[0]["reasoning_effort"], effort);
    }
}

#[tokio::test]
async fn a_forced_choice_lasts_one_turn_and_none_lasts() {
    let mode = |mode| json!({ "mode": mode });
    let auto = [json!(null), json!(null), json!(null), mode("VALIDATED")];
    let none = [json!({ "type": "none" }), json!("none"), json!("none"), mode("NONE")];
    let any = [json!({ "type": "any" }), json!("required"), json!("required"), mode("ANY")];
    let named = [
        json!({ "type": "tool", "name": "add" }),
        json!({ "type": "function", "function": { "name": "add" } }),
        json!({ "type": "function", "name": "add" }),
        json!({ "mode": "ANY", "allowedFunctionNames": ["add"] }),
    ];
    for (choice, first, second) in [
        (ToolChoice::Auto, &auto, &auto),
        (ToolChoice::None, &none, &none),
        (ToolChoice::Any, &any, &auto),
        (ToolChoice::Tool("add".into()), &named, &auto),
    ] {
        for api in APIS {
            let mut rig = Rig::new(api, false).await.set(|runner| runner.tool_choice(choice.clone()));
            rig.run(&[call(api), done(api)]).await.into_text().unwrap();
            for (body, expected) in rig.bodies().iter().zip([first, second]) {
                let sent = body.pointer("/toolConfig/functionCallingConfig").unwrap_or(&body["tool_choice"]);
                assert_eq!((sent, body["tools"].is_array()), (pick(api, expected.each_ref()), true));
            }
        }
    }
    let mut rig = Rig::new(Api::Gemini, false).await.set(|runner| runner.tool_choice(ToolChoice::Tool("other".into())));
    assert!(matches!(rig.run(&[]).await.end, End::Failed(Error::Tool(_))) && rig.bodies().is_empty());
}

fn many(count: usize) -> Toolset {
    let schema = json!({ "type": "object", "properties": {} });
    let tool =
        |number| Tool::from_schema(format!("t{number}"), "A tool.", schema.clone(), |_| async { Ok::<_, String>(()) });
    (0..count).fold(Toolset::new(), |tools, number| tools.with(tool(number).unwrap()).unwrap())
}

#[tokio::test]
async fn too_many_tools_are_refused_before_sending() {
    let mut rig = Rig::new(Api::OpenAiChat, false).await.tools(many(129));
    let end = rig.run(&[]).await.end;
    assert!(
        matches!(&end, End::Failed(Error::Tool(error)) if error.to_string().contains("128")) && rig.bodies().is_empty()
    );
    let mut rig = rig.tools(many(128));
    assert_eq!(rig.run(&[done(rig.api)]).await.text, "Done.");
}

#[tokio::test]
async fn a_list_too_complex_to_compile_goes_non_strict_from_then_on() {
    for message in ["Schema is too complex for compilation.", "The compiled grammar is too large"] {
        let mut rig = Rig::new(Api::Anthropic, false).await;
        rig.run_on([refusal(400, message), rig.response(&done(rig.api))]).await.into_text().unwrap();
        assert_eq!(rig.events.take()[0], Event::Retry(Retry::NotStrict));
        rig.conversation.user("Again.").unwrap();
        assert_eq!(api_error(rig.run_on([refusal(400, message)]).await).message, message);

        let mut rig = rig.tools(many(1));
        rig.run(&[done(rig.api)]).await.into_text().unwrap();
        let strict: Vec<_> = rig.bodies().iter().map(|body| body["tools"][0]["strict"] == true).collect();
        assert_eq!(strict, [true, false, false, true]);
    }
}
