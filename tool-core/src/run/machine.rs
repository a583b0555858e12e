//! The loop as a state machine. It does no I/O and reads no clock.
//!
//! A driver calls [`Machine::next`], does what the step says, and reports back: `replied` after
//! `Send`, `admitted` after `Admit`, `decided` after `Ask`, and `started` and then `answered` after
//! `Run`. It may call `stop` at any time, and goes on until `Stop`. Dropping the machine stores an
//! open turn, with every call answered.

mod exchange;
mod remedies;
mod suspects;
mod trimming;

use super::turn::{Action, Policy, Slot, Stage, Turn};
use super::{Decision, End, Pause, Report};
use crate::tool::BackgroundWrites;
use crate::wire::Settings;
use crate::{Budget, Conversation, Outcome, Toolset, Usage};

use remedies::Changes;
pub(crate) use remedies::Learned;

/// All that a run is told before it starts.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub tools: Toolset,
    pub settings: Settings,
    pub max_turns: u32,
    pub token_budget: Option<u64>,
    pub trim: Option<Budget>,
    /// The schema that the reply must fit, and whether it is strict.
    pub output: Option<(String, bool)>,
    /// Whether ids that replace a call's own are random, because the ids of earlier turns are not known.
    pub random_ids: bool,
    pub learned: Learned,
}

/// What a run has done so far.
#[derive(Clone, Debug, Default)]
pub(crate) struct Progress {
    /// The start of every call's key.
    pub key: String,
    pub turns: u32,
    pub usage: Usage,
    pub text: String,
    /// A field that the last reply asked to have sent back.
    pub carried: Option<(String, String)>,
    /// A reply that the next one completes.
    pub partial: Option<String>,
    /// Whether the last reply was stored to be continued, so that the next one's text joins its own.
    pub continues: bool,
    pub writes: BackgroundWrites,
}

pub(crate) enum Step {
    Send,
    /// These messages have been removed from the conversation.
    Trimmed(Vec<String>),
    Admit(usize),
    Ask(usize),
    Run(usize),
    /// This call has been given its answer.
    Answered(usize),
    /// Something that is under way has to end first.
    Wait,
    Stop(Report),
}

/// What came of a request.
pub(crate) enum Replied {
    /// A reply, with its usage and the length of its text, which ends the run's text.
    Read(Usage, usize),
    /// It was refused, and is changed to be sent again.
    Again,
    Failed,
}

pub(crate) struct Machine<'a> {
    conversation: &'a mut Conversation,
    pub plan: &'a Plan,
    pub progress: Progress,
    pub turn: Option<Turn>,
    /// Why the run is to end, once that is known.
    pub end: Option<End>,
    pub changes: Changes,
    remedies: remedies::Remedies,
    /// How many of the run's turns the server rejected, which were asked for again.
    rejected_turns: u32,
    trimming: trimming::Trimming,
}

impl Plan {
    pub fn new(tools: Toolset) -> Self {
        Self {
            tools,
            settings: Settings::default(),
            max_turns: 50,
            token_budget: None,
            trim: None,
            output: None,
            random_ids: false,
            learned: Learned::default(),
        }
    }
}

impl<'a> Machine<'a> {
    pub fn new(plan: &'a Plan, conversation: &'a mut Conversation, progress: Progress, turn: Option<Turn>) -> Self {
        Self {
            conversation,
            plan,
            progress,
            turn,
            end: None,
            changes: Changes::default(),
            remedies: remedies::Remedies::default(),
            rejected_turns: 0,
            trimming: trimming::Trimming::default(),
        }
    }

    pub fn conversation(&self) -> &Conversation {
        self.conversation
    }

    pub fn slot(&self, index: usize) -> Option<&Slot> {
        self.turn.as_ref()?.slots.get(index)
    }

    pub fn next(&mut self, has_approver: bool) -> Step {
        loop {
            let Some(turn) = &mut self.turn else { return self.between_turns() };
            if let Some(index) = turn.unannounced.pop_front() {
                return Step::Answered(index);
            }
            let limits = self.plan.tools.current_limits();
            let policy = Policy { limits, has_approver, writes: &self.progress.writes };
            let (index, stage, step) = match turn.next(&policy) {
                Action::Admit(index) => (index, Stage::Admitting, Step::Admit(index)),
                Action::Ask(index) => (index, Stage::Asking, Step::Ask(index)),
                Action::Run(index) => (index, Stage::Starting, Step::Run(index)),
                Action::Wait => return Step::Wait,
                Action::Skip(index, reason) => {
                    self.answered(index, Outcome::error(reason));
                    continue;
                }
                Action::HoldBack(failed) => {
                    turn.hold_back(failed, &self.progress.writes);
                    continue;
                }
                Action::Pause => {
                    self.end = self
                        .turn
                        .take()
                        .map(|turn| End::Paused(Pause::new(self.conversation, self.progress.clone(), turn, limits)));
                    continue;
                }
                Action::Close => {
                    self.close_turn();
                    continue;
                }
            };
            turn.slots[index].stage = stage;
            return step;
        }
    }

