//! The record of what really happened, and the rules for what may start.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::time::Instant;
use tool_core::Steering;

use super::Tally;
use super::hooks::Choice;
use super::tools::AGENT_TIME;

/// A word that the approver adds to the arguments which it changes.
pub const AMENDED: &str = "Amended";

/// A sub-agent has the number of the call that started it. `None` is the run itself.
pub type AgentId = Option<usize>;

pub struct World {
    state: Mutex<State>,
    pub steering: Steering,
}

#[derive(Default)]
pub struct State {
    rng: fastrand::Rng,
    /// The calls of all agents. A call's `n` is its place here.
    pub calls: Vec<Record>,
    agents: BTreeMap<AgentId, Agent>,
    /// The number of the current run, and those of the runs that were cancelled, dropped or abandoned.
    pub run: u64,
    pub stopped_runs: BTreeSet<u64>,
    pub token_budget: Option<u64>,
    /// The tokens in the current run's events.
    pub heard_tokens: [u64; 2],
    /// The steering messages that have neither entered the conversation nor been handed back.
    pub unread: VecDeque<String>,
    /// What the hooks chose, by the agent's key and the turn.
    pub choices: BTreeMap<(String, u32), Choice>,
    pub tally: Tally,
    /// Noted for the audit, since the loop would catch a panic in a tool.
    pub faults: Vec<String>,
    marks: u32,
}

#[derive(Debug, Default)]
pub struct Agent {
    /// The marks that hooks and steering have added to its conversation.
    pub marks: Vec<String>,
    /// What the hooks chose for its latest request.
    pub choice: Choice,
    /// Its input and output tokens in this run, with those of the agents below it.
    pub spent: [u64; 2],
    pub replies: u32,
    /// Why it has to end, if its provider or a hook has settled that.
    pub fate: Option<&'static str>,
    /// The text that the listener has had of a reply that is under way.
    pub shown: Option<String>,
    /// Whether a call in it or below it has waited for the user.
    pub has_waited: bool,
}

#[derive(Debug, Default)]
pub struct Record {
    /// Whether its reply arrived whole. Until then it only holds a number.
    pub is_made: bool,
    pub agent: AgentId,
    pub run: u64,
    /// The `n` of the first call in its reply.
    pub turn: usize,
    pub name: &'static str,
    pub act: &'static str,
    pub millis: u64,
    /// Whether its request listed its tool.
    pub is_listed: bool,
    pub is_cut_off: bool,
    /// How the user answered the question for its approval, and that for its result.
    pub ruling: Option<&'static str>,
    pub supplied: Option<&'static str>,
    /// Whether it has waited in a pause.
    pub was_paused: bool,
    /// Whether the approver is thinking about it.
    pub is_asked: bool,
    /// When its tool or sub-agent began, or its result was asked for.
    pub started: Option<Instant>,
    /// Whether it ended within its time, and with its run still there to take the result.
    pub ended_in_time: Option<bool>,
    /// Its answer and whether that is an error, as the listener heard it and as its model read it.
    pub heard: Option<(String, bool)>,
    pub told: Option<(String, bool)>,
    /// Whether a hook has replaced its result.
    pub is_elided: bool,
}

/// One await of a run or of its resumption. Tools and hooks get it through their context.
#[derive(Clone)]
pub struct Attempt {
    pub world: Arc<World>,
    is_over: Arc<AtomicBool>,
}

impl Attempt {
    pub fn new(world: Arc<World>) -> Self {
        Self { world, is_over: Arc::default() }
    }

    pub fn end(&self) {
        self.is_over.store(true, Ordering::SeqCst);
        self.world.state().calls.iter_mut().for_each(|call| call.is_asked = false);
    }

    pub fn is_over(&self) -> bool {
        self.is_over.load(Ordering::SeqCst)
    }
}

impl Record {
    pub fn is_write(&self) -> bool {
        !self.is_listed || !matches!(self.name, "read" | "peek" | "query" | "scout")
    }

    pub fn is_external(&self) -> bool {
        matches!(self.name, "query" | "job" | "order")
    }

    pub fn is_agent(&self) -> bool {
        matches!(self.name, "scout" | "worker")
    }

    /// The answer that it is known to have. A dropped run leaves its sub-agents' open calls without one.
    pub fn answer(&self) -> Option<&(String, bool)> {
        self.told.as_ref().or(self.heard.as_ref())
    }

    pub fn is_failed_write(&self) -> bool {
        let is_failure =
            |(text, is_error): &(String, bool)| *is_error && !text.contains("Denied") && !text.contains("was denied");
        self.is_write() && self.answer().is_some_and(is_failure)
    }

    /// Whether it is a write whose own function runs.
    pub fn is_writer(&self) -> bool {
        self.is_write() && !self.is_agent() && !self.is_external()
    }

    fn is_writing(&self) -> bool {
        let is_over = if self.is_external() {
            self.supplied.is_some() || self.heard.is_some()
        } else {
            self.ended_in_time.is_some()
        };
        self.is_write() && !self.is_agent() && self.started.is_some() && !is_over
    }
}

impl World {
    pub fn new(seed: u64) -> Self {
        Self {
            state: Mutex::new(State { rng: fastrand::Rng::with_seed(seed), ..State::default() }),
            steering: Steering::new(),
        }
    }

