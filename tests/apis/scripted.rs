//! The scripted model.

use serde_json::{Value, json};
use tool_core::testing::{Reply, ScriptedModel};
use tool_core::{Api, Conversation, End, Error, Event, Model, Request, Retry, Runner, Tool, Toolset, async_trait};

use crate::rig::{Log, adder, api_error, question, shared};
use crate::shapes::{APIS, done, list, messages, pick, ways, word};

fn adding() -> Reply {
    Reply::new().thinking("Let me add.").call("add", json!({ "a": 2, "b": 3 }))
}

#[tokio::test]
async fn it_serves_each_api() {
    for (api, stream) in ways() {
        let model = ScriptedModel::new(api).then(adding()).then(Reply::new().text("It is 5."));
        let model = model.then(adding().cut_off()).then(Reply::error(529, "Busy.")).then(Reply::raw(&done(api)));
        let (sums, events, mut conversation) = (Log::new(), Log::new(), question(api));
        let runner = Runner::new(model.clone(), adder(&sums)).system("Add.").stream(stream);
        let report = runner.run(&mut conversation).on_event(events.writer()).await;
        assert!(report.text == "It is 5." && report.usage.input_tokens > 0 && report.usage.output_tokens > 0);
        let texts = events.take().into_iter().filter(|event| matches!(event, Event::Text(_)));
        assert_eq!(texts.count(), if stream { 3 } else { 1 });
        assert!(json!(messages(api, &model.requests()[1])).to_string().contains("Let me add."));

        conversation.user("Again.").unwrap();
        assert!(matches!(runner.run(&mut conversation).await.end, End::MaxTokens));
        assert_eq!(api_error(runner.run(&mut conversation).await).status, 529);
        assert_eq!(runner.run(&mut conversation).await.text, "Done.");
        assert!(matches!(runner.run(&mut question(api)).await.end, End::Failed(Error::Setting(_))));
        assert_eq!((sums.take(), model.requests().len()), (vec![5], 6));
    }
}

/// Sends this body in place of the run's.
struct Swap(ScriptedModel, Value);

#[async_trait]
impl Model for Swap {
    fn api(&self) -> Api {
        self.0.api()
    }

    fn name(&self) -> &str {
        "swap"
    }

    async fn send(&self, mut request: Request<'_>) -> Result<String, Error> {
        request.body = format!("{:#}", self.1);
        self.0.send(request).await
    }
}

/// How the model takes the request that follows three turns with thinking, once that is changed.
async fn verdict(api: Api, change: fn(&mut Value)) -> Result<String, Error> {
    let model =
        (0..3).fold(ScriptedModel::new(api), |model, _| model.then(adding())).otherwise(|_| Reply::new().text("Ok."));
    let runner =
        Runner::new(model.clone(), adder(&Log::new())).field("system", json!([{ "type": "text", "text": "Add." }]));
    runner.run(&mut question(api)).await.into_text().unwrap();
    let mut request = model.requests().pop().unwrap();
    change(&mut request);
    Runner::new(Swap(model, request), Toolset::new()).run(&mut question(api)).await.into_text()
}

fn remove(list: &mut Value, index: usize) {
    list.as_array_mut().unwrap().remove(index);
}

#[tokio::test]
async fn it_refuses_a_call_without_its_result() {
    for api in APIS {
        let changes: [fn(&mut Value); 4] = [
            |request| remove(&mut request["messages"], 6),
            |request| remove(&mut request["messages"], 6),
            |request| remove(&mut request["input"], 9),
            |request| remove(&mut request["contents"], 6),
        ];
        let error = verdict(api, pick(api, changes)).await.unwrap_err().to_string();
        assert!(error.contains("400") && error.contains("no result"), "{error}");
    }
}

