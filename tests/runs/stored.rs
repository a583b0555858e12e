//! Pauses that are stored, and opened elsewhere.

use std::process::Command;

use serde_json::{Value, json};
use tool_core::{Api, Decision, Pause};

use crate::approvals::decided;
use crate::support::{APIS, Log, SECRET, Scene, User, assert_results, calls, paused};

const PAUSE: &str = include_str!("../fixtures/pause-v1.json");
const CONVERSATION: &str = include_str!("../fixtures/pause-v1-conversation.json");
/// Holds the conversation and the pause for the second process.
const HANDOVER: &str = "RUNS_TEST_HANDOVER";

fn opened(conversation: &str) -> (Scene, Log) {
    let (scene, log) = Scene::logged(&[]);
    (Scene { conversation: serde_json::from_str(conversation).unwrap(), ..scene }, log)
}

#[tokio::test]
async fn a_pause_is_resumed_in_a_second_process() {
    if let Ok(stored) = std::env::var(HANDOVER) {
        let (conversation, pause, key): (String, Pause, String) = serde_json::from_str(&stored).unwrap();
        let (mut scene, log) = opened(&conversation);
        assert_eq!(pause.waiting()[0].key(), key);
        let pause = decided(pause, [Decision::Approve, Decision::Deny("No.".into())]);
        scene.resume(pause).with(User("Bo")).await.into_text().unwrap();
        assert_results(&scene.sent(), &["did a for Ana", "did b for Bo", "!Denied"]);
        return println!("effects: {}.", log.joined());
    }
    let log = Log::default();
    let mut scene = Scene::new(log.tools(), calls("write a 0, pay b 0, pay c 0"));
    let pause = paused(scene.run().with(User("Ana")).await);
    let stored = json!([json!(scene.conversation).to_string(), pause, pause.waiting()[0].key()]);
    let child = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "stored::a_pause_is_resumed_in_a_second_process", "--nocapture"])
        .env(HANDOVER, stored.to_string())
        .output()
        .unwrap();
    assert!(child.status.success() && String::from_utf8_lossy(&child.stdout).contains("effects: +b -b."), "{child:?}");
    assert_eq!(log.joined(), "+a -a");
}

#[tokio::test]
async fn a_stored_pause_holds_no_secret_and_survives_a_store_that_reformats() {
    for api in APIS {
        let log = Log::default();
        let mut scene = Scene::on(
            api,
            log.tools().limits(|limits| limits.hold_back_writes = false),
            [calls("fail, explode, pay a 0").thinking("Hm.")],
        );
        let stored = format!("{:#}", json!(paused(scene.run().await)));
        assert!(!stored.contains(SECRET));
        scene.conversation = serde_json::from_str(&format!("{:#}", json!(scene.conversation))).unwrap();
        let pause = decided(serde_json::from_str(&stored).unwrap(), [Decision::Approve]);
        scene.resume(pause).await.into_text().unwrap();
        assert_results(&scene.sent(), &["!The database is down.", "!The tool failed unexpectedly", "did a"]);

        let again = serde_json::from_str(&stored).unwrap();
        assert!(scene.runner.resume(&mut scene.conversation, again).is_err());
        assert_eq!(log.joined(), "+a -a");
    }
}

#[tokio::test]
async fn version_1_is_read_written_and_resumed() {
    let (mut scene, log) = opened(CONVERSATION);
    let written = json!(serde_json::from_str::<Pause>(PAUSE).unwrap());
    let pause: Pause = serde_json::from_value(written.clone()).unwrap();
    assert_eq!((&written["version"], &json!(pause)), (&json!(2), &written));
    assert_eq!(scene.resume(decided(pause, [Decision::Approve])).await.turns, 2);
    assert_results(&scene.sent(), &["did a", "did b", "did c", "did d", "!Denied"]);
    assert_eq!(log.joined(), "+b -b +c -c +d -d");
}

