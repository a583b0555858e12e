//! Which call of the open turn may do what next.
//!
//! Calls start in the model's order, and only neighbours that are all `read_only`, or all external, overlap.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use super::{Action, Conditions, Machine};
use crate::run::state::{CallState, Kind, Status, Transition};
use crate::{Outcome, text};

const AFTER_DENIAL: &str = "Not started: an earlier call in this turn was denied.";
const WRITE_RUNNING: &str = "Not started: an earlier call that makes changes timed out and is still running.";

/// The work on the open turn that this machine has handed out. A run that is resumed starts without any.
#[derive(Default)]
pub(super) struct Schedule {
    /// Every call before this one has begun or is answered.
    pub next: usize,
    pub checking: Option<usize>,
    /// The call whose approval is being asked for.
    pub asking: Option<usize>,
    /// The calls whose tools, sub-agents or `after` hooks are running.
    pub running: BTreeSet<usize>,
    pub agents: BTreeMap<usize, Machine>,
    /// The calls that wait for a result from outside, and those of them that the approver has not been asked for.
    pub outside: BTreeSet<usize>,
    pub unasked: VecDeque<usize>,
    /// The arguments of each call that has been checked, or `None` if that check does not count.
    checked: HashMap<usize, Option<String>>,
    /// The answered calls before `next` that have yet to be looked at for a denial or a failed write.
    unreviewed: VecDeque<usize>,
    /// Whether a call before `next` was denied.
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
        self.outside.remove(&index);
        self.checked.remove(&index);
        if index < self.next {
            self.unreviewed.push_back(index);
        }
    }

    /// How many calls are being checked or are running.
    pub fn under_way(&self) -> usize {
        self.running.len() + usize::from(self.checking.is_some())
    }

    fn has_begun(&self, index: usize) -> bool {
        self.running.contains(&index) || self.outside.contains(&index)
    }
}

impl Machine {
    /// The next action for the open turn. `None` means that calls were answered, and it is to be asked again.
    pub(super) fn schedule(&mut self, conditions: Conditions) -> Option<Action> {
        if let Some(failed) = self.review_answers() {
            self.hold_back_writes(failed, conditions);
            return None;
        }
        let (calls, schedule) = (&self.state.calls, &mut self.schedule);
        if conditions.has_approver
            && let Some(index) = schedule.unasked.pop_front()
        {
            return schedule.outside.contains(&index).then_some(Action::Ask(index));
        }
        let index = schedule.next;
        if index == calls.len() || schedule.checking.is_some() || schedule.asking.is_some() || !self.may_begin(index) {
            return Some(Action::Wait);
        }
        let call = &self.state.calls[index];
        let is_undecided = call.status == Status::Undecided;
        // A stored pause could not know when a background write ends, and would let the next one start.
        let may_pause = !conditions.has_approver && call.traits.kind == Kind::External;
        // The final answer is ordered like a write, but it changes nothing.
        let makes_changes = !call.read_only && call.traits.kind != Kind::Answer;

        let refusal = if conditions.has_background_write && (makes_changes || may_pause) {
            WRITE_RUNNING
        } else if self.schedule.checked_arguments(index).is_none() {
            return Some(self.check(index));
        } else if is_undecided && conditions.has_approver {
            self.schedule.asking = (!conditions.is_asking).then_some(index);
            return Some(self.schedule.asking.map_or(Action::Wait, Action::Ask));
        } else if is_undecided && !self.schedule.running.is_empty() {
            return Some(Action::Wait);
        } else if is_undecided && conditions.has_background_write {
            WRITE_RUNNING
        } else if is_undecided {
            return Some(self.check_early(index));
        } else if self.schedule.is_after_denial && !call.is_approved() && call.agent.is_none() {
            AFTER_DENIAL
        } else {
            return self.begin(index, conditions);
        };
        self.skip(index, Outcome::error(refusal));
        None
    }

    /// Whether a call may overlap those that have begun.
    fn may_begin(&self, index: usize) -> bool {
        let (calls, Schedule { running, outside, .. }) = (&self.state.calls, &self.schedule);
        let is_external = |index: &usize| calls[*index].traits.kind == Kind::External;
        let is_read = |index: &usize| calls[*index].read_only;
        (running.is_empty() && outside.is_empty())
            || (is_external(&index) && running.is_empty())
            || (is_read(&index)
                && running.len() < self.plan.tools.current_limits().calls_at_once
                && running.iter().chain(outside).all(is_read))
    }

    fn begin(&mut self, index: usize, conditions: Conditions) -> Option<Action> {
        match self.state.calls[index].traits.kind {
            Kind::Function | Kind::Answer => {
                self.schedule.running.insert(index);
                self.apply(Transition::Started { call: index });
                return Some(Action::Run(index));
            }
            Kind::External => {
                let (arguments, error_bytes) =
                    (self.call(index)?.arguments, self.plan.tools.current_limits().error_bytes);
                self.apply(Transition::Requested { call: index, arguments, error_bytes });
                self.open_call(index)?;
                self.await_result(index);
            }
            Kind::Agent => match self.delegate(index, conditions.depth) {
                Ok(()) => return Some(Action::Delegate(index)),
                Err(reason) => self.skip(index, Outcome::error(format!("Not started: {reason}."))),
            },
        }
        None
    }

    fn check(&mut self, index: usize) -> Action {
        self.schedule.checking = Some(index);
        Action::Check(index)
    }

    /// Moves `next` on, and looks at the newly answered calls before it. Returns the first write to fail, once.
    fn review_answers(&mut self) -> Option<usize> {
        let (calls, schedule) = (&self.state.calls, &mut self.schedule);
        while let Some(call) = calls.get(schedule.next) {
            if call.is_answered() {
                schedule.unreviewed.push_back(schedule.next);
            } else if !schedule.has_begun(schedule.next) {
                break;
            }
            schedule.next += 1;
        }
        while let Some(index) = schedule.unreviewed.pop_front() {
            let call = &calls[index];
            schedule.is_after_denial |= call.status == Status::Denied;
            let holds_back = self.plan.tools.current_limits().hold_back_writes && !schedule.is_after_failed_write;
            if holds_back && is_failed_write(call) {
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
            if self.open_call(index).is_some_and(|call| !call.read_only) && !self.schedule.has_begun(index) {
                self.skip(index, Outcome::error(&answer));
            }
        }
    }

    /// Before a pause, checks the later calls, so that all that need an approval can be decided at once.
    fn check_early(&mut self, from: usize) -> Action {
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
        Action::Wait
    }

    /// Whether a call is checked before its turn. It may then fail only because earlier calls have not run.
    pub(super) fn is_checked_early(&self, index: usize) -> bool {
        index > self.schedule.next
    }
}

/// Whether a call is a write that ended in an error. A denial is no failure, and nor is a call that it skipped.
fn is_failed_write(call: &CallState) -> bool {
    let Some(result) = call.result.as_ref().filter(|_| call.status == Status::Answered) else { return false };
    !call.read_only && result.0.is_error() && result.0.text() != AFTER_DENIAL
}
