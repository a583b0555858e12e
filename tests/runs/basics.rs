//! One turn, from the model's reply to the next request.

use serde_json::json;
use tool_core::testing::Reply;
use tool_core::{Api, End, Event, tool, tools};

use crate::judge;
use crate::support::{APIS, Log, SECRET, Scene, User, assert_results, calls};

#[tokio::test]
async fn the_turn_is_kept_whole_and_answered_in_one_message() {
    let content = json!([
        { "type": "text", "text": "Já vou.", "citations": [] },
        { "type": "tool_use", "id": "one", "name": "read", "input": { "tag": "a", "seconds": 0 } },
        { "type": "not_yet_invented", "data": [1.5, null] },
        { "type": "tool_use", "id": "two", "name": "fail", "input": {} },
    ]);
    let reply = Reply::raw(&json!({ "role": "assistant", "content": content, "stop_reason": "tool_use" }));
    let mut scene = Scene::new(Log::default().tools(), reply);
    scene.finish().await;
    let results = json!([
        { "type": "tool_result", "tool_use_id": "one", "content": "did a" },
        { "type": "tool_result", "tool_use_id": "two", "content": "The database is down.", "is_error": true },
    ]);
    assert_eq!(
        judge::list(&scene.last_request()["messages"])[1..],
        [json!({ "role": "assistant", "content": content }), json!({ "role": "user", "content": results })]
    );
}

#[tokio::test]
async fn every_failure_is_an_error_result_and_the_run_goes_on() {
    for api in APIS {
        let log = Log::default();
        let reply = calls("fail, write, wrote, explode, write a 0").call("write", json!(r#"{"tag":"b","sec"#));
        let results =
            Scene::on(api, log.tools().limits(|limits| limits.hold_back_writes = false), [reply]).finish().await;
        let (invalid, unknown) = ("!Invalid arguments", "!Unknown tool `wrote`. The nearest are `write`");
        let panicked = "!The tool failed unexpectedly";
        assert_results(&results, &["!The database is down.", invalid, unknown, panicked, "did a", invalid]);
        assert_eq!(log.joined(), "+a -a");
    }
}

#[tokio::test]
async fn causes_and_panics_reach_only_the_application() {
    /// Panic on the blocking pool.
    #[tool]
    fn crash() -> String {
        panic!("password {SECRET}")
    }
    for api in APIS {
        let tools = tools![crash].with(Log::default()).unwrap().limits(|limits| limits.hold_back_writes = false);
        let (mut scene, causes) = (Scene::on(api, tools, [calls("fail, explode, crash")]), Log::default());
        let seen = causes.clone();
        let run = scene.run().on_event(move |event| {
            if let Event::CallFinished { outcome, .. } = event {
                seen.push(outcome.causes().concat());
            }
        });
        run.await.into_text().unwrap();
        assert_eq!(causes.lines(), ["password hunter2"; 3]);
        assert!(!json!(scene.model.requests()).to_string().contains(SECRET));
        assert!(!scene.conversation.to_json().contains(SECRET));
    }
}

#[tokio::test]
async fn a_filtered_tool_is_neither_listed_nor_run() {
    let log = Log::default();
    let mut scene = Scene::new(log.tools().filter(|tool| tool.name() != "write"), calls("write a 0"));
    let results = scene.finish().await;
    assert_results(&results, &["!Unknown tool `write`"]);
    assert_eq!(results[0].text.matches("`write`").count(), 1);
    assert!(judge::list(&scene.last_request()["tools"]).iter().all(|tool| tool["name"] != "write"));
    assert_eq!(log.joined(), "");
}

#[tokio::test]
async fn the_report_adds_up_the_turns() {
    let reply = |content, reason| {
        let usage = json!({ "input_tokens": 10, "output_tokens": 3 });
        Reply::raw(&json!({ "role": "assistant", "content": [content], "stop_reason": reason, "usage": usage }))
    };
    let replies = [
        reply(json!({ "type": "tool_use", "id": "a", "name": "fail", "input": {} }), "tool_use"),
        reply(json!({ "type": "text", "text": "Sorry." }), "end_turn"),
    ];
    let report = Scene::on(Api::Anthropic, Log::default().tools(), replies).run().await;
    assert_eq!((report.turns, report.usage.input_tokens, report.usage.output_tokens), (2, 20, 6));
    assert_eq!(report.into_text().unwrap(), "Sorry.");
}

#[test]
fn async_tools_run_without_a_runtime() {
    use futures_util::FutureExt;

    let (mut scene, _) = Scene::logged(&["read a 0, write b 0"]);
    assert_results(&scene.finish().now_or_never().unwrap(), &["did a", "did b"]);
}

#[tokio::test]
async fn a_runner_with_other_tools_lists_and_runs_only_those() {
    let (scene, log) = Scene::logged(&["write a 0, read b 0"]);
    let mut scene = scene.set(|runner| runner.tools(log.tools().only(&["read"]).unwrap()));
    assert_results(&scene.finish().await, &["!Unknown tool", "did b"]);
    assert_eq!(scene.last_request()["tools"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_required_value_of_another_type_ends_the_run_and_is_named() {
    /// Greet the user.
    #[tool]
    async fn greet(context: &tool_core::Context) -> Result<&'static str, tool_core::Fatal> {
        Ok(context.require::<User>()?.0)
    }

    let mut scene = Scene::on(Api::Anthropic, tools![greet], [calls("greet"), calls("greet")]);
    let end = scene.run().with(std::sync::Arc::new(User("ana"))).await.end;
    assert!(matches!(&end, End::Fatal(outcome) if outcome.text().contains("support::User`")), "{end}");
    scene.run().with(User("ana")).await.into_text().unwrap();
    assert_eq!(scene.sent()[1].text, "ana");
}

#[tokio::test]
async fn the_last_text_is_that_of_a_closing_assistant_turn() {
    for api in APIS {
        let replies = [calls("read a 0").text("One moment."), Reply::new().thinking("Hm.").text("All \"done\".")];
        let mut scene = Scene::on(api, Log::default().tools(), replies);
        assert_eq!(scene.conversation.last_text(), "");
        scene.run().await.into_text().unwrap();
        assert_eq!(scene.conversation.last_text(), "All \"done\".", "{api}");
    }
}

#[tokio::test]
async fn the_last_text_leaves_out_commentary_as_the_report_does() {
    let message = |phase, text| {
        let content = json!([{ "type": "output_text", "text": text }]);
        json!({ "type": "message", "role": "assistant", "phase": phase, "content": content })
    };
    let (aside, answer) = (message("commentary", "Let me think."), message("final_answer", "42"));
    for (output, text) in [(json!([aside, answer]), "42"), (json!([aside]), "Let me think.")] {
        let mut scene = Scene::on(Api::OpenAiResponses, tools![], [Reply::raw(&json!({ "output": output }))]);
        assert_eq!(scene.run().await.into_text().unwrap(), text);
        assert_eq!(scene.conversation.last_text(), text);
    }
}
