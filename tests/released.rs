//! Pauses, conversations and journals that version 0.1.0 wrote, which every later version must open and resume.

#[path = "runs/judge.rs"]
mod judge;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tool_core::testing::{Reply, ScriptedModel};
use tool_core::{
    Api, Call, Context, Conversation, Decision, End, Event, Hook, Journal, Pause, Report, Run, Runner, Toolset, Usage,
    Verdict, async_trait, tool,
};

const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJ";
const PAUSES_OF_EACH_API: [&str; 4] = ["anthropic", "chat", "responses", "gemini"];

/// The tools that the files were written with. Stored thinking is signed over their list, so it cannot change.
#[derive(Clone, Default)]
struct Desk {
    /// Each call that ran, as in `"pay b"`, with its key.
    ran: Arc<Mutex<Vec<(String, String)>>>,
}

impl Desk {
    fn work(&self, name: &str, tag: &str, context: &Context) -> String {
        self.ran.lock().unwrap().push((format!("{name} {tag}"), context.key().into()));
        format!("did {tag}")
    }
}

#[tool]
impl Desk {
    /// Read.
    #[tool(read_only)]
    async fn read(&self, context: &Context, tag: &str) -> String {
        self.work("read", tag, context)
    }

    /// Write what may be written twice.
    #[tool(idempotent)]
    async fn put(&self, context: &Context, tag: &str) -> String {
        self.work("put", tag, context)
    }

    /// Write.
    #[tool]
    async fn write(&self, context: &Context, tag: &str) -> String {
        self.work("write", tag, context)
    }

    /// Pay.
    #[tool(confirm)]
    async fn pay(&self, context: &Context, tag: &str) -> String {
        self.work("pay", tag, context)
    }
}

