//! From what happens in a run to records.

use std::time::Duration;

use super::Journal;
use super::file::Durability;
use super::record::{Record, Reply, raw};
use super::unblock::unblock;
use crate::run::BoxFuture;
use crate::run::machine::{Machine, Progress};
use crate::run::recorder::{Happened, Recorder};
use crate::run::turn::{Slot, Stage};
use crate::{End, Error};

/// How long a sync waits for a thread of the blocking pool.
const POOL_PATIENCE: Duration = Duration::from_secs(1);

impl Recorder for Journal {
    fn record(&mut self, machine: &Machine, happened: Happened) {
        if self.refused.is_some() {
            return;
        }
        let error_bytes = machine.plan.tools.current_limits().error_bytes;
        let record = match happened {
            Happened::Reply(before) => Some(Record::Reply(of_reply(machine, before))),
            Happened::Edit => Some(Record::Edit { messages: raw(&machine.conversation().to_json()) }),
            Happened::Call(index) => {
                let slot = machine.slot(index).filter(|slot| self.is_news(index, slot, error_bytes));
                slot.and_then(|slot| of_call(index, slot, error_bytes))
            }
            Happened::End(End::Paused(_) | End::Failed(_)) => None,
            // A finished run that only gives its report again has its end on record.
            Happened::End(_) if !self.is_unfinished() => None,
            Happened::End(end) => Some(Record::End { reason: end.to_string(), stop: Some(end.into()) }),
            Happened::Reported => {
                self.reported_runs = self.state.finished_runs;
                None
            }
        };
        self.refused = match record {
            Some(end @ Record::End { .. }) => self.commit(end, Durability::Written).err(),
            record => record.and_then(|record| self.add(record).err()),
        };
    }

    fn sync(&mut self, is_urgent: bool) -> BoxFuture<'static, Result<(), Error>> {
        if let Some(error) = self.refused.take() {
            return Box::pin(std::future::ready(Err(error)));
        }
        let (sync, lost) = (self.log.sync(), self.log.failure(&"its sync was cut short"));
        let patience = if is_urgent { Duration::ZERO } else { POOL_PATIENCE };
        Box::pin(async move { unblock(sync, patience).await.unwrap_or(Err(lost)) })
    }
}

impl Journal {
    /// Whether a call's stage differs from the one on record. A resumed run passes through some again.
    fn is_news(&self, index: usize, slot: &Slot, error_bytes: usize) -> bool {
        let Some(run) = &self.state.run else { return false };
        let known = run.turn.as_ref().and_then(|turn| turn.slots.get(index));
        let is_same = |known: &Slot| match (&known.stage, &slot.stage) {
            (Stage::Running, Stage::Starting) => true,
            (Stage::Undecided, Stage::Undecided) => known.checked == slot.checked && run.error_bytes == error_bytes,
            (known, stage) => known == stage,
        };
        known.is_some_and(|known| !known.is_answered() && !is_same(known))
    }
}

pub(super) fn of_call(call: usize, slot: &Slot, error_bytes: usize) -> Option<Record> {
    match &slot.stage {
        Stage::Undecided => Some(Record::Waiting { call, arguments: slot.shown().arguments, error_bytes }),
        Stage::Ready => Some(Record::Approved { call }),
        Stage::Starting => Some(Record::Started { call }),
        Stage::Answered(outcome) if slot.denied => Some(Record::Denied { call, result: outcome.into() }),
        Stage::Answered(outcome) => Some(Record::Result { call, result: outcome.into() }),
        Stage::Waiting | Stage::Admitting | Stage::Asking | Stage::Running => None,
    }
}

fn of_reply(machine: &Machine, before: usize) -> Reply {
    let conversation = machine.conversation();
    let messages = match &machine.turn {
        Some(turn) => turn.messages.messages().iter().map(|json| raw(json)).collect(),
        None => conversation.messages().rev().take(conversation.len() - before).rev().map(raw).collect(),
    };
    let Progress { text, usage, carried, partial, continues, .. } = machine.progress.clone();
    Reply {
        messages,
        calls: machine.turn.iter().flat_map(|turn| &turn.slots).map(|slot| slot.call.clone()).collect(),
        text,
        usage,
        stop: machine.end.as_ref().map(Into::into),
        continues,
        carried,
        partial,
        turn_bytes: machine.plan.tools.current_limits().turn_bytes,
    }
}
