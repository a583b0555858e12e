//! An assistant's turn whose calls are not all answered: which call may do what next.

use std::collections::VecDeque;

use crate::tool::job::Writes;
use crate::wire;
use crate::{Api, Call, Conversation, Decision, Error, Limits, Outcome, Toolset, text};

pub(crate) const NOT_STARTED: &str = "Not started: the run ended before this call's turn came.";
pub(crate) const INTERRUPTED: &str = "Interrupted: the run ended while this call was running. Its outcome is unknown.";
const AFTER_DENIAL: &str = "Not started: an earlier call in this turn was denied.";
const WRITE_RUNNING: &str = "Not started: an earlier call that makes changes timed out and is still running.";

#[derive(Clone, Debug)]
pub(crate) struct Turn {
    /// The assistant's messages.
    pub messages: wire::Turn,
    pub slots: Vec<Slot>,
    /// The calls whose answers the application has yet to be told of.
    pub unannounced: VecDeque<usize>,
    /// Every slot before this one is answered.
    first: usize,
    /// The first call that was denied.
    denial: Option<usize>,
    /// Whether a write has failed, and the writes after it have been answered.
    is_held_back: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Slot {
    /// With the name and arguments that the model sent.
    pub call: Call,
    /// The arguments that the tool gets, once they are checked.
    pub checked: Option<String>,
    /// Once set it stays, whatever a hook says when the call is admitted again.
    pub needs_approval: bool,
    pub approved: bool,
    pub denied: bool,
    /// Whether an earlier process started it and did not see it end.
    pub was_started: bool,
    pub stage: Stage,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Stage {
    Waiting,
    Admitting,
    Undecided,
    Asking,
    Ready,
    /// Its turn has come, and the driver may still be putting that on record.
    Starting,
    Running,
    Answered(Outcome),
}

/// What to do about a turn.
#[derive(Debug, PartialEq)]
pub(crate) enum Action {
    /// Check this call's arguments and ask the hooks.
    Admit(usize),
    /// Ask the approver.
    Ask(usize),
    Run(usize),
    /// Answer it without running it.
    Skip(usize, &'static str),
    /// This write has failed: answer the writes after it without running them.
    HoldBack(usize),
    /// Nothing, until something that is under way ends.
    Wait,
    Pause,
    Close,
}

pub(crate) struct Policy<'a> {
    pub limits: &'a Limits,
    pub has_approver: bool,
    pub writes: &'a Writes,
}

impl Slot {
    pub fn new(call: Call) -> Self {
        Self {
            call,
            checked: None,
            needs_approval: false,
            approved: false,
            denied: false,
            was_started: false,
            stage: Stage::Waiting,
        }
    }

    /// The call as the application sees it.
    pub fn shown(&self) -> Call {
        let Call { id, key, name, arguments, read_only } = &self.call;
        let arguments = self.checked.as_ref().unwrap_or(arguments).clone();
        Call { id: id.clone(), key: key.clone(), name: name.clone(), arguments, read_only: *read_only }
    }

    pub fn is_answered(&self) -> bool {
        matches!(self.stage, Stage::Answered(_))
    }

    /// Whether it is a write that was answered with an error. A denial, and what a denial skips, is no failure.
    fn is_failed_write(&self, after_denial: bool) -> bool {
        let Stage::Answered(outcome) = &self.stage else { return false };
        let is_denial = self.denied || (after_denial && outcome.text() == AFTER_DENIAL);
        !self.call.read_only && outcome.is_error() && !is_denial
    }

    /// Whether running it twice does no more than running it once.
    pub fn may_repeat(&self, tools: &Toolset) -> bool {
        tools.get(&self.call.name).is_some_and(|tool| tool.is_read_only() || tool.is_idempotent())
    }

    /// What it is answered with if the run ends now.
    pub fn last_word(&self) -> &'static str {
        if self.stage == Stage::Running || self.was_started { INTERRUPTED } else { NOT_STARTED }
    }
}

impl Turn {
    pub fn new(messages: wire::Turn, slots: Vec<Slot>) -> Self {
        Self { messages, slots, unannounced: VecDeque::new(), first: 0, denial: None, is_held_back: false }
    }