    fn between_turns(&mut self) -> Step {
        if let Some(removed) = self.start_from_summary() {
            return Step::Trimmed(removed);
        }
        let Progress { turns, usage, .. } = self.progress;
        let end = match self.end.take() {
            Some(end) => end,
            None if turns >= self.plan.max_turns => End::TurnLimit,
            None if self.plan.token_budget.is_some_and(|budget| usage.total() >= budget) => End::TokenBudget,
            None => return self.trim().map_or(Step::Send, Step::Trimmed),
        };
        Step::Stop(Report { end, text: std::mem::take(&mut self.progress.text), usage, turns })
    }

    /// Takes a call's checked arguments and whether it needs an approval, or its refusal.
    /// Returns whether it now waits for a decision.
    pub fn admitted(&mut self, index: usize, admission: Result<(&str, bool), Outcome>) -> bool {
        let Some(turn) = self.turn.as_mut().filter(|turn| turn.slots[index].stage == Stage::Admitting) else {
            return false;
        };
        let is_ahead = turn.is_ahead(index);
        let slot = &mut turn.slots[index];
        match admission {
            Ok((arguments, needs_approval)) => {
                slot.checked = Some(arguments.into());
                slot.needs_approval |= needs_approval;
            }
            // It is judged again in its turn, when the calls before it have had their effect.
            Err(_) if is_ahead => {}
            Err(refusal) => {
                self.answered(index, refusal);
                return false;
            }
        }
        slot.stage = if slot.needs_approval && !slot.approved { Stage::Undecided } else { Stage::Ready };
        slot.stage == Stage::Undecided
    }

    pub fn decided(&mut self, index: usize, decision: Decision) {
        if let Some(turn) = self.turn.as_mut().filter(|turn| turn.slots[index].stage == Stage::Asking) {
            turn.decide(index, decision, Stage::Ready, self.plan.tools.current_limits().error_bytes);
        }
    }

    /// Takes a call as running from now on. Returns false if a stop has answered it since its `Run`.
    pub fn started(&mut self, index: usize) -> bool {
        let slot = self.turn.as_mut().map(|turn| &mut turn.slots[index]).filter(|slot| slot.stage == Stage::Starting);
        slot.map(|slot| slot.stage = Stage::Running).is_some()
    }

    /// Takes back [`started`](Self::started) for a call that never got a thread.
    pub fn withdrawn(&mut self, index: usize) {
        if let Some(turn) = self.turn.as_mut().filter(|turn| turn.slots[index].stage == Stage::Running) {
            turn.slots[index].stage = Stage::Starting;
        }
    }

    /// Gives a call its answer, unless it has one.
    pub fn answered(&mut self, index: usize, outcome: Outcome) {
        let Some(turn) = self.turn.as_mut().filter(|turn| !turn.slots[index].is_answered()) else { return };
        let fatal = outcome.is_fatal().then(|| End::Fatal(outcome.clone()));
        turn.answer(index, outcome);
        fatal.into_iter().for_each(|end| self.stop(end));
    }

    /// Ends the run once the calls that are running are answered. The first reason given stands.
    pub fn stop(&mut self, end: End) {
        self.stop_saying(end, super::turn::NOT_STARTED);
    }

    fn stop_saying(&mut self, end: End, answer: &str) {
        self.end.get_or_insert(end);
        self.undo_guess();
        for index in 0..self.turn.as_ref().map_or(0, |turn| turn.slots.len()) {
            if self.slot(index).is_some_and(|slot| slot.stage != Stage::Running) {
                self.answered(index, Outcome::error(answer));
            }
        }
    }

    fn close_turn(&mut self) {
        if let Some(turn) = self.turn.take() {
            turn.close(self.conversation, self.plan.tools.current_limits().turn_bytes);
        }
    }
}

impl Drop for Machine<'_> {
    fn drop(&mut self) {
        self.undo_guess();
        self.close_turn();
    }
}
