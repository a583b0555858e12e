//! The step interface, driven as a workflow engine would: everything crosses as JSON, and can be replayed.

#[path = "runs/pool.rs"]
mod pool;

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tool_core::steps::{Finished, Step, Steps, Task};
use tool_core::testing::{Reply, ScriptedModel};
use tool_core::{Api, Call, Content, Context, Conversation, Decision, End, Error, Hook, Model, Report, Request};
use tool_core::{Runner, Verdict, async_trait, tool, tools};

/// Read.
#[tool(read_only)]
async fn read(context: &Context) -> String {
    format!("{} for {:?}", context.key(), context.get::<&str>())
}

/// Fail.
#[tool]
async fn fail() -> anyhow::Result<()> {
    Err(anyhow::anyhow!("hunter2").context("The database is down."))
}

/// Pay.
#[tool(confirm)]
async fn pay(cents: u32) -> String {
    format!("Paid {cents}.")
}

/// Save.
#[tool(idempotent, timeout = "1s")]
async fn save(#[arg(default = 0)] seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

/// Fetch two documents.
#[tool(read_only)]
async fn documents() -> Content {
    let document = || Content::media("application/pdf", b"%PDF-1.7");
    document().and(document())
}

fn scene(api: Api, replies: impl IntoIterator<Item = Reply>) -> (Runner, Conversation) {
    scene_with(api, tools![read, fail, pay, save, documents], replies)
}

fn scene_with(api: Api, tools: tool_core::Toolset, replies: impl IntoIterator<Item = Reply>) -> (Runner, Conversation) {
    let model = replies.into_iter().fold(ScriptedModel::new(api), ScriptedModel::then);
    let mut conversation = Conversation::new(api);
    conversation.user("Go.").unwrap();
    (Runner::new(model.otherwise(|_| Reply::new().text("Over.")), tools), conversation)
}

fn calls(names: &[&str]) -> Reply {
    let arguments = |name| if name == "pay" { json!({ "cents": 5 }) } else { json!({}) };
    names.iter().fold(Reply::new(), |reply, name| reply.call(*name, arguments(*name)))
}

fn crossed<T: Serialize + DeserializeOwned>(value: &T) -> T {
    let json = serde_json::to_string(value).unwrap();
    assert!(!json.contains("hunter2"), "{json}");
    serde_json::from_str(&json).unwrap()
}

async fn perform(runner: &Runner, task: &Task) -> Finished {
    crossed(&runner.perform(&crossed(task), Context::new().with("Ana")).await)
}

/// Approves everything, and gives every result twice.
async fn drive(
    runner: &Runner,
    conversation: &mut Conversation,
    mut work: impl AsyncFnMut(Task) -> Finished,
) -> Report {
    let mut results = Vec::new();
    let mut steps = Steps::new(runner, conversation, "run");
    loop {
        match steps.next_step() {
            Step::Do(task) => {
                results.iter().cloned().for_each(|stale| steps.finished(stale));
                results.push(work(task).await);
                steps.finished(results[results.len() - 1].clone());
            }
            Step::Ask(call) => steps.decided(call.key(), Decision::Approve),
            Step::Wait => panic!("nothing is under way"),
            Step::Stop(report) => return report,
        }
    }
}

fn task(steps: &mut Steps, summary: &str) -> Task {
    match steps.next_step() {
        Step::Do(task) if task.summary() == summary => task,
        step => panic!("expected `{summary}`, found {step:?}"),
    }
}

async fn pass(runner: &Runner, steps: &mut Steps<'_>, summary: &str) {
    let task = task(steps, summary);
    steps.finished(perform(runner, &task).await);
}

fn results(conversation: &Conversation) -> Vec<String> {
    let message: serde_json::Value = serde_json::from_str(conversation.messages().nth(2).unwrap()).unwrap();
    message["content"].as_array().unwrap().iter().map(|result| result["content"].as_str().unwrap().into()).collect()
}

#[tokio::test]
async fn a_run_answers_every_call_and_only_safe_tasks_may_repeat() {
    let tools = tools![read, fail, pay, save].limits(|limits| limits.hold_back_writes = false);
    let reply = calls(&["read", "fail", "pay", "save", "nothing"]);
    let (runner, mut conversation) = scene_with(Api::Anthropic, tools, [reply]);
    let mut once = Vec::new();
    let work = async |task: Task| {
        once.extend((!task.may_repeat()).then(|| task.summary()));
        perform(&runner, &task).await
    };
    assert_eq!(drive(&runner, &mut conversation, work).await.into_text().unwrap(), "Over.");
    assert_eq!(once, ["run fail", "run pay"]);
    let results = results(&conversation);
    assert_eq!(results[..4], ["run-1-0-0a4dcc20 for Some(\"Ana\")", "The database is down.", "Paid 5.", "Done."]);
    assert!(results[4].starts_with("Unknown tool"));
}

#[tokio::test]
async fn a_write_that_fails_or_is_lost_holds_back_the_later_writes() {
    for first in ["fail", "save", "nothing"] {
        let (runner, mut conversation) = scene(Api::Anthropic, [calls(&[first, "pay", "read"])]);
        let work = async |task: Task| {
            assert!(!task.summary().contains("pay"));
            if task.summary() == "run save" { task.lost("its worker was lost") } else { perform(&runner, &task).await }
        };
        drive(&runner, &mut conversation, work).await.into_text().unwrap();
        let results = results(&conversation);
        assert!(results[1].starts_with(&format!("Not started: `{first}`")), "{results:?}");
        assert!(results[2].starts_with("run-1-2"), "{results:?}");
    }
}

#[test]
fn a_task_that_is_cancelled_before_it_has_a_thread_is_answered_honestly() {
    for (is_repeat, start) in [(false, "Not started"), (true, "Interrupted: an earlier attempt")] {
        pool::Pool::with(async |pool, tools| {
            let (runner, mut conversation) = scene_with(Api::Anthropic, tools, [calls(&["load"])]);
            let work = async |mut task: Task| {
                if is_repeat {
                    task.mark_repeated();
                }
                let context = Context::new();
                tokio::join!(biased; runner.perform(&task, context.clone()), async { context.cancel() }).0
            };
            pool.fill();
            drive(&runner, &mut conversation, work).await.into_text().unwrap();
            assert!(results(&conversation)[0].starts_with(start), "{:?}", results(&conversation));
            assert_eq!(pool.drain(), 0);
        });
    }
}

#[tokio::test]
async fn a_replay_gives_the_same_tasks_whatever_other_runs_have_learned() {
    for api in [Api::Anthropic, Api::OpenAiChat, Api::OpenAiResponses, Api::Gemini, Api::Bedrock] {
        let refusal = || Reply::error(400, "The compiled grammar is too large");
        let (runner, start) = scene(api, [refusal(), calls(&["documents", "pay"])]);
        let (mut first, mut second, mut history) = (start.clone(), start.clone(), Vec::new());
        let record = async |task: Task| {
            let finished = perform(&runner, &task).await;
            history.push((json!(task), finished.clone()));
            finished
        };
        let end = drive(&runner, &mut first, record).await.end.to_string();

        let mut history = history.into_iter();
        let replay = async |task: Task| {
            let (recorded, finished) = history.next().unwrap();
            assert_eq!(json!(task), recorded, "{api}");
            finished
        };
        assert_eq!(drive(&runner, &mut second, replay).await.end.to_string(), end);
        assert_eq!(first.to_json(), second.to_json());
        assert!(!matches!(api, Api::Anthropic | Api::Bedrock) || first.len() == 4, "{api}: {end}");
    }
}

#[tokio::test]
async fn reads_overlap_and_a_stop_waits_for_running_calls() {
    let (runner, mut conversation) = scene(Api::Anthropic, [calls(&["read", "read", "save"])]);
    let mut steps = Steps::new(&runner, &mut conversation, "run");
    pass(&runner, &mut steps, "request 1").await;
    pass(&runner, &mut steps, "check read").await;
    let first = task(&mut steps, "run read");
    pass(&runner, &mut steps, "check read").await;
    let second = task(&mut steps, "run read");
    steps.stop(End::Cancelled);
    steps.finished(second.lost("it was cancelled"));
    assert!(matches!(steps.next_step(), Step::Wait));
    steps.finished(perform(&runner, &first).await);
    assert!(matches!(steps.next_step(), Step::Stop(Report { end: End::Cancelled, .. })));
    drop(steps);
    let results = results(&conversation);
    assert_eq!(results[1], "Interrupted: it was cancelled. The call's outcome is unknown.");
    assert!(results[0].starts_with("run-1-0-0a4dcc20") && results[2].starts_with("Not started"), "{results:?}");
}

#[tokio::test]
async fn a_reply_that_comes_after_a_stop_is_not_stored() {
    let (runner, mut conversation) = scene(Api::Anthropic, [calls(&["save"])]);
    let mut steps = Steps::new(&runner, &mut conversation, "run");
    let request = task(&mut steps, "request 1");
    assert!(matches!(steps.next_step(), Step::Wait));
    steps.stop(End::TimeBudget);
    steps.finished(perform(&runner, &request).await);
    assert!(matches!(steps.next_step(), Step::Stop(Report { end: End::TimeBudget, turns: 0, .. })));
}

#[tokio::test]
async fn only_the_first_decision_on_a_call_that_is_asked_about_counts() {
    let (runner, mut conversation) = scene(Api::Anthropic, [calls(&["pay"])]);
    let mut steps = Steps::new(&runner, &mut conversation, "run");
    pass(&runner, &mut steps, "request 1").await;
    let key = "run-1-0-aee840c8";
    steps.decided(key, Decision::Approve);
    pass(&runner, &mut steps, "check pay").await;
    assert!(matches!(steps.next_step(), Step::Ask(call) if call.key() == key));
    steps.decided(key, Decision::Deny("No.".into()));
    steps.decided(key, Decision::Approve);
    task(&mut steps, "request 2");
    drop(steps);
    assert!(results(&conversation)[0].starts_with("Denied"));
}

/// Allows a call when it is checked, and asks for an approval when it is to run.
struct Fickle(AtomicU32);

#[async_trait]
impl Hook for Fickle {
    async fn before(&self, _: &mut Call, _: &Context) -> Verdict {
        if self.0.fetch_add(1, Ordering::Relaxed) == 0 { Verdict::Allow } else { Verdict::Ask }
    }
}

#[tokio::test]
async fn a_call_that_is_held_back_on_the_worker_is_answered_honestly() {
    let fickle = || tools![save].hook(Fickle(AtomicU32::new(0)));
    for (tools, name, is_repeat, start) in [
        (fickle(), "save", false, "The tool did not run: it needs an approval"),
        (fickle(), "save", true, "Interrupted: an earlier attempt"),
        (tools![pay], "pay", true, "Interrupted: an earlier attempt"),
        (tools![save], "save", true, "Done."),
    ] {
        let (runner, mut conversation) = scene_with(Api::Anthropic, tools, [calls(&[name])]);
        let work = async |mut task: Task| {
            if is_repeat {
                task.mark_repeated();
            }
            perform(&runner, &task).await
        };
        drive(&runner, &mut conversation, work).await.into_text().unwrap();
        assert!(results(&conversation)[0].starts_with(start), "{:?}", results(&conversation));
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_that_timed_out_has_ended_when_its_task_does() {
    let (runner, mut conversation) = scene(Api::Anthropic, [Reply::new().call("save", json!({ "seconds": 9 }))]);
    let start = tokio::time::Instant::now();
    drive(&runner, &mut conversation, async |task| perform(&runner, &task).await).await.into_text().unwrap();
    assert_eq!(start.elapsed().as_secs(), 9);
    assert!(results(&conversation)[0].starts_with("The call timed out"));
}

struct Unreachable;

#[async_trait]
impl Model for Unreachable {
    fn api(&self) -> Api {
        Api::Anthropic
    }

    fn name(&self) -> &str {
        "unreachable"
    }

    async fn send(&self, _: Request<'_>) -> Result<String, Error> {
        Err(Error::Transport("no route for ?key=hunter2".into()))
    }
}

#[tokio::test]
async fn a_failed_request_ends_the_run_without_its_cause() {
    let (runner, mut conversation) = (Runner::new(Unreachable, tools![read]), scene(Api::Anthropic, []).1);
    let report = drive(&runner, &mut conversation, async |task| perform(&runner, &task).await).await;
    assert!(matches!(report.end, End::Failed(Error::Transport(_))), "{report:?}");
    assert_eq!(conversation.len(), 1);
}

#[tokio::test]
async fn requests_have_the_workflows_settings_and_no_other_tool_runs() {
    let model = ScriptedModel::new(Api::Anthropic).then(calls(&["pay"])).then(Reply::new().text("Over."));
    let worker = Runner::new(model.clone(), tools![read, pay]).max_turns(1);
    let own = worker.clone().system("Be brief.").tools(tools![read]).max_tokens(7).max_turns(2).field("top_k", 3);
    let mut conversation = scene(Api::Anthropic, []).1;
    drive(&own, &mut conversation, async |task| perform(&worker, &task).await).await.into_text().unwrap();
    let sent = model.requests().pop().unwrap();
    assert_eq!(json!([sent["system"], sent["max_tokens"], sent["top_k"]]), json!(["Be brief.", 7, 3]));
    assert!(sent["tools"].as_array().unwrap().len() == 1 && results(&conversation)[0].starts_with("Unknown tool"));
}

#[tokio::test]
async fn a_conversation_with_nothing_to_answer_is_not_trimmed_or_sent() {
    let (runner, mut conversation) = scene(Api::Anthropic, []);
    conversation.assistant("Hello.").unwrap();
    for _ in 0..5 {
        conversation.user("More.").and_then(|()| conversation.assistant("Here.")).unwrap();
    }
    let (runner, before) = (runner.trim(tool_core::Budget::messages(6)), conversation.clone());
    let in_steps = drive(&runner, &mut conversation, async |task| perform(&runner, &task).await).await;
    for report in [in_steps, runner.run(&mut conversation).await] {
        assert!(matches!(report.end, End::Failed(Error::Conversation(tool_core::ConversationError::NothingToAnswer))));
    }
    assert_eq!(conversation, before);
}

#[tokio::test]
async fn a_reply_that_comes_after_the_run_has_failed_is_not_stored() {
    let (runner, mut conversation) = scene(Api::Anthropic, []);
    let mut steps = Steps::new(&runner, &mut conversation, "run");
    let request = task(&mut steps, "request 1");
    steps.stop(End::Failed(Error::Setting("No.".into())));
    assert!(matches!(steps.next_step(), Step::Stop(_)));
    steps.finished(perform(&runner, &request).await);
    drop(steps);
    assert_eq!(conversation.len(), 1);
}