#[tokio::test]
async fn thinking_holds_while_its_prefix_does() {
    let harmless: [fn(&mut Value); 9] = [
        |request| request["max_tokens"] = json!(1),
        |request| request["tool_choice"] = json!({ "type": "none" }),
        |request| request["tools"][0]["cache_control"] = json!({ "type": "ephemeral" }),
        |request| request["system"][0]["cache_control"] = json!({ "type": "ephemeral" }),
        |request| request["messages"][2]["content"][0]["cache_control"] = json!({ "type": "ephemeral" }),
        |request| request["tools"].as_array_mut().unwrap().push(json!({ "name": "late", "defer_loading": true })),
        |request| remove(&mut request["messages"][1]["content"], 0),
        |request| remove(&mut request["messages"][5]["content"], 0),
        |request| [1, 3, 5].into_iter().for_each(|index| remove(&mut request["messages"][index]["content"], 0)),
    ];
    for (index, change) in harmless.into_iter().enumerate() {
        assert!(verdict(Api::Anthropic, change).await.is_ok(), "change {index}");
    }
    let breaking: [fn(&mut Value); 9] = [
        |request| request["system"][0]["text"] = json!("Other."),
        |request| request["tools"][0]["description"] = json!("Other."),
        |request| remove(&mut request["tools"], 0),
        |request| request["messages"][0]["content"][0]["text"] = json!("Other."),
        |request| request["messages"][1]["content"][1]["input"]["a"] = json!(9),
        |request| request["messages"][2]["content"][0]["content"] = json!("6"),
        |request| request["messages"][5]["content"][0]["thinking"] = json!("Other."),
        |request| remove(&mut request["messages"][3]["content"], 0),
        |request| drop(request["messages"].as_array_mut().unwrap().drain(1..3)),
    ];
    for (index, change) in breaking.into_iter().enumerate() {
        let error = verdict(Api::Anthropic, change).await.unwrap_err().to_string();
        assert!(error.contains("bound to a different conversation"), "change {index}: {error}");
    }
}

#[tokio::test]
async fn thinking_bound_to_another_prompt_is_removed_for_good() {
    let model = ScriptedModel::new(Api::Anthropic).then(adding()).then(Reply::new().text("5."));
    let (mut conversation, events) = (question(Api::Anthropic), Log::new());
    let runner = Runner::new(model.clone(), adder(&Log::new()));
    assert!(matches!(runner.clone().max_turns(1).run(&mut conversation).await.end, End::TurnLimit));
    assert_eq!(runner.system("New.").run(&mut conversation).on_event(events.writer()).await.text, "5.");
    assert_eq!(events.take()[0], Event::Retry(Retry::ThinkingRemoved));
    let thinks: Vec<_> = model.requests().iter().map(|request| request.to_string().contains("signature")).collect();
    assert_eq!((thinks, conversation.to_json().contains("signature")), (vec![false, true, false], false));
}

/// The least value that a schema takes.
fn sample(schema: &Value) -> Value {
    match word(&schema["type"]) {
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        "object" => {
            list(&schema["required"]).iter().map(|key| (word(key), sample(&schema["properties"][word(key)]))).collect()
        }
        "array" => json!([sample(&schema["items"])]),
        "number" | "integer" => json!(1),
        "boolean" => json!(true),
        _ => json!("x"),
    }
}

#[tokio::test]
#[ignore = "reads ../shared"]
async fn three_hundred_turns_on_sixty_tools_survive_a_save_and_a_changed_tool() {
    let rows = &shared("schemas/github-mcp.jsonl")[..60];
    let toolset = |change: &str| {
        rows.iter().enumerate().fold(Toolset::new(), |tools, (index, row)| {
            let description = format!("{}{}", word(&row["description"]), if index == 7 { change } else { "" });
            let tool = Tool::from_schema(word(&row["name"]), description, row["schema"].clone(), |_| async {
                Ok::<_, String>("ok")
            });
            tools.with(tool.unwrap()).unwrap()
        })
    };
    for api in APIS {
        let turns = rows
            .iter()
            .cycle()
            .take(299)
            .map(|row| Reply::new().thinking("Next.").call(word(&row["name"]), sample(&row["schema"])));
        let model = turns.fold(ScriptedModel::new(api), ScriptedModel::then).then(Reply::new().text("Done."));
        let (mut conversation, events) = (question(api), Log::new());
        let runner = |change| Runner::new(model.clone(), toolset(change)).max_turns(150);
        let first = runner("").run(&mut conversation).on_event(events.writer()).await;
        let mut conversation = Conversation::from_json(api, &conversation.to_json()).unwrap();
        let second = runner(" Changed.").run(&mut conversation).on_event(events.writer()).await;
        assert_eq!((first.turns, second.turns, second.into_text().unwrap()), (150, 150, "Done.".into()));

        let events = events.take();
        let ran = events
            .iter()
            .filter(|event| matches!(event, Event::CallFinished { outcome, .. } if outcome.text() == "ok"));
        let retries = events.iter().filter(|event| **event == Event::Retry(Retry::ThinkingRemoved));
        assert_eq!((ran.count(), retries.count()), (299, usize::from(api == Api::Anthropic)), "{api}");
        assert_eq!(conversation.to_json().matches("Next.").count(), pick(api, [149, 299, 299, 299]));
    }
}
