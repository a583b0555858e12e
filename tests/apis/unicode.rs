//! Replies that are not valid Unicode.

use serde_json::{Value, json};
use tool_core::{Api, End, Error, ExtractError, Tool, Toolset};

use crate::rig::{Log, Rig};
use crate::server::Response;
use crate::shapes::{APIS, done, events, reply, results, ways, word};

/// Stands for what no `Value` can hold, until the reply is text.
const MARK: &str = "§";

/// The tool `note`, which takes any object and logs it.
fn notes(log: &Log<Value>) -> Toolset {
    let write = log.writer();
    let note = Tool::from_schema("note", "Keep a note.", json!({ "type": "object" }), move |arguments| {
        write(arguments);
        async { Ok::<_, String>(()) }
    });
    Toolset::new().with(note.unwrap()).unwrap()
}

/// A reply with marks in its prose and in its first call, and a second call that is sound.
fn marked(api: Api, arguments: &str) -> Value {
    reply(api, "Noting §.", &[("a", "note", arguments), ("b", "note", r#"{"text":"sound"}"#)])
}

/// The body with each mark replaced by the next of `bytes`, in a circle.
fn response(rig: &Rig, reply: &Value, bytes: &[&[u8]]) -> Response {
    let lines = || events(rig.api, reply).iter().map(|event| format!("data: {event}\n\n")).collect();
    let (text, mut bytes) = (if rig.stream { lines() } else { reply.to_string() }, bytes.iter().cycle());
    let body = text.split(MARK).map(Vec::from).reduce(|body, rest| [&body, *bytes.next().unwrap(), &rest].concat());
    Response::new(200, if rig.stream { "text/event-stream" } else { "application/json" }, body.unwrap())
}

#[tokio::test]
async fn half_a_surrogate_pair_refuses_only_the_call_that_holds_it() {
    for (api, stream) in ways() {
        for arguments in [r#"{"text":"caf§"}"#, r#"{"§":1}"#, r#"{"a":[{"b":"§x"}]}"#] {
            for half in [br"\ud83d", br"\uDE42"] {
                let log = Log::new();
                let mut rig = Rig::new(api, stream).await.tools(notes(&log));
                let responses = [response(&rig, &marked(api, arguments), &[half]), rig.response(&done(api))];
                rig.run_on(responses).await.into_text().unwrap();
                assert!(!log.take().iter().any(|note| note["text"] != "sound"), "{api} {stream} {arguments}");
                let results = results(api, &rig.sent());
                assert!(word(&results[0].1).contains("not valid Unicode"), "{api} {stream} {results:?}");
                assert_eq!(results.len(), 2);
            }
        }
    }
}

#[tokio::test]
async fn extract_refuses_half_a_surrogate_pair() {
    for (api, stream) in ways() {
        let rig = Rig::new(api, stream).await;
        rig.server.give([response(&rig, &reply(api, r#"{"value":"caf§"}"#, &[]), &[br"\ud83d"])]);
        let error = rig.runner.extract::<String>(&rig.conversation).await.unwrap_err();
        assert!(
            matches!(&error, ExtractError::Invalid { faults, .. } if faults.contains("not valid Unicode")),
            "{error}"
        );
    }
}

#[tokio::test]
async fn answer_refuses_half_a_pair_on_every_api() {
    let call = json!({ "toolUse": { "toolUseId": "a", "name": "note", "input": { "text": "caf§" } } });
    let custom = json!([{ "type": "custom_tool_call", "call_id": "a", "name": "note", "input": r#"{"text":"§"}"# }]);
    let others = [(Api::Bedrock, json!({ "role": "assistant", "content": [call] })), (Api::OpenAiResponses, custom)];
    let usual = APIS.map(|api| (api, reply(api, "Noting.", &[("a", "note", r#"{"text":"caf§"}"#)])));
    for (api, body) in usual.into_iter().chain(others) {
        // The second is an escape within arguments that are a string, and harmless text in those that are an object.
        for half in [r"\ud83d", r"\\ud83d"] {
            let log = Log::new();
            let answer = notes(&log).answer(api, &body.to_string().replace(MARK, half)).await.unwrap();
            let is_text = half.len() == 7 && !matches!(api, Api::OpenAiChat | Api::OpenAiResponses);
            assert_eq!(log.take(), Vec::from_iter(is_text.then(|| json!({ "text": r"caf\ud83d" }))), "{api}");
            assert_eq!(json!(answer.results).to_string().contains("not valid Unicode"), !is_text, "{answer:?}");
        }
    }
}

#[tokio::test]
async fn a_pair_may_be_cut_between_the_pieces_of_arguments() {
    for (api, stream) in ways() {
        let log = Log::new();
        let mut rig = Rig::new(api, stream).await.tools(notes(&log));
        // The stream's pieces are three characters long.
        let call = reply(api, "Noting.", &[("a", "note", r#"{"text":"ab§§"}"#)]);
        let responses = [response(&rig, &call, &[br"\ud83d", br"\ude42"]), rig.response(&done(api))];
        rig.run_on(responses).await.into_text().unwrap();
        assert_eq!(log.take(), [json!({ "text": "ab🙂" })], "{api} {stream}");
    }
}

#[tokio::test]
async fn a_byte_that_is_not_utf_8_fails_the_request() {
    for (api, stream) in ways() {
        let log = Log::new();
        let mut rig = Rig::new(api, stream).await.tools(notes(&log));
        let broken = response(&rig, &marked(api, r#"{"text":"caf§"}"#), &[b"\xe9"]);
        assert!(matches!(rig.run_on([broken]).await.end, End::Failed(Error::Reply(_))), "{api} {stream}");
        assert!(log.take().is_empty());
    }
}
