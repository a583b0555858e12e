//! Refusals that a run prevents or recovers from.

use serde_json::json;
use tool_core::testing::{Reply, ScriptedModel};
use tool_core::{Api, Dialect, End, Event, Journal, Retry, Runner, Tool, Toolset, tools};

use crate::file_limits::shoot;
use crate::rig::{Log, Rig, adder, api_error, question, refusal};
use crate::server::Response;
use crate::shapes::{call, done, list, messages, stopped};

#[tokio::test]
async fn a_full_window_is_recognised_in_any_wording() {
    let mut rig = Rig::new(Api::OpenAiChat, false).await;
    for message in [
        "Your request exceeded model token limit: 262144",
        "input length and `max_tokens` exceed context limit: 199000 + 16000 > 200000",
        "Please reduce the length of the messages or completion.",
        "prompt too long; exceeded max context length by 12 tokens",
        "Input tokens exceeded the configured limit",
        "This model's maximum prompt length is 131072",
    ] {
        let raw = json!({ "error": { "message": message } }).to_string();
        let wrapped = json!({ "error": { "message": "Provider returned error", "metadata": { "raw": raw } } });
        for response in [refusal(400, message), Response::json(400, wrapped)] {
            assert!(matches!(rig.run_on([response]).await.end, End::ContextFull), "{message}");
        }
    }
    for message in [
        "Rate limit: input tokens exceeded",
        "max_tokens exceeds the output token limit",
        "`max_tokens` must be less than or equal to `8192`, which is less than the `context_window`",
    ] {
        assert_eq!(api_error(rig.run_on([refusal(400, message)]).await).message, message);
    }
}

#[tokio::test]
async fn the_model_is_told_of_a_rejected_call_twice_at_most() {
    let groq = json!({ "error": { "message": "Failed to call a function.", "code": "tool_use_failed" } });
    let gemini = stopped(Api::Gemini, call(Api::Gemini), "MALFORMED_FUNCTION_CALL");
    for (api, stream, rejection) in [
        (Api::OpenAiChat, false, Response::json(400, &groq)),
        (Api::OpenAiChat, true, Response::events(&[&groq])),
        (Api::Gemini, false, Response::json(200, gemini)),
    ] {
        let mut rig = Rig::new(api, stream).await;
        let replies = [rejection.clone(), rejection.clone(), rig.response(&call(api)), rig.response(&done(api))];
        rig.run_on(replies).await.into_text().unwrap();
        let told: Vec<_> =
            rig.bodies().iter().map(|body| json!(messages(api, body)).to_string().contains("was rejected")).collect();
        assert_eq!((told, rig.sums.take()), (vec![false, true, true, false], vec![5]));
        assert_eq!(rig.events.take().iter().filter(|event| **event == Event::Retry(Retry::CallRejected)).count(), 2);

        rig.reset();
        assert!(matches!(rig.run_on(vec![rejection; 3]).await.end, End::Failed(_) | End::Stopped(_)));
        assert_eq!((rig.bodies().len(), &rig.conversation), (3, &question(api)));
    }
}

#[tokio::test]
async fn only_the_runner_that_was_refused_goes_non_strict() {
    let (tools, model) = (adder(&Log::new()), ScriptedModel::new(Api::Anthropic));
    let model =
        model.then(Reply::error(400, "The compiled grammar is too large")).otherwise(|_| Reply::new().text("Hi."));
    let [refused, other] = [(); 2].map(|()| Runner::new(model.clone(), tools.clone()));
    for runner in [&refused, &other, &refused.clone().tools(tools.clone())] {
        runner.run(&mut question(Api::Anthropic)).await.into_text().unwrap();
    }
    let strict: Vec<_> = model.requests().iter().map(|body| body["tools"][0]["strict"] == true).collect();
    assert_eq!(strict, [true, false, true, false]);
}

#[tokio::test]
async fn a_replaced_file_is_journalled_and_takes_later_thinking_with_it() {
    let shot = || Reply::new().thinking("Hm.").call("shoot", json!({ "sizes": [[1, 1, 9_000]], "text": 1 }));
    let model = [shot(), shot(), Reply::error(413, "Too large"), Reply::new().text("Done.")];
    let model = model.into_iter().fold(ScriptedModel::new(Api::Anthropic), ScriptedModel::then);
    let runner = Runner::new(model.clone(), tools![shoot]);
    let path = format!("{}/replaced-{}", env!("CARGO_TARGET_TMPDIR"), std::process::id());
    Journal::open(&path, runner.conversation()).unwrap().run(&runner, "Go.").unwrap().await.into_text().unwrap();
    let stored = Journal::open(&path, runner.conversation()).unwrap().conversation().to_json();
    std::fs::remove_file(path).unwrap();
    assert_eq!(["left out", "image/png", "Hm."].map(|text| stored.matches(text).count()), [1; 3]);
    assert_eq!(model.requests().len(), 4);
}

