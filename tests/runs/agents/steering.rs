//! A user's messages during a run, and replies that are interrupted.

use serde_json::json;
use tool_core::steps::{Step, Steps};
use tool_core::testing::Reply;
use tool_core::{
    Api, Content, Context, Conversation, End, Error, Event, MessagePart, Model, Request, Role, Runner, Steering,
    async_trait, tools,
};

use crate::support::{APIS, Log, Scene, calls, sleep};

/// The conversation's texts and results, with `>` before the user's own words.
fn outline(conversation: &Conversation) -> String {
    let mut words = Vec::new();
    for message in conversation.view() {
        words.extend(message.parts.iter().filter_map(|part| match part {
            MessagePart::Text(text) if message.role == Role::User => Some(format!(">{text}")),
            MessagePart::Text(text) => Some(text.clone()),
            MessagePart::Result { .. } => Some("result".into()),
            _ => None,
        }));
    }
    words.join(" ")
}

#[tokio::test(start_paused = true)]
async fn messages_enter_after_the_current_results_in_order() {
    for api in APIS {
        let (mut scene, steering, mut steered) =
            (Scene::on(api, Log::default().tools(), [calls("write a 5, read b 5")]), Steering::new(), 0);
        let speak = async {
            for text in ["One.", " ", "Two."] {
                sleep(2).await;
                steering.clone().send(text);
            }
        };
        let run =
            scene.run().steering(&steering).on_event(|event| steered += u32::from(matches!(event, Event::Steered(_))));
        assert_eq!(tokio::join!(run, speak).0.turns, 2);
        assert_eq!((outline(&scene.conversation), steered), (">Go. result result >One. >Two. Bye.".into(), 2), "{api}");
        assert!(steering.take().is_empty());
    }
}

#[tokio::test]
async fn a_message_during_the_last_reply_keeps_the_run_going_or_is_handed_back() {
    for (max_turns, cancels, expected, left) in
        [(9, false, ">Go. Hi. >Wait. Bye.", 0), (1, false, ">Go. Hi.", 1), (9, true, ">Go. Hi.", 1)]
    {
        let mut scene = Scene::new(tools![], Reply::new().text("Hi.")).set(|runner| runner.max_turns(max_turns));
        let (steering, signal) = (Steering::new(), tokio::sync::Notify::new());
        let speak = |event| {
            if event == Event::Text("Hi.".into()) {
                steering.send("Wait.");
                if cancels {
                    signal.notify_one();
                }
            }
        };
        let report = scene.run().steering(&steering).on_event(speak).cancel_on(signal.notified()).await;
        assert!(matches!(report.end, End::Done), "{report:?}");
        assert_eq!((&*outline(&scene.conversation), steering.take().len()), (expected, left));
    }
}

#[tokio::test]
async fn a_message_waits_through_a_pause_and_a_refused_file_becomes_a_note() {
    let ((mut scene, _), steering) = (Scene::logged(&["pay a 0"]), Steering::new());
    let speak = |event| {
        if let Event::ApprovalNeeded(_) = event {
            steering.send(Content::text("Look.").and(Content::media("audio/wav", b"RIFF")));
        }
    };
    let pause = crate::support::paused(scene.run().steering(&steering).on_event(speak).await);
    let pause = crate::approvals::decided(pause, [tool_core::Decision::Approve]);
    scene.resume(pause).steering(&steering).await.into_text().unwrap();
    let outline = outline(&scene.conversation);
    assert!(outline.starts_with(">Go. result >Look. >A file was left out: ") && outline.ends_with("Bye."), "{outline}");
}

#[tokio::test]
async fn steps_take_a_message_that_comes_while_the_last_request_is_out() {
    let (mut scene, steering) = (Scene::new(tools![], Reply::new().text("Hi.")), Steering::new());
    let mut steps = Steps::new(&scene.runner, &mut scene.conversation, "run").steering(&steering);
    while let Step::Do(task) = steps.next_step() {
        if task.summary() == "request 1" {
            steering.send("Wait.");
        }
        steps.finished(scene.runner.perform(&task, Context::new()).await);
    }
    drop(steps);
    assert_eq!(outline(&scene.conversation), ">Go. Hi. >Wait. Bye.");
}

/// Streams the start of a reply, and then nothing.
struct Stalled(Api);

#[async_trait]
impl Model for Stalled {
    fn api(&self) -> Api {
        self.0
    }

    fn name(&self) -> &str {
        "stalled"
    }

    async fn send(&self, request: Request<'_>) -> Result<String, Error> {
        let events = match self.0 {
            Api::Anthropic => vec![
                json!({ "type": "message_start", "message": { "usage": { "input_tokens": 70, "output_tokens": 1 } } }),
                json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "text", "text": "" } }),
                json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "text_delta", "text": "So far" } }),
            ],
            Api::OpenAiChat => vec![json!({
                "choices": [{ "delta": { "content": "So far" } }],
                "usage": { "prompt_tokens": 70, "completion_tokens": 1 },
            })],
            Api::Gemini => vec![json!({
                "candidates": [{ "content": { "parts": [{ "text": "So far" }] } }],
                "usageMetadata": { "promptTokenCount": 70, "candidatesTokenCount": 1 },
            })],
            _ => vec![json!({ "type": "response.output_text.delta", "output_index": 0, "delta": "So far" })],
        };
        let mut stream = request.stream();
        for event in events {
            stream.push(&event.to_string())?;
        }
        std::future::pending().await
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_stream_keeps_its_text_and_tokens_and_can_be_run_again() {
    for api in APIS {
        let mut scene = Scene::on(api, tools![], []);
        let report =
            Runner::new(Stalled(api), tools![]).stream(true).run(&mut scene.conversation).cancel_on(sleep(1)).await;
        // Responses reports tokens only at the end.
        let tokens = if api == Api::OpenAiResponses { 0 } else { 71 };
        assert!(matches!(report.end, End::Cancelled), "{api}: {report:?}");
        assert_eq!((&*report.text, report.usage.total()), ("So far", tokens), "{api}");
        scene.conversation = super::stored(&scene.conversation);
        scene.finish().await;
        assert_eq!(outline(&scene.conversation), ">Go. So far >[Your reply was interrupted here.] Bye.");
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_that_comes_while_the_hooks_run_is_not_sent_before_they_have_seen_it() {
    let mut scene = Scene::new(tools![], Reply::new().text("Hi.")).set(|runner| {
        runner.before_request(|mut next| async move {
            sleep(2).await;
            if next.conversation.to_json().contains("password") {
                next.stop("It holds a secret.");
            }
            Ok(next)
        })
    });
    let steering = Steering::new();
    let speak = async {
        sleep(1).await;
        steering.send("My password.");
    };
    let (report, ()) = tokio::join!(scene.run().steering(&steering), speak);
    assert!(!scene.last_request().to_string().contains("password"));
    assert!(matches!(report.end, End::Halted(_)), "{report:?}");
    assert_eq!(outline(&scene.conversation), ">Go. Hi. >My password.");
}