    /// A turn that was stored, if its calls are those of its messages.
    pub fn restore(api: Api, messages: Vec<String>, slots: Vec<Slot>) -> Result<Self, &'static str> {
        let messages = wire::Turn::new(messages);
        if slots.is_empty() || !messages.call_ids(api.wire())?.iter().eq(slots.iter().map(|slot| &slot.call.id)) {
            return Err("its calls are not those of its turn");
        }
        Ok(Self::new(messages, slots))
    }

    /// Checks that a conversation would still be sendable with this stored turn.
    pub fn check_after(&self, mut conversation: Conversation) -> Result<(), Error> {
        self.clone().close(&mut conversation, usize::MAX);
        conversation.check()
    }

    /// Makes a stored turn ready to go on with these tools. A call that was running runs again only if that is safe.
    pub fn reopen(&mut self, tools: &Toolset) {
        for index in 0..self.slots.len() {
            let slot = &mut self.slots[index];
            let tool = tools.get(&slot.call.name);
            slot.call.read_only = tool.is_some_and(|tool| tool.is_read_only());
            slot.was_started = slot.stage == Stage::Running || (slot.was_started && !slot.is_answered());
            if slot.was_started && !slot.may_repeat(tools) {
                self.answer(index, Outcome::error(INTERRUPTED));
            } else if !slot.is_answered() {
                slot.stage = Stage::Waiting;
            }
        }
    }

    /// The calls that have no decision yet.
    pub fn waiting(&self) -> Vec<Call> {
        self.slots.iter().filter(|slot| slot.stage == Stage::Undecided).map(Slot::shown).collect()
    }

    /// The place of the waiting call with this key.
    pub fn find_waiting(&self, key: &str) -> Result<usize, Error> {
        let index = self.slots.iter().position(|slot| slot.stage == Stage::Undecided && slot.call.key == key);
        index.ok_or_else(|| {
            Error::Conversation(crate::ConversationError::InvalidEdit(format!(
                "no call with the key `{}` is waiting",
                key.escape_debug()
            )))
        })
    }

    /// Calls start in the model's order, and only neighbours that are all `read_only` overlap.
    pub fn next(&mut self, policy: &Policy) -> Action {
        while let Some(slot) = self.slots.get(self.first).filter(|slot| slot.is_answered()) {
            if policy.limits.hold_back_writes && !self.is_held_back && slot.is_failed_write(self.denial.is_some()) {
                return Action::HoldBack(self.first);
            }
            self.denial = self.denial.or(slot.denied.then_some(self.first));
            self.first += 1;
        }
        let (mut running, mut after_denial) = (0, self.denial.is_some());
        for (index, slot) in self.slots.iter().enumerate().skip(self.first) {
            let is_write = !slot.call.read_only;
            match slot.stage {
                Stage::Answered(_) => after_denial |= slot.denied,
                Stage::Running if !is_write => running += 1,
                Stage::Starting | Stage::Running | Stage::Admitting | Stage::Asking => return Action::Wait,
                _ if running > 0 && (is_write || running >= policy.limits.calls_at_once) => return Action::Wait,
                _ if is_write && policy.writes.any_running() => return Action::Skip(index, WRITE_RUNNING),
                Stage::Waiting => return Action::Admit(index),
                Stage::Undecided if policy.has_approver => return Action::Ask(index),
                Stage::Undecided if running > 0 => return Action::Wait,
                // A stored pause could not know when that write ends, and would let the next one start.
                Stage::Undecided if policy.writes.any_running() => return Action::Skip(index, WRITE_RUNNING),
                Stage::Undecided => return self.look_ahead(index, policy.limits),
                Stage::Ready if after_denial && !slot.approved => return Action::Skip(index, AFTER_DENIAL),
                Stage::Ready => return Action::Run(index),
            }
        }
        if running > 0 { Action::Wait } else { Action::Close }
    }

