//! A program with hooks, steering, outside answers and two levels of sub-agents, and what must hold however often it
//! is restarted.

use std::future::poll_fn;
use std::sync::Mutex;
use std::task::Poll;

use serde_json::{Value, json};
use tool_core::testing::{Reply, ScriptedModel};
use tool_core::{Api, Call, Decision, End, Event, Outcome, Runner, Steering, Tool, Toolset};

use crate::judge;
use crate::support::{self, Desk, calls};

/// The results of the lead's second run, with those of the sub-agents in place of their calls.
pub const UNDISTURBED: &str =
    "did a, told x, told y, did b, did c, !Unknown tool, did amended, did e, did f, told z, !Denied, did g";
/// Each message of the user's, after how many of the lead's replies it comes. The second follows a final answer.
const STEERING: [(usize, &str); 2] = [(2, "<steer 1>"), (4, "<steer 2>")];
const MARKS: &str = "<lead 1> <lead 2> <steer 1> <lead 3> <lead 4> <steer 2> <lead 5> <lead 1> <lead 2> <lead 3> \
    <lead 4> <lead 5>";

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Summary {
    is_done: bool,
}

/// The replies of the lead, its helper and the helper's deputy. A sub-agent's last reply lists its results.
fn scripts() -> [Vec<Reply>; 3] {
    let delegate = |name| Reply::new().call(name, json!({ "task": "Do it." }));
    let done = || Reply::new().text(r#"{"is_done":true}"#);
    let first = [Reply::new().text("Not JSON."), calls("pay no"), calls("pay first"), done(), done()];
    let second = [calls("read a, ask x, ask y"), calls("put b, write c, read gone"), delegate("helper")];
    [
        first.into_iter().chain(second).chain([Reply::new().text("Not JSON."), done()]).collect(),
        vec![calls("pay d"), delegate("deputy")],
        vec![calls("read e, write f"), calls("ask z"), calls("pay no"), calls("pay g")],
    ]
}

/// The marks that hooks and steering have left in a text, in order.
fn marks(text: &str) -> String {
    let marks = text.split('<').skip(1).map(|rest| format!("<{}>", rest.split_once('>').unwrap().0));
    marks.collect::<Vec<_>>().join(" ")
}

fn replies(desk: &Desk, depth: usize) -> usize {
    desk.nested_kinds().iter().filter(|record| **record == (depth, "reply".into())).count()
}

/// A model that has only the replies which the journal lacks, and how many those are.
fn model(desk: &Desk, depth: usize) -> (ScriptedModel, usize) {
    let (script, stored) = (&scripts()[depth], replies(desk, depth));
    let model = script.iter().skip(stored).cloned().fold(ScriptedModel::new(desk.api), ScriptedModel::then);
    let model = model.otherwise(move |request| {
        let history = judge::history(request);
        assert_eq!(marks(&history.to_string()), if depth == 1 { "<helper 1> <helper 2> <helper 3>" } else { "" });
        Reply::new().text(support::results(history))
    });
    (model, script.len() + usize::from(depth > 0) - stored)
}

/// Leaves a mark before each request, whether or not the turn is a repeat.
fn marking(runner: Runner, name: &'static str) -> Runner {
    runner.before_request(move |mut next| async move {
        next.conversation.user(format!("<{name} {}>", next.turn))?;
        Ok(next)
    })
}

fn lead(desk: &Desk, [lead, helper, deputy]: [ScriptedModel; 3]) -> Runner {
    let schema = json!({ "type": "object", "properties": { "tag": { "type": "string" } }, "required": ["tag"] });
    let all = desk.tools().with(Tool::external("ask", "Ask.", schema).unwrap()).unwrap();
    let with = |tools: Toolset, agent: Runner, name| tools.with(agent.into_tool(name, "Help.").unwrap()).unwrap();
    let helper = Runner::new(helper, with(all.clone(), Runner::new(deputy, all.clone()), "deputy"));
    let own = with(all.clone().only(&["read", "pay", "ask"]).unwrap(), marking(helper, "helper"), "helper");
    let given = all.only(&["put", "write", "pay"]).unwrap();
    let runner = Runner::new(lead, own).before_request(move |mut next| {
        if next.turn == 2 {
            next.tools = given.clone();
        }
        async { Ok(next) }
    });
    marking(runner, "lead").output::<Summary>().unwrap()
}

fn decide(desk: &Desk, call: &Call) -> Decision {
    match &*call.argument::<String>("tag").unwrap() {
        tag if call.needs_result() => {
            let answer = format!("told {tag}");
            let is_stored = |line: &str| line.contains(&answer) && serde_json::from_str::<Value>(line).is_ok();
            assert!(!desk.text().lines().any(is_stored), "{tag} was asked for again");
            Decision::Answer(Outcome::success(answer))
        }
        "no" => Decision::Deny("No.".into()),
        "d" => Decision::ApproveWith(r#"{"tag":"amended"}"#.into()),
        _ => Decision::Approve,
    }
}

/// Goes on from wherever the journal stands. On half of the APIs it has an approver, and on the others it pauses.
pub async fn live(desk: &Desk) {
    let mut journal = desk.open();
    let models = [0, 1, 2].map(|depth| model(desk, depth));
    let (runner, steering) = (lead(desk, models.clone().map(|(model, _)| model)), Steering::new());
    // A message that no run had taken is lost with its process, so the user says it again.
    let stored = journal.conversation().to_json();
    let unsent = Mutex::new(Vec::from_iter(STEERING.into_iter().filter(|(_, message)| !stored.contains(message))));
    let steer = |replies: usize| {
        unsent.lock().unwrap().extract_if(.., |(due, _)| *due <= replies).for_each(|(_, text)| steering.send(text));
    };
    let mut given = replies(desk, 0);
    steer(given);

    while let Some(input) = ["Go.", "Again."].get(journal.finished_runs()) {
        (desk.point)();
        // Only the last, so that results come one at a time and against the model's order.
        if let Some(call) = journal.waiting().pop() {
            journal.decide(call.key(), decide(desk, &call)).unwrap();
            (desk.point)();
        }
        // A run looks at its signal between any two records.
        let never = poll_fn(|_| {
            (desk.point)();
            Poll::<()>::Pending
        });
        let mut run = journal.run(&runner, *input).unwrap().steering(&steering).cancel_on(never).on_event(|event| {
            given += usize::from(matches!(event, Event::Usage(_)));
            steer(given);
        });
        if matches!(desk.api, Api::OpenAiChat | Api::Gemini) {
            run = run.approver(|call| async move { decide(desk, &call) });
        }
        let report = run.await;
        assert!(matches!(report.end, End::Paused(_)) || report.into_output::<Summary>().unwrap().is_done);
        if journal.finished_runs() == 1 && !journal.is_unfinished() {
            drop(journal);
            (desk.point)();
            journal = desk.open();
        }
    }
    for (model, left) in models {
        assert_eq!(model.requests().len(), left, "a reply was asked for again in\n{}", desk.text());
        model.requests().iter().for_each(|request| drop(judge::pairs(judge::history(request))));
    }
    assert_eq!((&*marks(&journal.conversation().to_json()), steering.take().len()), (MARKS, 0), "{}", desk.text());
}

/// The start of each result from the second run on.
pub fn results(desk: &Desk) -> Vec<String> {
    let start = |result: &str| result.split(['\n', '`']).next().unwrap().trim().to_owned();
    let stored = desk.stored();
    stored[stored.find("did a").unwrap()..].replace(", `", " `").split(", ").map(start).collect()
}

/// A desk on which the team has run undisturbed.
pub async fn told(api: Api) -> Desk {
    let desk = Desk::new(api);
    live(&desk).await;
    assert_eq!(results(&desk).join(", "), UNDISTURBED);
    assert_eq!(desk.tags(), "first a b c amended e f g");
    desk
}

/// Finishes the team's work, and holds what each model was told against what happened.
pub async fn finish(desk: &Desk) {
    live(desk).await;
    let (results, effects) = (results(desk), desk.effects());
    assert_eq!((results.len(), desk.count("end")), (12, 2), "{results:?}");
    let keys = |tag: &str| Vec::from_iter(effects.iter().filter(|(other, _)| other == tag).map(|(_, key)| key));
    for (expected, result) in UNDISTURBED.split(", ").zip(&results) {
        let is_expected = result == expected;
        let is_honest = match expected.strip_prefix("did ").map(|tag| (tag, keys(tag))) {
            Some(("a" | "b" | "e", keys)) => is_expected && !keys.is_empty() && keys.iter().all(|key| *key == keys[0]),
            Some((_, keys)) => (is_expected && keys.len() == 1) || (result == "!Interrupted" && keys.len() <= 1),
            // An interrupted write holds back the call after it.
            None if expected == "!Unknown tool" && results[4] == "!Interrupted" => result == "!Not started",
            None => is_expected,
        };
        assert!(is_honest, "{result} for {expected} after {effects:?} in\n{}", desk.text());
    }
    assert!(keys("first").len() <= 1 && ["no", "d", "gone"].iter().all(|tag| keys(tag).is_empty()), "{effects:?}");
}
