//! Structured output.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tool_core::{Api, Error, ExtractError, ToolChoice};

use crate::rig::Rig;
use crate::shapes::{APIS, cut_off, pick, reply, stopped, ways};

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Person {
    name: String,
    #[schemars(range(max = 150))]
    age: Option<u8>,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Tree {
    children: Vec<Tree>,
}

async fn extract<T: DeserializeOwned + JsonSchema>(rig: &Rig, reply: Value) -> Result<T, ExtractError> {
    rig.server.give([rig.response(&reply)]);
    rig.runner.extract(&rig.conversation).await
}

fn schema(api: Api, request: &Value) -> &Value {
    let places = [
        "/output_config/format/schema",
        "/response_format/json_schema/schema",
        "/text/format/schema",
        "/generationConfig/responseJsonSchema",
    ];
    request.pointer(pick(api, places)).unwrap()
}

#[tokio::test]
async fn the_schema_goes_in_the_providers_field_without_tools() {
    for (api, stream) in ways() {
        let rig = Rig::new(api, stream).await.set(|runner| runner.tool_choice(ToolChoice::Any));
        let person: Person = extract(&rig, reply(api, r#"{"name":"Ada","age":36}"#, &[])).await.unwrap();
        assert_eq!(person, Person { name: "Ada".into(), age: Some(36) });
        let request = &rig.bodies()[0];
        let schema = schema(api, request);
        let (key, field) = pick(
            api,
            [
                ("output_config", json!({ "format": { "type": "json_schema", "schema": schema } })),
                (
                    "response_format",
                    json!({ "type": "json_schema", "json_schema": { "name": "output", "schema": schema, "strict": true } }),
                ),
                (
                    "text",
                    json!({ "format": { "type": "json_schema", "name": "output", "schema": schema, "strict": true } }),
                ),
                (
                    "generationConfig",
                    json!({ "maxOutputTokens": 16_000, "responseMimeType": "application/json", "responseJsonSchema": schema }),
                ),
            ],
        );
        assert_eq!((&request[key], &schema["properties"]["name"]["type"]), (&field, &json!("string")));
        assert!(api == Api::Gemini || schema["additionalProperties"] == false);
        assert!(["tools", "tool_choice", "toolConfig"].iter().all(|key| request.get(key).is_none()));
    }
}

#[tokio::test]
async fn a_root_that_is_not_an_object_is_wrapped() {
    for api in APIS {
        let rig = Rig::new(api, false).await;
        let wrapped = |value: &str| reply(api, &format!(r#"{{"value":{value}}}"#), &[]);
        assert_eq!(extract::<Vec<u8>>(&rig, wrapped("[1,2]")).await.unwrap(), [1, 2]);
        assert_eq!(extract::<Option<Person>>(&rig, wrapped("null")).await.unwrap(), None);
        assert_eq!(extract::<String>(&rig, wrapped(r#""a""#)).await.unwrap(), "a");
        assert_eq!(extract::<BTreeMap<String, u8>>(&rig, wrapped(r#"[{"key":"a","value":1}]"#)).await.unwrap()["a"], 1);
        assert!(rig.bodies().iter().all(|request| schema(api, request)["required"] == json!(["value"])));
    }
}

#[tokio::test]
async fn truncation_refusal_and_a_failed_check_differ_and_carry_the_text() {
    for (api, stream) in ways() {
        let (rig, raw) = (Rig::new(api, stream).await, r#"{"name":"Ada","age":200}"#);
        let body = reply(api, raw, &[]);
        let cut = extract::<Person>(&rig, cut_off(api, body.clone())).await;
        assert!(matches!(cut, Err(ExtractError::Truncated { text }) if text == raw));
        let why = pick(api, ["refusal", "content_filter", "content_filter", "SAFETY"]);
        let refused = extract::<Person>(&rig, stopped(api, body, why)).await;
        assert!(matches!(refused, Err(ExtractError::Refused { text, reason }) if text == raw && reason == why));
        for (raw, fault) in [(raw, "age"), ("Sure!", "JSON"), ("", "JSON")] {
            let invalid = extract::<Person>(&rig, reply(api, raw, &[])).await;
            assert!(
                matches!(&invalid, Err(ExtractError::Invalid { text, faults }) if text == raw && faults.contains(fault)),
                "{invalid:?}"
            );
        }
        assert!(matches!(
            rig.runner.extract::<Person>(&rig.conversation).await,
            Err(ExtractError::Failed(Error::Api(_)))
        ));
    }
}

#[tokio::test]
async fn a_type_that_anthropic_cannot_hold_fails_before_sending() {
    for api in APIS {
        let rig = Rig::new(api, false).await;
        let tree = extract::<Tree>(&rig, reply(api, r#"{"children":[{"children":[]}]}"#, &[])).await;
        if api == Api::Anthropic {
            assert!(matches!(tree, Err(ExtractError::Failed(Error::Tool(_)))) && rig.bodies().is_empty());
        } else {
            assert_eq!(tree.unwrap().children, [Tree { children: vec![] }]);
        }
    }
}

#[tokio::test]
async fn fields_about_tools_are_left_out() {
    let rig = Rig::new(Api::OpenAiChat, false).await;
    let rig =
        rig.set(|runner| runner.field("parallel_tool_calls", false).field("tool_choice", "auto").field("seed", 1));
    rig.server.give([rig.response(&reply(rig.api, r#"{"value":5}"#, &[]))]);
    assert_eq!(rig.runner.extract::<u8>(&rig.conversation).await.unwrap(), 5);
    let body = &rig.bodies()[0];
    assert_eq!(["parallel_tool_calls", "tool_choice", "seed"].map(|key| body.get(key).is_some()), [false, false, true]);
}
