//! What the listener is told, and in which order.

use std::future::ready;

use tool_core::testing::Reply;
use tool_core::{Api, Context, Decision, Event, tool, tools};

use crate::approvals::decided;
use crate::support::{Log, Scene, calls, paused};

/// Report progress, and give the call's key.
#[tool(confirm)]
fn export(context: &Context) -> String {
    context.progress("half");
    context.key().into()
}

fn listener(log: &Log) -> impl Fn(Event) + use<> {
    let log = log.clone();
    move |event| {
        log.push(match event {
            Event::Text(text) => format!("'{text}'"),
            Event::Usage(_) => "usage".into(),
            Event::ApprovalNeeded(call) => format!("ask:{}", call.name()),
            Event::CallStarted(call) => format!("start:{}", call.name()),
            Event::Progress { key, message, .. } => format!("{message}:{key}"),
            Event::CallFinished { call, .. } => format!("end:{}", call.name()),
            event => format!("{event:?}"),
        });
    }
}

#[tokio::test]
async fn events_follow_the_run() {
    for (stream, text) in [(false, "'One moment.'"), (true, "'One ' 'moment.'")] {
        let (log, reply) = (Log::default(), calls("export, nothing").text("One moment."));
        let mut scene = Scene::new(tools![export], reply).set(|runner| runner.stream(stream));
        scene.run().on_event(listener(&log)).approver(|_| ready(Decision::Approve)).await.into_text().unwrap();
        let key = &scene.sent()[0].text;
        let calls = format!("ask:export start:export half:{key} end:export end:nothing");
        assert_eq!(log.joined(), format!("{text} usage {calls} 'Bye.' usage"));
    }
}

#[tokio::test]
async fn each_call_finishes_once_across_a_pause() {
    let ((mut scene, _), log) = (Scene::logged(&["read a 0, pay b 0, write c 0"]), Log::default());
    let pause = paused(scene.run().on_event(listener(&log)).await);
    scene.resume(decided(pause, [Decision::Deny(String::new())])).on_event(listener(&log)).await.into_text().unwrap();
    assert_eq!(log.joined(), "usage start:read end:read ask:pay end:pay end:write 'Bye.' usage");
}

#[tokio::test]
async fn keys_differ_between_calls_turns_and_runs() {
    let replies = [calls("export, export"), calls("export"), Reply::error(529, "Overloaded"), calls("export")];
    let mut scene = Scene::on(Api::Gemini, tools![export], replies);
    scene.run().approver(|_| ready(Decision::Approve)).await.into_text().unwrap_err();
    scene.run().approver(|_| ready(Decision::Approve)).await.into_text().unwrap();
    assert_eq!(scene.sent().into_iter().map(|pair| pair.text).collect::<std::collections::HashSet<_>>().len(), 4);
}

#[tokio::test]
async fn every_listener_hears_every_event_and_may_borrow() {
    let ((mut scene, _), mut first, mut second) = (Scene::logged(&["read a 0"]), Vec::new(), Vec::new());
    scene.run().on_event(|event| first.push(event)).on_event(|event| second.push(event)).await.into_text().unwrap();
    assert_eq!((first.len(), &first), (5, &second));
}

#[tokio::test]
async fn progress_from_another_thread_comes_while_the_tool_runs() {
    struct Heard(std::sync::Mutex<std::sync::mpsc::Receiver<String>>);

    /// Report progress, and wait to hear it back.
    #[tool]
    fn echo(context: &Context) -> anyhow::Result<String> {
        context.progress("half");
        Ok(context.require::<Heard>()?.0.lock().unwrap().recv()?)
    }

    let (sender, receiver) = std::sync::mpsc::channel();
    let mut scene = Scene::new(tools![echo], calls("echo"));
    let run = scene.run().with(Heard(receiver.into())).on_event(|event| {
        if let Event::Progress { message, .. } = event {
            sender.send(message).unwrap();
        }
    });
    run.await.into_text().unwrap();
    assert_eq!(scene.sent()[0].text, "half");
}

#[tokio::test]
async fn of_a_flood_of_progress_the_latest_is_kept() {
    /// Report each row.
    #[tool]
    async fn flood(context: &Context) {
        (1..=10_000).for_each(|row| context.progress(row.to_string()));
    }

    let (mut scene, mut rows) = (Scene::new(tools![flood], calls("flood")), Vec::new());
    let run = scene.run().on_event(|event| {
        if let Event::Progress { message, .. } = event {
            rows.push(message);
        }
    });
    run.await.into_text().unwrap();
    assert_eq!((rows.len(), &*rows[255]), (256, "10000"));
}

#[tokio::test]
async fn progress_comes_before_the_answer_of_a_call_that_ends_with_the_run() {
    /// Wait for the gate.
    #[tool(read_only)]
    async fn wait(context: &Context) {
        context.get::<std::sync::Arc<tokio::sync::Notify>>().unwrap().notified().await;
        context.progress("almost");
    }

    let (log, gate) = (Log::default(), std::sync::Arc::new(tokio::sync::Notify::new()));
    let signal = async {
        tokio::task::yield_now().await;
        while !log.joined().contains("start:wait") {
            tokio::task::yield_now().await;
        }
        tokio::task::yield_now().await;
        gate.notify_one();
    };
    let mut scene = Scene::new(tools![wait], calls("wait"));
    let _ = scene.run().with(gate.clone()).on_event(listener(&log)).cancel_on(signal).await;
    assert!(matches!(&log.lines()[..], [.., almost, end] if almost.starts_with("almost") && end == "end:wait"));
}