/// Gives every call this tag.
struct Retag(&'static str);

#[async_trait]
impl Hook for Retag {
    async fn before(&self, call: &mut Call, _: &Context) -> Verdict {
        call.set_arguments(json!({ "tag": self.0 }).to_string());
        Verdict::Allow
    }
}

/// A file as the release left it. What it holds is read here without the library.
struct Stored {
    text: String,
    api: Api,
    /// The messages that it holds whole, in order.
    messages: Vec<Value>,
    /// The calls of its last turn.
    calls: Vec<Value>,
    usage: Usage,
}

fn fixture(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/released").join(name)).unwrap()
}

fn parse<T: serde::de::DeserializeOwned>(text: &str) -> T {
    serde_json::from_str(text).unwrap()
}

fn list(value: &Value) -> Vec<Value> {
    value.as_array().unwrap().clone()
}

impl Stored {
    fn new(text: String, api: &Value, messages: Vec<Value>, turn: &Value) -> Self {
        let (api, usage) = (parse(&api.to_string()), parse(&turn["usage"].to_string()));
        Self { text, api, messages, calls: list(&turn["calls"]), usage }
    }

    fn pause(name: &str) -> Self {
        let text = fixture(&format!("pause-{name}.json"));
        let (conversation, pause): (Value, Value) = parse(&text);
        let mut messages = list(&conversation["messages"]);
        messages.extend(list(&pause["messages"]).iter().map(|message| parse(message.as_str().unwrap())));
        Self::new(text, &pause["api"], messages, &pause)
    }

    fn journal(name: &str) -> Self {
        let text = fixture(&format!("journal-{name}.jsonl"));
        let records: Vec<_> = text.lines().map(|line| parse::<Value>(line)["record"].take()).collect();
        let (mut messages, mut turn) = (Vec::new(), &Value::Null);
        for record in &records {
            if let Some(user) = record.get("user") {
                messages.push(user["message"].clone());
            } else if let Some(reply) = record.get("reply") {
                messages.extend(list(&reply["messages"]));
                turn = reply;
            } else if let Some(edit) = record.get("edit") {
                messages = list(&edit["messages"]);
            }
        }
        Self::new(text, &records[0]["start"]["api"], messages, turn)
    }

    /// The key of the call that the model made with this tag.
    fn key(&self, tag: &str) -> &str {
        let arguments = json!({ "tag": tag }).to_string();
        self.calls.iter().find(|call| call["arguments"] == *arguments).unwrap()["key"].as_str().unwrap()
    }

    /// Calls such as `"pay b"`, each with its stored key.
    fn keyed(&self, calls: &[&str]) -> Vec<(String, String)> {
        calls.iter().map(|&call| (call.into(), self.key(call.split_once(' ').unwrap().1).into())).collect()
    }
}

fn keyed(calls: Vec<Call>) -> Vec<(String, String)> {
    let keyed =
        |call: Call| (format!("{} {}", call.name(), call.argument::<String>("tag").unwrap()), call.key().into());
    calls.into_iter().map(keyed).collect()
}

/// A later process, whose model says "Bye.".
struct Scene {
    stored: Stored,
    desk: Desk,
    model: ScriptedModel,
    runner: Runner,
    events: Mutex<Vec<Event>>,
}

impl Scene {
    fn new(stored: Stored) -> Self {
        Self::with(stored, |tools| tools)
    }

    fn with(stored: Stored, change: impl FnOnce(Toolset) -> Toolset) -> Self {
        let (desk, model) = (Desk::default(), bye(stored.api));
        let runner = Runner::new(model.clone(), change(Toolset::new().with(desk.clone()).unwrap()));
        Self { stored, desk, model, runner, events: Mutex::default() }
    }

    async fn watch<'a>(&'a self, run: Run<'a>) -> Report {
        run.on_event(|event| self.events.lock().unwrap().push(event)).await
    }

    fn pause(&self) -> (Conversation, Pause) {
        parse(&self.stored.text)
    }

    async fn resume(&self, conversation: &mut Conversation, pause: Pause) -> Report {
        self.watch(self.runner.resume(conversation, pause).unwrap()).await
    }

    async fn go_on(&self, file: &File) -> Report {
        self.watch(file.open().resume(&self.runner).unwrap()).await
    }

    fn ran(&self) -> Vec<(String, String)> {
        self.desk.ran.lock().unwrap().clone()
    }

    /// Each `CallFinished` so far, as its tag and `!` for an error.
    fn announced(&self) -> Vec<String> {
        let tag = |event: &Event| match event {
            Event::CallFinished { call, outcome, .. } => {
                Some(format!("{}{}", if outcome.is_error() { "!" } else { "" }, call.argument::<String>("tag")?))
            }
            _ => None,
        };
        self.events.lock().unwrap().iter().filter_map(tag).collect()
    }

    /// The history in the only request.
    #[track_caller]
    fn sent(&self) -> Value {
        let requests = self.model.requests();
        assert_eq!(requests.len(), 1, "{requests:?}");
        judge::history(&requests[0]).clone()
    }

    #[track_caller]
    fn assert_ran(&self, calls: &[&str]) {
        assert_eq!(self.ran(), self.stored.keyed(calls));
    }

    /// The history opens with the stored messages, unchanged, and has these results.
    #[track_caller]
    fn assert_history(&self, history: &Value, results: &[&str]) {
        assert_eq!(list(history)[..self.stored.messages.len()], self.stored.messages);
        assert_results(history, results);
    }

    /// No tool has run, and the model has been sent nothing.
    #[track_caller]
    fn assert_idle(&self) {
        assert_eq!((self.ran(), self.model.requests()), (vec![], vec![]));
    }

    /// The model has finished, and its one reply is counted on top of the stored ones.
    #[track_caller]
    fn assert_done(&self, report: &Report, turns: u32) {
        assert!(matches!(report.end, End::Done), "{report:?}");
        assert_eq!((&*report.text, report.turns), ("Bye.", turns));
        let mut usage = self.stored.usage;
        for event in self.events.lock().unwrap().iter() {
            if let Event::Usage(reply) = event {
                usage.input_tokens += reply.input_tokens;
                usage.output_tokens += reply.output_tokens;
            }
        }
        assert_eq!(report.usage, usage);
        assert!(usage.total() > self.stored.usage.total());
    }
}

fn bye(api: Api) -> ScriptedModel {
    ScriptedModel::new(api).otherwise(|_| Reply::new().text("Bye."))
}

/// A result is given as its tool and its text, with `!` for an error. A final `…` stands for the rest of the text.
#[track_caller]
fn assert_results(history: &Value, expected: &[&str]) {
    let show = |pair: judge::Pair| format!("{} {}{}", pair.name, if pair.is_error { "!" } else { "" }, pair.text);
    let results: Vec<_> = judge::pairs(history).into_iter().map(show).collect();
    let fits = |(result, expected): (&String, &&str)| match expected.strip_suffix('…') {
        Some(start) => result.starts_with(start),
        None => result == expected,
    };
    assert!(results.len() == expected.len() && results.iter().zip(expected).all(fits), "{results:#?}\n{expected:#?}");
}