    /// Before a pause, finds the later calls that need an approval too, so that all can be decided at once.
    fn look_ahead(&self, from: usize, limits: &Limits) -> Action {
        let mut after_refusal = false;
        for (index, slot) in self.slots.iter().enumerate().skip(from) {
            let may_be_held = limits.hold_back_writes && !slot.call.read_only;
            match slot.stage {
                _ if slot.approved || (may_be_held && after_refusal) => {}
                Stage::Waiting => return Action::Admit(index),
                Stage::Admitting => return Action::Wait,
                // Its early check failed. If it fails in its turn too, no later write runs, so none is asked about yet.
                Stage::Ready if slot.checked.is_none() => after_refusal |= may_be_held,
                _ => {}
            }
        }
        Action::Pause
    }

    /// Answers the writes after the one that failed. All are answered at once, so that none is left waiting for a yes.
    pub fn hold_back(&mut self, failed: usize, writes: &Writes) {
        // An unknown tool's name is whatever the model wrote.
        let name = text::to_name(&self.slots[failed].call.name, 64);
        let cause = format!("`{name}`, call {} of this turn, ended in an error.", failed + 1);
        let answer =
            if writes.any_running() { format!("{WRITE_RUNNING} {cause}") } else { format!("Not started: {cause}") };
        for index in failed + 1..self.slots.len() {
            if !self.slots[index].call.read_only && !self.slots[index].is_answered() {
                self.answer(index, Outcome::error(&answer));
            }
        }
        self.is_held_back = true;
    }

    pub fn answer(&mut self, index: usize, outcome: Outcome) {
        let slot = &mut self.slots[index];
        // A call that was to run again, and does not, may still have run the first time.
        let outcome =
            if slot.was_started && slot.stage != Stage::Running { Outcome::error(INTERRUPTED) } else { outcome };
        slot.stage = Stage::Answered(outcome);
        self.unannounced.push_back(index);
    }

    /// Applies a decision. An approved call goes on from `next`.
    pub fn decide(&mut self, index: usize, decision: Decision, next: Stage, error_bytes: usize) {
        let slot = &mut self.slots[index];
        match decision {
            Decision::Approve => (slot.approved, slot.stage) = (true, next),
            Decision::Deny(reason) => {
                slot.denied = true;
                let mut denial =
                    Outcome::error(format!("Denied: this call was not approved, and did not run. {reason}").trim_end());
                denial.cut(error_bytes);
                self.answer(index, denial);
            }
        }
    }

    /// Whether a call was admitted only to see if it needs an approval.
    pub fn is_ahead(&self, index: usize) -> bool {
        self.slots[self.first.min(index)..index].iter().any(|slot| slot.stage == Stage::Undecided)
    }

    /// Stores the turn with a result for each call, whatever became of it.
    pub fn close(self, conversation: &mut Conversation, turn_bytes: usize) {
        let answer = |slot: Slot| match slot.stage {
            Stage::Answered(outcome) => outcome,
            _ => Outcome::error(slot.last_word()),
        };
        let mut outcomes: Vec<_> = self.slots.into_iter().map(answer).collect();
        share(&mut outcomes, turn_bytes);

        conversation.add_turn(&self.messages, &outcomes, true);
    }
}

/// Cuts the longest results to one length, so that all together fit `bytes`.
fn share(outcomes: &mut [Outcome], mut bytes: usize) {
    let mut by_length: Vec<_> = outcomes.iter_mut().collect();
    by_length.sort_by_key(|outcome| outcome.text().len());
    let count = by_length.len();
    for (index, outcome) in by_length.into_iter().enumerate() {
        outcome.cut(bytes / (count - index));
        bytes = bytes.saturating_sub(outcome.text().len());
    }
}