#[test]
fn another_version_or_a_damaged_pause_is_an_error() {
    let turn = serde_json::from_str::<Value>(PAUSE).unwrap()["messages"][0].take();
    let with_blank_text = turn.as_str().unwrap().replacen('[', r#"[{"type":"text","text":""},"#, 1);
    for (place, value, message) in [
        ("/version", json!(3), "format version 3"),
        ("/api", json!(Api::Gemini), "damaged"),
        ("/messages/0", json!("{"), "damaged"),
        ("/messages/0", json!(with_blank_text), "damaged"),
        ("/calls", json!([]), "damaged"),
        ("/calls/1/id", json!("other"), "damaged"),
        ("/calls/0/result", Value::Null, "damaged"),
        ("/calls/1/checked", Value::Null, "damaged"),
        ("/carried", json!(["container", "{"]), "damaged"),
    ] {
        let mut stored: Value = serde_json::from_str(PAUSE).unwrap();
        *stored.pointer_mut(place).unwrap() = value;
        let error = serde_json::from_value::<Pause>(stored).unwrap_err().to_string();
        assert!(error.contains(message), "{place}: {error}");
    }
    for refused_id in ["a b", "toolu_1_1"] {
        let error = serde_json::from_str::<Pause>(&PAUSE.replace("toolu_1_0", refused_id)).unwrap_err().to_string();
        assert!(error.contains("damaged") && error.contains(refused_id), "{error}");
    }
}

#[tokio::test]
async fn wild_numbers_in_a_pause_cause_no_panic() {
    let mut stored: Value = serde_json::from_str(PAUSE).unwrap();
    let media = json!([{ "at": usize::MAX, "media_type": "image/png", "base64": "iVBORw0KGg\"" }]);
    stored["calls"][0]["result"] =
        json!({ "text": "é".repeat(900), "media": media, "is_error": false, "missing": usize::MAX });
    (stored["turn_bytes"], stored["turns"], stored["unannounced"]) = (json!(900), json!(u32::MAX), json!([99, 1]));
    for abandons in [true, false] {
        let (mut scene, _) = opened(CONVERSATION);
        let pause = decided(serde_json::from_value(stored.clone()).unwrap(), [Decision::Approve]);
        if abandons {
            pause.abandon(&mut scene.conversation).unwrap()
        } else {
            drop(scene.resume(pause).await)
        }
        assert_eq!(scene.finish().await.len(), 5);
    }
}

#[tokio::test]
async fn a_pause_that_is_tried_again_gives_no_old_key_to_a_different_call() {
    let mut keys = Vec::new();
    for next in ["pay x 0", "pay x 0", "pay y 0"] {
        let (scene, _) = Scene::logged(&[next]);
        let mut scene = Scene { conversation: serde_json::from_str(CONVERSATION).unwrap(), ..scene };
        let pause = decided(serde_json::from_str(PAUSE).unwrap(), [Decision::Approve]);
        keys.push(paused(scene.resume(pause).await).waiting()[0].key().to_owned());
    }
    assert_eq!(keys[0], keys[1]);
    assert_ne!(keys[0], keys[2]);
}

/// Formats such as MessagePack store a struct as the list of its fields. `serde_json` reads such lists too.
#[test]
fn version_1_opens_from_a_format_without_field_names() {
    let listed = |value: &Value, fields: &str| Value::from_iter(fields.split(' ').map(|field| value[field].clone()));
    let mut stored: Value = serde_json::from_str(PAUSE).unwrap();
    stored["usage"] = listed(&stored["usage"], "input_tokens output_tokens cached_tokens cache_write_tokens");
    for call in stored["calls"].as_array_mut().unwrap() {
        if !call["result"].is_null() {
            call["result"] = listed(&call["result"], "text media is_error missing");
        }
        *call = listed(call, "id key name arguments read_only checked state result");
    }
    let fields =
        "version api conversation key turns usage text carried turn_bytes error_bytes messages calls unannounced";
    let pause: Pause = serde_json::from_str(&listed(&stored, fields).to_string()).unwrap();
    assert_eq!(json!(pause), json!(serde_json::from_str::<Pause>(PAUSE).unwrap()));
}

#[tokio::test]
async fn a_result_from_outside_is_kept_when_a_pause_from_version_1_is_abandoned() {
    let (scene, log) = opened(CONVERSATION);
    let external = |name: &str| tool_core::Tool::external(name, "Outside.", json!({ "type": "object" })).unwrap();
    let tools = log.tools().iter().map(|tool| external(tool.name())).collect();
    let mut scene = scene.set(|runner| runner.tools(tools));
    let pause = paused(scene.resume(decided(serde_json::from_str(PAUSE).unwrap(), [Decision::Approve])).await);
    let pause = decided(pause, [Decision::Answer(tool_core::Outcome::success("From outside."))]);
    pause.abandon(&mut scene.conversation).unwrap();
    assert!(scene.conversation.to_json().contains(r#""From outside.""#), "{}", scene.conversation.to_json());
}
