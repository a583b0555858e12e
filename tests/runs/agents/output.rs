//! Runs that end with a value.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tool_core::testing::Reply;
use tool_core::{Api, Context, End, ExtractError, Toolset, tool, tools};

use super::{MODES, Mode, approve, results};
use crate::support::{Log, Scene, assert_results, calls};

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Grade {
    #[schemars(range(max = 10))]
    points: u8,
    remark: Option<String>,
}

fn graded(api: Api, tools: Toolset, replies: impl IntoIterator<Item = Reply>) -> Scene {
    Scene::on(api, tools, replies).set(|runner| runner.output::<Grade>().unwrap())
}

/// The answer as the model gives it on this API.
fn answer(api: Api, points: u8) -> Reply {
    let value = json!({ "points": points, "remark": null });
    match api {
        Api::Anthropic | Api::OpenAiResponses => Reply::new().text(value.to_string()),
        _ => Reply::new().call("final_answer", value),
    }
}

#[tokio::test]
async fn an_answer_with_faults_is_sent_back_and_the_next_is_the_value() {
    for api in [Api::Anthropic, Api::OpenAiChat, Api::OpenAiResponses, Api::Gemini] {
        for mode in MODES {
            let log = Log::default();
            let mut scene = graded(api, log.tools(), [answer(api, 11), calls("pay a 0"), answer(api, 7)]);
            let report = scene.play(mode, approve).await;
            assert_eq!(report.into_output::<Grade>().unwrap(), Grade { points: 7, remark: None }, "{api} {mode:?}");
            let sent = scene.last_request().to_string();
            let is_native = matches!(api, Api::Anthropic | Api::OpenAiResponses);
            assert_eq!(
                (sent.contains("json_schema"), sent.contains("Give your final answer")),
                (is_native, !is_native)
            );
            assert!(sent.contains("at most 10") && log.joined() == "+a -a", "{sent}");
        }
    }
}

#[tokio::test]
async fn the_third_answer_with_faults_ends_the_run_also_across_pauses() {
    for (api, mode) in [Api::Anthropic, Api::OpenAiChat].into_iter().flat_map(|api| MODES.map(|mode| (api, mode))) {
        let replies =
            [answer(api, 11), calls("pay a 0"), Reply::new().text("Seven."), calls("pay b 0"), answer(api, 13)];
        let mut scene = graded(api, Log::default().tools(), replies);
        let report = scene.play(mode, approve).await;
        assert!(matches!(report.end, End::InvalidAnswer(_)) && report.turns == 5, "{api} {mode:?}: {report:?}");
        let error = report.into_output::<Grade>().unwrap_err();
        assert!(matches!(&error, ExtractError::Invalid { faults, .. } if faults.contains("points")), "{error}");
    }
}

#[tokio::test]
async fn an_answer_beside_a_write_that_fails_does_not_count() {
    let api = Api::OpenAiChat;
    let early = calls("fail").call("final_answer", json!({ "points": 9 }));
    let mut scene =
        graded(api, Log::default().tools(), [early, answer(api, 0).call("write", json!({ "tag": "a", "seconds": 0 }))]);
    assert_eq!(scene.run().await.into_output::<Grade>().unwrap().points, 0);
    let expected = ["!The database", "!Not started", "The answer is accepted.", "!Not started"];
    assert_results(&results(&scene.conversation), &expected);
}

#[tokio::test]
async fn a_server_that_refuses_structured_output_gets_the_answer_tool_from_then_on() {
    for mode in [Mode::Approver, Mode::Steps] {
        let refusal = Reply::error(400, "output_config.format: Extra inputs are not permitted");
        let replies = [refusal, answer(Api::OpenAiChat, 3), answer(Api::OpenAiChat, 4)];
        let mut scene = graded(Api::Anthropic, Log::default().tools(), replies);
        for points in [3, 4] {
            assert_eq!(scene.play(mode, approve).await.into_output::<Grade>().unwrap().points, points);
        }
        let asked: Vec<_> =
            scene.model.requests().iter().map(|request| request.get("output_config").is_some()).collect();
        assert_eq!(asked, [true, false, false]);
    }
}

#[tokio::test]
async fn the_answer_shares_the_strict_budget_with_the_tools() {
    let schema = || json!({ "type": "object", "properties": {} });
    let tool = |number| tool_core::Tool::external(format!("t{number}"), "A tool.", schema()).unwrap();
    let mut scene = graded(Api::Anthropic, (0..25).map(tool).collect(), [answer(Api::Anthropic, 1)]);
    scene.run().await.into_output::<Grade>().unwrap();
    assert_eq!(scene.last_request()["tools"].to_string().matches(r#""strict":true"#).count(), 19);
}

#[tokio::test]
async fn a_type_that_is_not_an_object_is_wrapped_for_the_model_only() {
    let reply = Reply::new().call("final_answer", json!({ "value": [1, 2] }));
    let mut scene = Scene::on(Api::Gemini, tools![], [reply]).set(|runner| runner.output::<Vec<u8>>().unwrap());
    assert_eq!(scene.run().await.into_output::<Vec<u8>>().unwrap(), [1, 2]);
}

/// Hand in the numbers.
#[tool]
async fn submit(context: &Context, numbers: Vec<u8>) -> Result<Vec<u8>, String> {
    context.end_run();
    if numbers.is_empty() { Err("There are none.".into()) } else { Ok(numbers) }
}

#[tokio::test]
async fn a_tool_ends_the_run_only_when_it_succeeds() {
    for mode in MODES {
        let (log, submit) =
            (Log::default(), |numbers: &[u8]| Reply::new().call("submit", json!({ "numbers": numbers })));
        let last = submit(&[4]).call("pay", json!({ "tag": "a", "seconds": 0 }));
        let mut scene = Scene::on(Api::Anthropic, log.tools().with(tools![submit]).unwrap(), [submit(&[]), last]);
        let report = scene.play(mode, approve).await;
        assert_eq!((&*report.text, report.turns), ("[4]", 2), "{mode:?}");
        assert_eq!(report.into_output::<Vec<u8>>().unwrap(), [4]);
        assert_results(&results(&scene.conversation), &["!There are none.", "[4]", "!Not started"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_that_timed_out_in_an_earlier_turn_does_not_keep_the_answer_out() {
    for api in [Api::Anthropic, Api::OpenAiChat] {
        let tools = Log::default().tools().limits(|limits| limits.timeout = std::time::Duration::from_secs(1));
        let mut scene = graded(api, tools, [calls("write a 99"), answer(api, 2)]);
        assert_eq!(scene.run().await.into_output::<Grade>().unwrap().points, 2, "{api}");
    }
}
