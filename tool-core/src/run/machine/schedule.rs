//! Which call of the open turn may do what next.
//!
//! Calls start in the model's order, and only neighbours that are all `read_only` overlap.

use std::collections::{BTreeSet, HashMap};

use super::{Action, Conditions, Machine};
use crate::run::state::{CallState, Status, Transition};
use crate::{Outcome, text};

const AFTER_DENIAL: &str = "Not started: an earlier call in this turn was denied.";
const WRITE_RUNNING: &str = "Not started: an earlier call that makes changes timed out and is still running.";

/// The work on the open turn that this machine has handed out. A run that is resumed starts without any.
#[derive(Default)]
pub(super) struct Schedule {
    pub checking: Option<usize>,
    pub asking: Option<usize>,
    pub running: BTreeSet<usize>,
    /// The arguments of each call that has been checked, or `None` for one that failed an early check.
    checked: HashMap<usize, Option<String>>,
    /// How many answered calls at the start of the turn have been looked at for a denial or a failed write.
    reviewed: usize,
    is_after_denial: bool,
    is_after_failed_write: bool,
}

impl Schedule {
    pub fn checked_arguments(&self, index: usize) -> Option<&str> {
        self.checked.get(&index)?.as_deref()
    }

    pub fn set_checked(&mut self, index: usize, arguments: Option<String>) {
        self.checked.insert(index, arguments);
    }

    /// Stops waiting for any work on a call, which has been answered.
    pub fn forget(&mut self, index: usize) {
        self.checking.take_if(|checking| *checking == index);
        self.asking.take_if(|asking| *asking == index);
        self.running.remove(&index);
        self.checked.remove(&index);
    }
}

impl Machine {
    /// The next action for the open turn. `None` means that calls were answered, and it is to be asked again.
    pub(super) fn schedule(&mut self, conditions: Conditions) -> Option<Action> {
        if let Some(failed) = self.review_answers() {
            self.hold_back_writes(failed, conditions);
            return None;
        }
        let (calls, schedule) = (&self.state.calls, &self.schedule);
        let mut open = (self.state.first_open..calls.len()).filter(|index| !calls[*index].is_answered());
        let next = open.find(|index| !schedule.running.contains(index));
        let Some(index) = next.filter(|_| schedule.checking.is_none() && schedule.asking.is_none()) else {
            return Some(Action::Wait);
        };
        let (call, running) = (&calls[index], schedule.running.len());
        let may_overlap = call.read_only
            && running < self.plan.tools.current_limits().calls_at_once
            && schedule.running.iter().all(|other| calls[*other].read_only);
        let is_after_denial = schedule.is_after_denial
            || calls[self.state.first_open..index].iter().any(|earlier| earlier.status == Status::Denied);
        let is_undecided = call.status == Status::Undecided;

        let refusal = if running > 0 && !may_overlap {
            return Some(Action::Wait);
        } else if !call.read_only && conditions.has_background_write {
            WRITE_RUNNING
        } else if schedule.checked_arguments(index).is_none() {
            return Some(self.check(index));
        } else if is_undecided && conditions.has_approver {
            self.schedule.asking = Some(index);
            return Some(Action::Ask(index));
        } else if is_undecided && running > 0 {
            return Some(Action::Wait);
        } else if is_undecided && conditions.has_background_write {
            // A stored pause could not know when that write ends, and would let the next one start.
            WRITE_RUNNING
        } else if is_undecided {
            return Some(self.check_early_or_pause(index));
        } else if is_after_denial && !call.is_approved() {
            AFTER_DENIAL
        } else {
            self.schedule.running.insert(index);
            self.apply(Transition::Started { call: index });
            return Some(Action::Run(index));
        };
        self.skip(index, Outcome::error(refusal));
        None
    }

    fn check(&mut self, index: usize) -> Action {
        self.schedule.checking = Some(index);
        Action::Check(index)
    }

    /// Looks at the newly answered calls at the start of the turn. Returns the first write to fail, once.
    fn review_answers(&mut self) -> Option<usize> {
        let schedule = &mut self.schedule;
        for index in schedule.reviewed..self.state.first_open {
            let call = &self.state.calls[index];
            schedule.reviewed = index + 1;
            schedule.is_after_denial |= call.status == Status::Denied;
            let holds_back = self.plan.tools.current_limits().hold_back_writes && !schedule.is_after_failed_write;
            if holds_back && is_failed_write(call, schedule.is_after_denial) {
                schedule.is_after_failed_write = true;
                return Some(index);
            }
        }
        None
    }

    /// Answers the writes after the one that failed. All are answered at once, so that none waits for an approval.
    fn hold_back_writes(&mut self, failed: usize, conditions: Conditions) {
        // An unknown tool's name is whatever the model wrote.
        let name = text::to_name(&self.state.calls[failed].name, 64);
        let start = if conditions.has_background_write { WRITE_RUNNING } else { "Not started:" };
        let answer = format!("{start} `{name}`, call {} of this turn, ended in an error.", failed + 1);
        for index in failed + 1..self.state.calls.len() {
            if self.open_call(index).is_some_and(|call| !call.read_only) {
                self.skip(index, Outcome::error(&answer));
            }
        }
    }

    /// Before a pause, checks the later calls, so that all that need an approval can be decided at once.
    fn check_early_or_pause(&mut self, from: usize) -> Action {
        let mut is_after_refused_write = false;
        for (index, call) in self.state.calls.iter().enumerate().skip(from) {
            let may_be_held_back = self.plan.tools.current_limits().hold_back_writes && !call.read_only;
            match self.schedule.checked.get(&index) {
                _ if call.is_answered() || call.is_approved() || (may_be_held_back && is_after_refused_write) => {}
                None => return self.check(index),
                // If it fails in its turn too, no later write runs, so nobody is asked about those yet.
                Some(None) if call.status != Status::Undecided => is_after_refused_write |= may_be_held_back,
                Some(_) => {}
            }
        }
        self.pause()
    }

    /// Whether a call is checked before its turn. It may then fail only because earlier calls have not run.
    pub(super) fn is_checked_early(&self, index: usize) -> bool {
        self.state.calls[self.state.first_open..index].iter().any(|call| call.status == Status::Undecided)
    }
}

/// Whether a call is a write that ended in an error. A denial is no failure, and nor is a call that it skipped.
fn is_failed_write(call: &CallState, is_after_denial: bool) -> bool {
    let Some(result) = call.result.as_ref().filter(|_| call.status == Status::Answered) else { return false };
    !call.read_only && result.0.is_error() && !(is_after_denial && result.0.text() == AFTER_DENIAL)
}