fn one_image() -> Reply {
    Reply::new().call("shoot", json!({ "sizes": [[1, 1, 9]], "text": 1 }))
}

#[tokio::test]
async fn a_refused_file_is_replaced_under_any_status_that_servers_use() {
    for (status, message) in [
        (404, "No endpoints found that support image input"),
        (403, "You do not have permission to access the File abc"),
        (500, "image input is not supported"),
    ] {
        let model = ScriptedModel::new(Api::OpenAiChat).then(one_image()).otherwise(move |body| {
            if body.to_string().contains("base64") { Reply::error(status, message) } else { Reply::new().text("Hi.") }
        });
        let report = Runner::new(model, tools![shoot]).run(&mut question(Api::OpenAiChat)).await;
        assert_eq!(report.into_text().unwrap(), "Hi.", "{status}");
    }
}

#[tokio::test]
async fn the_older_images_go_when_a_server_takes_fewer() {
    let model = (0..4).fold(ScriptedModel::new(Api::OpenAiChat), |model, _| model.then(one_image()));
    let model = model.otherwise(|body| match body.to_string().matches("base64").count() {
        2 => Reply::new().text("Two."),
        _ => Reply::error(400, "At most 2 image(s) may be provided in one request."),
    });
    let report = Runner::new(model, tools![shoot]).run(&mut question(Api::OpenAiChat)).await;
    assert_eq!(report.into_text().unwrap(), "Two.");
}

#[tokio::test]
async fn a_guess_at_a_refused_file_is_journalled_only_once_it_has_proved_right() {
    let path = format!("{}/guess-{}", env!("CARGO_TARGET_TMPDIR"), std::process::id());
    let (model, file) = (ScriptedModel::new(Api::Anthropic), path.clone());
    let model = model.then(one_image()).then(Reply::error(400, "Could not process image")).otherwise(move |_| {
        assert!(!std::fs::read_to_string(&file).unwrap().contains("left out"));
        Reply::new().text("Hi.")
    });
    let runner = Runner::new(model, tools![shoot]);
    Journal::open(&path, runner.conversation()).unwrap().run(&runner, "Go.").unwrap().await.into_text().unwrap();
    let stored = Journal::open(&path, runner.conversation()).unwrap().conversation().to_json();
    std::fs::remove_file(path).unwrap();
    assert!(stored.contains("left out"));
}

fn tool(name: &str, properties: serde_json::Value) -> Tool {
    let schema = json!({ "type": "object", "properties": properties, "additionalProperties": false });
    Tool::from_schema(name, "A tool.", schema, |_| async { Ok::<_, String>(()) }).unwrap()
}

#[test]
fn a_literal_that_needs_an_escape_is_not_strict_for_openai() {
    for properties in
        [json!({ "a": { "enum": ["13\""] } }), json!({ "a": { "const": "\n" } }), json!({ "\"": { "type": "string" } })]
    {
        let list = Toolset::new().with(tool("t", properties)).unwrap().definitions(Dialect::OpenAiChat);
        assert!(list.notes()[0].to_string().contains("a quote") && !list.as_json().contains("\"strict\":true"));
    }
}

async fn request(api: Api, tools: Toolset) -> serde_json::Value {
    let mut rig = Rig::new(api, false).await.tools(tools).set(|runner| runner.cache(true));
    rig.run(&[done(api)]).await.into_text().unwrap();
    rig.bodies().remove(0)
}

#[tokio::test]
async fn gemini_gets_the_flag_for_its_own_tools_beside_functions() {
    let tools = adder(&Log::new()).with_server_tool(Dialect::Gemini, json!({ "googleSearch": {} })).unwrap();
    assert_eq!(request(Api::Gemini, tools).await["toolConfig"]["includeServerSideToolInvocations"], true);
}

#[tokio::test]
async fn a_request_has_at_most_four_cache_breakpoints() {
    let cached =
        |name| tool(name, json!({})).field(Dialect::Anthropic, "cache_control", json!({ "type": "ephemeral" }));
    let tools = ["a", "b", "c", "d"].into_iter().fold(Toolset::new(), |tools, name| tools.with(cached(name)).unwrap());
    let body = request(Api::Anthropic, tools).await;
    assert_eq!((body.to_string().matches("cache_control").count(), body["cache_control"].is_object()), (4, true));
}

#[tokio::test]
async fn deferred_tools_come_with_one_tool_search_on_responses() {
    let search = json!({ "type": "tool_search" });
    let tools =
        Toolset::new().with(tool("a", json!({})).field(Dialect::OpenAiResponses, "defer_loading", true)).unwrap();
    for tools in [tools.clone(), tools.with_server_tool(Dialect::OpenAiResponses, search.clone()).unwrap()] {
        assert_eq!(list(&request(Api::OpenAiResponses, tools).await["tools"])[1..], *std::slice::from_ref(&search));
    }
}