/// The history holds the stored image once, and has not lost the text on either side of it.
#[track_caller]
fn assert_photo(history: &Value) {
    let text = history.to_string();
    assert_eq!([PNG, "image/png", "Before.", "After."].map(|part| text.matches(part).count()), [1; 4], "{text}");
}

fn messages(conversation: &Conversation) -> Value {
    parse(&conversation.to_json())
}

fn paused(report: Report) -> Pause {
    match report.end {
        End::Paused(pause) => pause,
        end => panic!("not paused: {end}"),
    }
}

fn approved(mut pause: Pause) -> Pause {
    for call in pause.waiting() {
        pause.decide(call.key(), Decision::Approve).unwrap();
    }
    pause
}

/// A copy of a journal, since resuming appends to it.
struct File(PathBuf, Api);

impl File {
    fn of(scene: &Scene) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("released-{}-{}.jsonl", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        fs::write(&path, &scene.stored.text).unwrap();
        Self(path, scene.stored.api)
    }

    fn open(&self) -> Journal {
        Journal::open(&self.0, Conversation::new(self.1)).unwrap()
    }

    /// The release's lines are untouched, and the file opens with nothing left to resume. Gives its history.
    #[track_caller]
    fn assert_finished(&self, scene: &Scene, runs: usize) -> Value {
        assert!(fs::read_to_string(&self.0).unwrap().starts_with(&scene.stored.text));
        let mut journal = self.open();
        assert_eq!((journal.finished_runs(), journal.is_unfinished()), (runs, false));
        assert!(journal.resume(&scene.runner).is_none());
        messages(journal.conversation())
    }
}