    /// A world has one thread, so to wait for the lock would be to hang.
    #[track_caller]
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.try_lock().unwrap()
    }

    pub fn below(&self, bound: u64) -> u64 {
        self.state().rng.u64(..bound)
    }

    pub fn one_in(&self, odds: u64) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<T: Clone>(&self, items: &[T]) -> T {
        items[self.below(items.len() as u64) as usize].clone()
    }

    pub fn count(&self, what: &'static str) {
        self.state().count(what);
    }
}

impl State {
    pub fn count(&mut self, what: &'static str) {
        *self.tally.entry(what).or_default() += 1;
    }

    pub fn agent(&mut self, id: AgentId) -> &mut Agent {
        self.agents.entry(id).or_default()
    }

    /// The calls that started this agent and those above it.
    pub fn lineage(&self, id: AgentId) -> Vec<usize> {
        std::iter::successors(id, |n| self.calls[*n].agent).collect()
    }

    /// Takes the numbers for a reply's calls, and returns the first.
    pub fn reserve(&mut self, count: usize) -> usize {
        let first = self.calls.len();
        self.calls.resize_with(first + count, Record::default);
        first
    }

    pub fn begin_run(&mut self) {
        self.count("run");
        (self.run, self.heard_tokens) = (self.run + 1, [0; 2]);
        let lead = self.agent(None);
        (lead.spent, lead.fate) = ([0; 2], None);
    }

    pub fn note_stop(&mut self) {
        self.stopped_runs.insert(self.run);
    }

    /// A text that no other has, and that can be found in a history.
    pub fn new_mark(&mut self, kind: &str) -> String {
        self.marks += 1;
        format!("<{kind} {}>", self.marks)
    }

    /// Changes the tokens of a reply from `old` to `new`, for its agent and all above it.
    pub fn spend(&mut self, id: AgentId, old: [u64; 2], new: [u64; 2]) {
        for id in self.lineage(id).into_iter().map(Some).chain([None]) {
            let spent = &mut self.agent(id).spent;
            *spent = [0, 1].map(|side| spent[side] + new[side] - old[side]);
        }
    }

    /// Notes a fault unless this agent may still do something.
    pub fn check_alive(&mut self, id: AgentId) {
        for n in self.lineage(id) {
            let has_waited = self.agent(Some(n)).has_waited;
            let call = &self.calls[n];
            let is_late = |started: Instant| !has_waited && started.elapsed() > AGENT_TIME;
            if call.run != self.run || call.answer().is_some() || call.started.is_none_or(is_late) {
                self.faults.push(format!("agent {n} acted outside its time"));
            }
        }
    }

    /// Notes that a call's tool or sub-agent begins on these arguments, or that its result is asked for.
    pub fn start(&mut self, n: usize, arguments: &str) {
        self.check_alive(self.calls[n].agent);
        let (calls, call) = (&self.calls, &self.calls[n]);
        let needs_yes = matches!(call.name, "peek" | "pay" | "order") || call.act == "ask";
        let overlaps = |other: &Record| {
            other.run == call.run
                && other.is_writing()
                && !(other.is_external() && call.is_external() && other.turn == call.turn)
        };
        let rules = [
            (call.started.is_some(), "ran twice"),
            (call.answer().is_some(), "ran after its answer"),
            (!call.is_listed, "ran though its turn did not have its tool"),
            (call.is_cut_off || matches!(call.act, "refuse" | "garble"), "must not run"),
            (needs_yes && !matches!(call.ruling, Some("approve" | "amend")), "ran without a yes"),
            (
                arguments.contains(AMENDED) != (call.ruling == Some("amend")),
                "ran on other arguments than were approved",
            ),
            (call.is_write() && calls.iter().any(overlaps), "started beside another write"),
            (
                call.is_write() && calls[call.turn..n].iter().any(Record::is_failed_write),
                "ran after a write had failed",
            ),
            (
                calls[n + 1..].iter().any(|later| later.agent == call.agent && later.started.is_some()),
                "started out of order",
            ),
        ];
        self.faults.extend(
            rules
                .iter()
                .filter(|rule| rule.0)
                .map(|rule| format!("call {n} {}, in {:?}", rule.1, &calls[call.turn..=n])),
        );

        let is_busy_agent = |other: &Record| other.is_agent() && other.started.is_some() && other.answer().is_none();
        let depth = self.lineage(call.agent).len();
        let cases = [
            (call.is_agent() && calls[call.turn..n].iter().any(is_busy_agent), "agents overlap"),
            (call.is_writer() && depth == 1, "write at depth 1"),
            (call.is_writer() && depth == 2, "write at depth 2"),
            (call.ruling == Some("amend"), "amended"),
            (call.name == "extra", "added tool"),
            (
                call.name == "extra" && calls[call.turn..=n].iter().any(|other| other.was_paused),
                "added tool after a pause",
            ),
        ];
        cases.into_iter().filter(|case| case.0).for_each(|case| self.count(case.1));
        self.calls[n].started = Some(Instant::now());
    }
}

pub async fn nap(millis: u64) {
    if millis > 0 {
        tokio::time::sleep(Duration::from_millis(millis)).await;
    }
}

/// The first number in a text. In a call's arguments, however garbled, that is the call's own.
pub fn number(text: &str) -> usize {
    text.split(|letter: char| !letter.is_ascii_digit()).find(|digits| !digits.is_empty()).unwrap().parse().unwrap()
}

/// The agent whose conversation begins with this message.
pub fn agent_of(first_message: &str) -> AgentId {
    first_message.split_once("Task ").map(|(_, rest)| number(rest))
}
