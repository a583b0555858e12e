//! The recorded streams that hold calls, with their events dropped, repeated, restated, split and re-indexed.

mod edits;
mod undetectable;

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tool_core::{Api, End, Error, Event, Model, Request, Runner, Tool, Toolset, async_trait};

use crate::judge;
use crate::rig::{Log, question, shared};
use crate::shapes::APIS;

/// How many times each kind of damage is done to each stream.
const ROUNDS: usize = 6;

type Calls = Vec<(String, Value)>;

struct Replay(Api, Vec<Value>);

#[async_trait]
impl Model for Replay {
    fn api(&self) -> Api {
        self.0
    }

    fn name(&self) -> &str {
        "m"
    }

    async fn send(&self, request: Request<'_>) -> Result<String, Error> {
        let mut stream = request.stream();
        for data in self.1.iter().map(Value::to_string).chain(["[DONE]".into()]) {
            if stream.push(&data)? {
                break;
            }
        }
        stream.finish()
    }
}

/// A tool for each name, which takes any arguments. They are reads, so that no call is held back by another's fault.
fn tools(calls: &Calls, ran: &Log<(String, Value)>) -> Toolset {
    calls.iter().fold(Toolset::new(), |tools, (name, _)| {
        let (note, own) = (ran.writer(), name.clone());
        let tool = Tool::from_schema(name, "Note it.", json!({ "type": "object" }), move |arguments| {
            note((own.clone(), arguments));
            async { Ok::<_, String>(()) }
        });
        if tools.get(name).is_some() { tools } else { tools.with(tool.unwrap().read_only(true)).unwrap() }
    })
}

/// What came of a stream, if it is one of the three things that may.
async fn verdict(
    model: Replay,
    original: &Calls,
    tools: &Toolset,
    log: &Log<(String, Value)>,
) -> Result<&'static str, String> {
    let (mut conversation, events) = (question(model.0), Log::new());
    let runner = Runner::new(model, tools.clone()).stream(true).max_turns(1);
    let end = runner.run(&mut conversation).on_event(events.writer()).await.end;
    let mut ran = log.take();
    if matches!(end, End::Failed(_) | End::Stopped(_)) && ran.is_empty() {
        return Ok("failed");
    }
    let answer =
        |event| if let Event::CallFinished { call, outcome, .. } = event { Some((call, outcome)) } else { None };
    let answers: Vec<_> = events.take().into_iter().filter_map(answer).collect();
    let mut broken: Vec<_> = answers.iter().filter(|(_, outcome)| outcome.is_error()).collect();
    let (report, mut verdict) = (format!("{end:?}, ran {ran:?}, answered {answers:?}"), "same calls");
    for call in original {
        if let Some(place) = ran.iter().position(|run| run == call) {
            ran.remove(place);
        } else {
            let place = broken
                .iter()
                .position(|(own, outcome)| own.name() == call.0 && outcome.text().starts_with("Invalid arguments"));
            broken.remove(place.ok_or_else(|| report.clone())?);
            verdict = "broken arguments";
        }
    }
    if ran.is_empty() && broken.is_empty() { Ok(verdict) } else { Err(report) }
}

/// After any damage, the calls that run are those of the recording, or nothing runs and the run fails, or a call's
/// own result says that its arguments are broken.
///
/// Left out is damage after which the stream is one that a sound server sends for other calls:
///
/// - Chat and Anthropic state arguments once. A piece is dropped, repeated or moved, and the pieces of a call still
///   make a JSON object or nothing, though not the recorded one.
/// - Every event of a call is dropped, and nothing else shows that it was there. That is so for Gemini, for
///   Anthropic's last block, and for Chat, whose servers start and skip indexes freely. A `tool_calls` or
///   `tool_use` reason without a call is a finished reply.
#[tokio::test]
#[ignore = "reads ../shared"]
async fn a_damaged_stream_runs_the_recorded_calls_or_says_that_it_cannot() {
    let (mut random, mut counts, mut faults) = (fastrand::Rng::with_seed(16), BTreeMap::<_, usize>::new(), Vec::new());
    let more = [Api::Anthropic, Api::OpenAiResponses].map(|api| (api, "more/"));
    for (api, folder) in APIS.map(|api| (api, "")).into_iter().chain(more) {
        for mut record in shared(&format!("recordings/{folder}{api}.jsonl")) {
            crate::recordings::pair_server_results(&mut record);
            if !record["stream"].is_string() || record["status"] != 200 {
                continue;
            }
            let (events, judge::Expected { calls, is_cut, .. }) =
                (judge::events(&record), judge::expected(api, &record));
            if calls.is_empty() || is_cut {
                continue;
            }
            let calls: Calls =
                calls.into_iter().map(|(name, arguments)| (name, undetectable::as_run(arguments))).collect();
            *counts.entry("streams").or_default() += 1;
            let log = Log::new();
            let tools = tools(&calls, &log);
            for (name, edit) in edits::ALL.iter().flat_map(|edit| [edit; ROUNDS]) {
                let mut damaged = events.clone();
                edit(api, &mut damaged, &mut random);
                if damaged == events {
                    continue;
                }
                let excuse = undetectable::reason(api, &events, &damaged);
                match (verdict(Replay(api, damaged), &calls, &tools, &log).await, excuse) {
                    (Ok(verdict), _) | (_, Some(verdict)) => *counts.entry(verdict).or_default() += 1,
                    (Err(report), None) => faults.push(format!("{api} {} {name}: {report}", record["case"])),
                }
            }
        }
    }
    println!("{counts:#?}");
    assert!(faults.is_empty(), "{} faults, among them:\n{}", faults.len(), faults[..faults.len().min(20)].join("\n"));
    assert!(counts["streams"] > 250 && counts["same calls"] > counts["failed"], "{counts:?}");
}
