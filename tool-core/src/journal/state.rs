//! What a journal's records add up to.

use super::record::{Record, Reply, Stop};
use crate::run::fingerprint;
use crate::run::machine::Progress;
use crate::run::turn::{Slot, Stage, Turn};
use crate::tool::BackgroundWrites;
use crate::{Conversation, End, Error, Outcome, json};

pub(super) struct State {
    /// The fingerprint of the starting conversation.
    pub start: String,
    /// Without the open turn.
    pub conversation: Conversation,
    pub finished_runs: usize,
    /// The last run, if it is unfinished.
    pub run: Option<RunState>,
    /// The last run, if it has finished and no record says that its caller knows.
    pub unacknowledged: Option<RunState>,
    /// Shared by all runs, since a write can outlive the one that started it.
    writes: BackgroundWrites,
}

pub(super) struct RunState {
    pub input: String,
    pub progress: Progress,
    pub turn: Option<Turn>,
    /// The limit on the text of a denial, from the runner that last asked for an approval.
    pub error_bytes: usize,
    turn_bytes: usize,
    unanswered: usize,
    stop: Option<Stop>,
    fatal: Option<Outcome>,
}

impl State {
    pub fn new(first: &Record) -> Result<Self, String> {
        let Record::Start { api, messages } = first else { return Err("it does not begin with a conversation".into()) };
        let conversation = Conversation::from_stored(*api, messages.get()).map_err(|error| error.to_string())?;
        let start = fingerprint(&conversation);
        Ok(Self {
            start,
            conversation,
            finished_runs: 0,
            run: None,
            unacknowledged: None,
            writes: BackgroundWrites::default(),
        })
    }

    /// Checks the conversation as a whole, with its open turn. A record is checked only by itself.
    pub fn check(&self) -> Result<(), Error> {
        match self.run.as_ref().and_then(|run| run.turn.as_ref()) {
            Some(turn) => turn.check_after(self.conversation.clone()),
            None => self.conversation.check(),
        }
    }

    /// Applies a record, or says why it cannot follow those before it.
    pub fn apply(&mut self, record: Record) -> Result<(), String> {
        let conversation = &mut self.conversation;
        match (record, &mut self.run) {
            (Record::User { key, input, message }, None) => {
                conversation.add_stored(&[message.get()], false).map_err(|error| error.to_string())?;
                let progress = Progress { key, writes: self.writes.clone(), ..Progress::default() };
                self.unacknowledged = None;
                self.run = Some(RunState {
                    input,
                    progress,
                    turn: None,
                    error_bytes: 0,
                    turn_bytes: 0,
                    unanswered: 0,
                    stop: None,
                    fatal: None,
                });
            }
            (Record::Reply(reply), Some(run)) if run.turn.is_none() => run.take(reply, conversation)?,
            (Record::Edit { messages }, None | Some(RunState { turn: None, .. })) => {
                *conversation =
                    Conversation::from_stored(conversation.api(), messages.get()).map_err(|error| error.to_string())?;
                conversation.add_round(&[], &[], true);
            }
            (Record::Waiting { call, arguments, error_bytes }, Some(run)) => {
                run.error_bytes = error_bytes;
                let slot = run.open_slot(call)?;
                slot.was_started |= slot.stage == Stage::Running;
                (slot.checked, slot.needs_approval, slot.stage) = (Some(arguments), true, Stage::Undecided);
            }
            (Record::Approved { call }, Some(run)) => match run.open_slot(call)? {
                slot if slot.stage == Stage::Undecided => (slot.approved, slot.stage) = (true, Stage::Waiting),
                _ => return Err("it approves a call that was not waiting".into()),
            },
            (Record::Started { call }, Some(run)) => run.open_slot(call)?.stage = Stage::Running,
            (Record::Denied { call, result }, Some(run)) => {
                run.open_slot(call)?.denied = true;
                run.answer(call, result.into(), conversation)?;
            }
            (Record::Result { call, result }, Some(run)) => run.answer(call, result.into(), conversation)?,
            (Record::End { stop, .. }, Some(run)) => {
                run.close_turn(conversation);
                run.stop = stop;
                self.unacknowledged = self.run.take().filter(|run| run.stop.is_some());
                self.finished_runs += 1;
            }
            (Record::Acknowledged {}, None) if self.unacknowledged.is_some() => self.unacknowledged = None,
            _ => return Err("it cannot follow the line before it".into()),
        }
        Ok(())
    }
}

impl RunState {
    /// Why the run is to end without another request, if that is known.
    pub fn end(&self) -> Option<End> {
        self.stop.clone().map(End::from).or_else(|| self.fatal.clone().map(End::Fatal))
    }

    fn take(&mut self, reply: Reply, conversation: &mut Conversation) -> Result<(), String> {
        let Reply { messages, calls, text, usage, stop, continues, carried, partial, turn_bytes } = reply;
        if carried.as_ref().is_some_and(|(_, value)| json::validate(value).is_err()) {
            return Err("`carried` is not JSON".into());
        }
        let messages = messages.iter().map(|message| message.get());
        (self.stop, self.turn_bytes, self.unanswered) = (stop, turn_bytes, calls.len());
        if calls.is_empty() {
            conversation.add_stored(&messages.collect::<Vec<_>>(), continues).map_err(|error| error.to_string())?;
        } else {
            let slots = calls.into_iter().map(Slot::new).collect();
            self.turn = Some(Turn::restore(conversation.api(), messages.map(String::from).collect(), slots)?);
        }
        let turns = self.progress.turns.saturating_add(1);
        self.progress =
            Progress { turns, usage, text, carried, partial, continues, ..std::mem::take(&mut self.progress) };
        Ok(())
    }

    fn open_slot(&mut self, index: usize) -> Result<&mut Slot, &'static str> {
        let slot = self.turn.as_mut().and_then(|turn| turn.slots.get_mut(index));
        slot.filter(|slot| !slot.is_answered()).ok_or("it names a call that is not open")
    }

    fn answer(&mut self, index: usize, outcome: Outcome, conversation: &mut Conversation) -> Result<(), &'static str> {
        let fatal = outcome.is_fatal().then(|| outcome.clone());
        self.open_slot(index)?.stage = Stage::Answered(outcome);
        (self.fatal, self.unanswered) = (self.fatal.take().or(fatal), self.unanswered - 1);
        if self.unanswered == 0 {
            self.close_turn(conversation);
        }
        Ok(())
    }

    fn close_turn(&mut self, conversation: &mut Conversation) {
        self.turn.take().into_iter().for_each(|turn| turn.close(conversation, self.turn_bytes));
    }
}
