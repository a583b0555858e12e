//! The tools, their record of what really happened, and its comparison with what the model was told.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;
use tool_core::{Call, Context, Hook, Tool, Toolset, Verdict, async_trait};

use super::Tally;
use crate::judge::Pair;
use crate::support::SECRET;

const TIMEOUT: Duration = Duration::from_millis(100);
const HELD: &str = "ended in an error.";
pub const NAMES: [&str; 4] = ["read", "write", "peek", "pay"];

pub struct World(Mutex<State>);

#[derive(Default)]
pub struct State {
    rng: fastrand::Rng,
    /// The calls of every reply that arrived whole. A call's `n` is its place here.
    pub calls: Vec<Record>,
    /// Whether the provider has just failed on purpose.
    pub sabotaged: bool,
    pub tally: Tally,
    /// Noted for the audit, since the loop would catch a panic in a tool.
    faults: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Record {
    /// The `n` of the first call in its reply.
    pub turn: usize,
    pub name: &'static str,
    pub act: &'static str,
    pub millis: u64,
    pub is_cut_off: bool,
    pub approved: Option<bool>,
    /// The run that started it.
    pub run: Option<u64>,
    /// Whether it ended within its time, and with its run still there to take the result.
    pub ended_in_time: Option<bool>,
}

/// One await of a run or of its resumption. Tools get it through their context.
#[derive(Clone)]
pub struct Attempt {
    world: Arc<World>,
    run: u64,
    is_over: Arc<AtomicBool>,
}

impl Attempt {
    pub fn new(world: Arc<World>, run: u64) -> Self {
        Self { world, run, is_over: Arc::default() }
    }

    pub fn end(&self) {
        self.is_over.store(true, Ordering::SeqCst);
    }
}

impl Record {
    fn is_write(&self) -> bool {
        !matches!(self.name, "read" | "peek")
    }