impl Drop for File {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

fn journal(name: &str) -> (Scene, File) {
    let scene = Scene::new(Stored::journal(name));
    let file = File::of(&scene);
    (scene, file)
}

/// Resumes a journal to its end, which takes these calls and one request with these results.
async fn finish(scene: &Scene, file: &File, turns: u32, ran: &[&str], results: &[&str]) {
    let journal = file.open();
    assert_eq!((journal.finished_runs(), journal.is_unfinished(), journal.waiting()), (0, true, vec![]));
    drop(journal);
    let report = scene.go_on(file).await;
    scene.assert_done(&report, turns);
    scene.assert_ran(ran);
    scene.assert_history(&scene.sent(), results);
    assert_eq!(list(&file.assert_finished(scene, 1)).split_last().unwrap().1, list(&scene.sent()));
}

#[tokio::test]
async fn a_conversation_of_each_api_is_sent_and_saved_as_it_was() {
    let mut apis = Vec::new();
    for line in fixture("conversations.jsonl").lines() {
        let (stored, mut conversation): (Value, Conversation) = (parse(line), parse(line));
        let (api, desk) = (conversation.api(), Desk::default());
        assert_eq!((json!(conversation), &*conversation.last_text()), (stored.clone(), "Está\nfeito."));
        assert_eq!(
            messages(&Conversation::from_json(api, &stored["messages"].to_string()).unwrap()),
            stored["messages"]
        );

        let model = bye(api);
        conversation.user("Again.").unwrap();
        let report =
            Runner::new(model.clone(), Toolset::new().with(desk.clone()).unwrap()).run(&mut conversation).await;
        assert_eq!((report.turns, &*report.into_text().unwrap(), model.requests().len()), (1, "Bye.", 1));
        let mut sent = list(judge::history(&model.requests()[0]));
        assert!(sent.pop().unwrap().to_string().contains("Again."));
        assert_eq!(sent, list(&stored["messages"]));
        assert!(desk.ran.lock().unwrap().is_empty());
        apis.push(api);
    }
    assert_eq!(apis, [Api::Anthropic, Api::OpenAiChat, Api::OpenAiResponses, Api::Gemini]);
}

/// The history of one of [`PAUSES_OF_EACH_API`] has the stored results, and then these two.
#[track_caller]
fn assert_earlier_results(scene: &Scene, history: &Value, [pay, write]: [&str; 2]) {
    let cut = format!("read [Cut to fit: the last 922 bytes of this result are missing.]\n{}", "é".repeat(39));
    scene.assert_history(history, &["write did a", "read !It is down.", &cut, "read Before.…", pay, write]);
    assert_photo(history);
}

#[tokio::test]
async fn an_undecided_pause_waits_and_then_runs_only_what_is_left() {
    for name in PAUSES_OF_EACH_API {
        let scene = Scene::new(Stored::pause(name));
        let (mut conversation, pause) = scene.pause();
        assert_eq!(keyed(pause.waiting()), scene.stored.keyed(&["pay b"]));

        let report = scene.resume(&mut conversation, pause).await;
        assert_eq!((report.turns, report.usage, &*report.text), (2, scene.stored.usage, "Um só."));
        let pause = paused(report);
        assert_eq!(keyed(pause.waiting()), scene.stored.keyed(&["pay b"]));
        scene.assert_idle();

        scene.assert_done(&scene.resume(&mut conversation, approved(pause)).await, 3);
        scene.assert_ran(&["pay b", "write c"]);
        assert_eq!(scene.announced(), ["b", "c"]);
        assert_earlier_results(&scene, &scene.sent(), ["pay did b", "write did c"]);
    }
}

#[tokio::test]
async fn an_undecided_pause_is_denied() {
    for name in PAUSES_OF_EACH_API {
        let scene = Scene::new(Stored::pause(name));
        let (mut conversation, mut pause) = scene.pause();
        pause.decide(scene.stored.key("b"), Decision::Deny("No.".into())).unwrap();
        scene.assert_done(&scene.resume(&mut conversation, pause).await, 3);
        scene.assert_ran(&[]);
        assert_earlier_results(&scene, &scene.sent(), ["pay !Denied:…", "write !Not started:…"]);
    }
}

#[test]
fn an_abandoned_pause_keeps_its_results_and_is_then_stale() {
    for name in PAUSES_OF_EACH_API {
        let scene = Scene::new(Stored::pause(name));
        let (mut conversation, pause) = scene.pause();
        pause.abandon(&mut conversation).unwrap();
        assert_earlier_results(&scene, &messages(&conversation), ["pay !Not started:…", "write !Not started:…"]);
        assert!(scene.runner.resume(&mut conversation, scene.pause().1).is_err());
    }
}

#[tokio::test]
async fn a_call_after_the_pause_gets_the_key_that_the_release_would_give_it() {
    let scene = Scene::new(Stored::pause("chat"));
    let _ = scene.model.clone().then(Reply::new().call("write", json!({ "tag": "a" })));
    let (mut conversation, pause) = scene.pause();
    scene.assert_done(&scene.resume(&mut conversation, approved(pause)).await, 4);
    let start = scene.stored.key("b").split('-').next().unwrap();
    assert_eq!(scene.ran()[2..], [("write a".into(), format!("{start}-3-0-2c3cfe70"))]);
}

#[tokio::test]
async fn a_partly_approved_pause_keeps_its_yes() {
    let scene = Scene::new(Stored::pause("partly-approved"));
    let (mut conversation, pause) = scene.pause();
    assert_eq!(keyed(pause.waiting()), scene.stored.keyed(&["pay b"]));
    let pause = paused(scene.resume(&mut conversation, pause).await);
    scene.assert_ran(&["pay a"]);

    scene.assert_done(&scene.resume(&mut conversation, approved(pause)).await, 2);
    scene.assert_ran(&["pay a", "pay b", "write c"]);
    scene.assert_history(&scene.sent(), &["pay did a", "pay did b", "write did c"]);
}

const DENIED: &str = "pay !Denied: this call was not approved, and did not run. Too much.";

#[tokio::test]
async fn a_stored_denial_is_announced_once_and_stops_calls_without_a_yes() {
    let scene = Scene::new(Stored::pause("denied"));
    let (mut conversation, pause) = scene.pause();
    assert_eq!(pause.waiting(), []);
    scene.assert_done(&scene.resume(&mut conversation, pause).await, 2);
    scene.assert_ran(&["pay b"]);
    let mut announced = scene.announced();
    announced.sort();
    assert_eq!(announced, ["!a", "!c", "b"]);
    scene.assert_history(&scene.sent(), &[DENIED, "pay did b", "write !Not started:…"]);
}

#[tokio::test]
async fn a_yes_for_a_hooks_arguments_runs_those() {
    let scene = Scene::with(Stored::pause("hooked"), |tools| tools.hook(Retag("shown")));
    let (mut conversation, pause) = scene.pause();
    scene.assert_done(&scene.resume(&mut conversation, pause).await, 2);
    assert_eq!(scene.ran(), [("pay shown".into(), scene.stored.key("asked").into())]);
    scene.assert_history(&scene.sent(), &["pay did shown"]);
}

#[tokio::test]
async fn a_yes_for_a_hooks_arguments_runs_no_others() {
    let without_hook = Scene::new(Stored::pause("hooked"));
    for scene in [without_hook, Scene::with(Stored::pause("hooked"), |tools| tools.hook(Retag("other")))] {
        let (mut conversation, pause) = scene.pause();
        scene.assert_done(&scene.resume(&mut conversation, pause).await, 2);
        assert_eq!(scene.ran(), [("pay shown".into(), scene.stored.key("asked").into())]);
        scene.assert_history(&scene.sent(), &["pay did shown"]);
    }
}

/// The release ran such writes. The rule of the version that resumes holds, even over a stored yes.
#[tokio::test]
async fn a_stored_failure_of_a_write_holds_back_the_later_writes() {
    let scene = Scene::new(Stored::pause("failed-write"));
    let (mut conversation, pause) = scene.pause();
    scene.assert_done(&scene.resume(&mut conversation, pause).await, 2);
    scene.assert_ran(&[]);
    scene.assert_history(&scene.sent(), &["write !It is down.", "pay !Not started:…", "write !Not started:…"]);
}

#[tokio::test]
async fn a_pause_that_is_read_and_written_again_loses_nothing() {
    for name in PAUSES_OF_EACH_API.into_iter().chain(["partly-approved", "denied", "hooked", "failed-write"]) {
        let (first, mut second) = (Scene::new(Stored::pause(name)), Scene::new(Stored::pause(name)));
        second.stored.text = serde_json::to_string(&first.pause()).unwrap();
        assert_eq!(serde_json::to_string(&second.pause()).unwrap(), second.stored.text);

        let mut seen = Vec::new();
        for scene in [first, second] {
            let (mut conversation, pause) = scene.pause();
            let waiting = pause.waiting();
            let report = scene.resume(&mut conversation, approved(pause)).await;
            let report = (report.turns, report.usage, report.into_text().unwrap());
            seen.push((
                waiting,
                scene.ran(),
                scene.announced(),
                scene.model.requests(),
                report,
                conversation.to_json(),
            ));
        }
        assert_eq!(seen[0], seen[1], "{name}");
    }
}

#[tokio::test]
async fn a_finished_journal_starts_a_new_run_on_the_same_input() {
    let (scene, file) = journal("finished");
    let history = list(&file.assert_finished(&scene, 1));
    assert_eq!([&history[..2], &history[3..]].concat(), scene.stored.messages);

    let report = file.open().run(&scene.runner, "Go.").unwrap().await;
    assert_eq!((report.turns, &*report.into_text().unwrap()), (1, "Bye."));
    scene.assert_ran(&[]);
    assert_eq!(list(&scene.sent()), [&history[..], &history[..1]].concat());
    assert_results(&file.assert_finished(&scene, 2), &["write did a"]);
}

#[tokio::test]
async fn a_paused_journal_knows_its_input_and_waits_for_a_yes() {
    let (scene, file) = journal("paused");
    assert_eq!(keyed(file.open().waiting()), scene.stored.keyed(&["pay a"]));
    assert!(file.open().run(&scene.runner, "Other.").is_err());
    let pause = paused(file.open().run(&scene.runner, "Go.").unwrap().await);
    assert_eq!(keyed(pause.waiting()), scene.stored.keyed(&["pay a"]));
    scene.assert_idle();

    file.open().decide(scene.stored.key("a"), Decision::Approve).unwrap();
    finish(&scene, &file, 2, &["pay a", "write b"], &["read Before.…", "pay did a", "write did b"]).await;
    assert_photo(&scene.sent());
}

#[tokio::test]
async fn a_denial_in_a_paused_journal_is_cut_to_the_default_limit() {
    let (scene, file) = journal("paused");
    file.open().decide(scene.stored.key("a"), Decision::Deny("x".repeat(9_000))).unwrap();
    finish(&scene, &file, 2, &[], &["read Before.…", "pay !…", "write !Not started:…"]).await;
    let denial = &judge::pairs(&scene.sent())[1].text;
    assert!(denial.contains("Denied:") && (3_900..=4_000).contains(&denial.len()), "{denial}");
}

#[tokio::test]
async fn the_decisions_in_a_journal_hold() {
    let (scene, file) = journal("decided");
    finish(&scene, &file, 2, &["pay a"], &["pay did a", DENIED, "write !Not started:…"]).await;
}

#[tokio::test]
async fn an_interrupted_write_does_not_run_again_and_holds_back_later_writes() {
    let (scene, file) = journal("in-write");
    let results = ["write did a", "write !Interrupted:…", "read did b", "write !Not started:…"];
    finish(&scene, &file, 2, &["read b"], &results).await;
}

#[tokio::test]
async fn an_interrupted_idempotent_write_runs_again_with_its_key() {
    let (scene, file) = journal("in-idempotent-write");
    finish(&scene, &file, 2, &["put slow", "write b"], &["write did a", "put did slow", "write did b"]).await;
}

#[tokio::test]
async fn an_interrupted_read_runs_again_and_its_finished_neighbour_does_not() {
    let (scene, file) = journal("in-read");
    finish(&scene, &file, 2, &["read slow", "write b"], &["read did slow", "read did a", "write did b"]).await;
}

#[tokio::test]
async fn a_trimmed_journal_stays_trimmed() {
    let (scene, file) = journal("trimmed");
    finish(&scene, &file, 3, &[], &["write did a"]).await;
    assert_eq!(list(&scene.sent()), scene.stored.messages);
}

#[tokio::test]
async fn a_cut_off_reply_ends_the_run_and_none_of_its_calls_runs() {
    let (scene, file) = journal("cut-off");
    let report = scene.go_on(&file).await;
    assert!(matches!(report.end, End::MaxTokens), "{report:?}");
    assert_eq!((report.turns, report.usage, &*report.text), (1, scene.stored.usage, "First"));
    scene.assert_idle();
    scene.assert_history(&file.assert_finished(&scene, 1), &["read !Not run:…", "write !Not run:…"]);
}

#[tokio::test]
async fn a_fatal_result_ends_the_run() {
    let (scene, file) = journal("fatal");
    let report = scene.go_on(&file).await;
    assert!(matches!(&report.end, End::Fatal(outcome) if outcome.text() == "It is gone."), "{report:?}");
    assert_eq!((report.turns, report.usage), (1, scene.stored.usage));
    scene.assert_idle();
    scene.assert_history(&file.assert_finished(&scene, 1), &["write !It is gone.", "write !Not started:…"]);
}

#[tokio::test]
async fn an_abandoned_run_is_finished_with_its_open_calls_answered() {
    let (scene, file) = journal("abandoned");
    let history = list(&file.assert_finished(&scene, 1));
    let report = file.open().run(&scene.runner, "Go.").unwrap().await;
    assert_eq!((report.turns, &*report.into_text().unwrap()), (1, "Bye."));
    scene.assert_ran(&[]);
    scene.assert_history(&scene.sent(), &["write did a", "write !Interrupted:…", "write !Not started:…"]);
    assert_eq!(list(&scene.sent()), [&history[..], &history[..1]].concat());
    file.assert_finished(&scene, 2);
}

/// An idempotent write was interrupted, and the runner that resumed it asked for an approval.
fn started_then_waiting() -> (Scene, File) {
    let stricter = |tools: Toolset| tools.configure("put", |tool| tool.confirm(true)).unwrap();
    let scene = Scene::with(Stored::journal("started-then-waiting"), stricter);
    let file = File::of(&scene);
    assert_eq!(keyed(file.open().waiting()), scene.stored.keyed(&["put slow"]));
    (scene, file)
}

#[tokio::test]
async fn a_started_call_that_came_to_wait_runs_again_only_after_a_yes() {
    let (scene, file) = started_then_waiting();
    assert_eq!(keyed(paused(scene.go_on(&file).await).waiting()), scene.stored.keyed(&["put slow"]));
    scene.assert_idle();
    file.open().decide(scene.stored.key("slow"), Decision::Approve).unwrap();
    finish(&scene, &file, 2, &["put slow", "write a"], &["put did slow", "write did a"]).await;
}

#[tokio::test]
async fn a_started_call_that_came_to_wait_is_never_said_not_to_have_run() {
    let results = ["put !Interrupted:…", "write !Not started:…"];
    let (scene, file) = started_then_waiting();
    file.open().decide(scene.stored.key("slow"), Decision::Deny("No.".into())).unwrap();
    finish(&scene, &file, 2, &[], &results).await;

    let (scene, file) = started_then_waiting();
    file.open().abandon().unwrap();
    scene.assert_history(&file.assert_finished(&scene, 1), &results);
}