    /// What the model may be told of it, each with its name in the tally.
    fn answers(&self, n: usize) -> Vec<(&'static str, String)> {
        let answers = match (self.run, self.ended_in_time, self.act) {
            (Some(_), Some(true), "fail") => return vec![("failure", format!("failed {n}."))],
            (Some(_), Some(true), "flood") => return vec![("flood", format!("missing.]\ndid {n}."))],
            (Some(_), Some(true), "panic") => vec![("panic", "failed unexpectedly")],
            (Some(_), Some(true), _) => return vec![("success", format!("did {n}."))],
            (Some(_), ..) => vec![("timed out", "timed out after"), ("interrupted", "Interrupted")],
            _ if self.is_cut_off => vec![("cut off", "Not run")],
            _ if self.approved == Some(false) => vec![("denied", "Denied")],
            (None, _, act) => {
                let own = match act {
                    "garble" => Some(("bad arguments", "Invalid arguments")),
                    "invent" => Some(("unknown tool", "Unknown tool")),
                    "refuse" => Some(("refused", "refused")),
                    _ => None,
                };
                own.into_iter()
                    .chain([
                        ("held by a failure", HELD),
                        ("held by a write", "still running."),
                        ("not started", "Not started"),
                    ])
                    .collect()
            }
        };
        answers.into_iter().map(|(what, text)| (what, text.into())).collect()
    }
}

impl World {
    pub fn new(seed: u64) -> Self {
        Self(Mutex::new(State { rng: fastrand::Rng::with_seed(seed), ..State::default() }))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn below(&self, bound: u64) -> u64 {
        self.state().rng.u64(..bound)
    }

    pub fn one_in(&self, odds: u64) -> bool {
        self.below(odds) == 0
    }

    pub fn count(&self, what: &'static str) {
        *self.state().tally.entry(what).or_default() += 1;
    }

    pub fn audit(&self, pairs: &[Pair]) {
        let calls = std::mem::take(&mut self.state().calls);
        assert_eq!(self.state().faults, [""; 0]);
        assert_eq!(pairs.len(), calls.len(), "a turn is lost or doubled");
        for (n, (pair, call)) in pairs.iter().zip(&calls).enumerate() {
            let answer = call.answers(n).into_iter().find(|(_, text)| pair.text.contains(text));
            let (what, _) = answer.unwrap_or_else(|| panic!("call {n}, {call:?}, is answered with {pair:?}"));
            assert_eq!((&*pair.name, pair.is_error), (call.name, !matches!(what, "success" | "flood")));
            assert!(pair.text.len() <= 500 && !pair.text.contains(SECRET));
            assert!(!call.is_write() || call.run.is_some() == call.ended_in_time.is_some(), "write {n} was aborted");
            let is_failure = |index: &usize| {
                let Pair { is_error, text, .. } = &pairs[*index];
                calls[*index].is_write() && *is_error && !text.contains("Denied") && !text.contains("was denied")
            };
            let failure = (call.turn..n).find(is_failure).filter(|_| call.is_write());
            assert!(failure.is_none() || call.run.is_none(), "write {n} ran after write {failure:?} had failed");
            if what == "held by a failure" {
                let failed = failure.unwrap_or_else(|| panic!("call {n} is held back for nothing"));
                let cause = format!("`{}`, call {} of this turn", calls[failed].name, failed - call.turn + 1);
                assert!(pair.text.contains(&cause), "{pair:?} should name {cause}");
            }
            self.count(what);
        }
    }

    /// Notes a start, and gives what the call is to do and for how long.
    fn start(&self, n: usize, run: u64) -> (&'static str, u64) {
        let State { calls, faults, .. } = &mut *self.state();
        let call = &calls[n];
        let needs_yes = matches!(call.name, "peek" | "pay") || call.act == "ask";
        let is_writing = |other: &Record| other.is_write() && other.run == Some(run) && other.ended_in_time.is_none();
        let rules = [
            (call.run.is_some(), "ran twice"),
            (call.is_cut_off || matches!(call.act, "refuse" | "garble"), "must not run"),
            (needs_yes && call.approved != Some(true), "ran without a yes"),
            (call.is_write() && calls.iter().any(is_writing), "started beside another write"),
            (calls[n + 1..].iter().any(|later| later.run.is_some()), "started out of order"),
        ];
        faults.extend(rules.iter().filter(|rule| rule.0).map(|rule| format!("call {n} {}", rule.1)));
        calls[n].run = Some(run);
        (calls[n].act, calls[n].millis)
    }
}

pub async fn nap(millis: u64) {
    if millis > 0 {
        tokio::time::sleep(Duration::from_millis(millis)).await;
    }
}

pub fn number(call: &Call) -> usize {
    serde_json::from_str::<Value>(call.arguments()).unwrap()["n"].as_u64().unwrap() as usize
}

async fn act(arguments: Value, context: Context) -> anyhow::Result<String> {
    let (Attempt { world, run, is_over }, began) = (context.get().unwrap(), Instant::now());
    let n = arguments["n"].as_u64().unwrap() as usize;
    let (act, millis) = world.start(n, *run);
    if act == "listen" {
        context.cancelled().await;
    } else {
        nap(millis).await;
    }
    // A write that is told of its timeout ends at that very instant, and too late.
    let in_time = began.elapsed() < TIMEOUT && !is_over.load(Ordering::SeqCst);
    world.state().calls[n].ended_in_time = Some(in_time);
    match act {
        "fail" => Err(anyhow::anyhow!(SECRET).context(format!("failed {n}."))),
        // Unlike `panic!`, this prints nothing.
        "panic" => std::panic::resume_unwind(Box::new(SECRET)),
        "flood" => Ok(format!("did {n}.{}", "é".repeat(2000))),
        _ => Ok(format!("did {n}.")),
    }
}

struct Policy;

#[async_trait]
impl Hook for Policy {
    async fn before(&self, call: &mut Call, context: &Context) -> Verdict {
        let Attempt { world, .. } = context.get().unwrap();
        nap(world.below(3)).await;
        let act = world.state().calls[number(call)].act;
        match act {
            "ask" => Verdict::Ask,
            "refuse" => Verdict::Refuse("Policy.".into()),
            _ => Verdict::Allow,
        }
    }
}

pub fn tools() -> Toolset {
    let schema = json!({ "properties": { "n": { "type": "integer" } }, "required": ["n"] });
    let tools = NAMES.iter().try_fold(Toolset::new(), |tools, &name| {
        let tool = Tool::from_schema_with(name, "Act.", schema.clone(), act)?;
        tools.with(tool.read_only(matches!(name, "read" | "peek")).confirm(matches!(name, "peek" | "pay")))
    });
    tools.unwrap().hook(Policy).limits(|limits| {
        (limits.timeout, limits.calls_at_once) = (TIMEOUT, 3);
        (limits.result_bytes, limits.turn_bytes) = (500, 1200);
    })
}
