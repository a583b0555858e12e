//! Turning a reply into a transition.

use super::Machine;
use crate::run::exchange::Received;
use crate::run::extract::NOT_UNICODE;
use crate::run::state::{Edit, Ending, Kind, NewCall, Replied, Traits, Transition};
use crate::wire::{self, CallIds, ParsedReply, StopReason};
use crate::{ApiError, Conversation, End, Error, Event, MessagePart, Usage, text};

impl Machine {
    /// Takes what came of a request, and returns the reply's tokens if there was one.
    ///
    /// `is_text_shown` says whether the listener has had the reply's text as it streamed.
    pub fn handle_reply(&mut self, body: Result<String, Error>, is_text_shown: bool) -> Option<Usage> {
        if !self.is_busy && self.plan.model.is_some() {
            return None;
        }
        let usage = match self.read(body) {
            Ok((reply, body)) => self.add_reply(reply, body, is_text_shown),
            Err(Error::Api(refusal)) => self.remedy(refusal).map(|()| None),
            Err(error) => Err(End::Failed(error)),
        };
        self.handle_request_end();
        usage.map_err(|end| self.stop(end)).ok()?
    }

    /// Stops waiting for a request, all of whose transitions have been applied.
    pub fn handle_request_end(&mut self) {
        self.is_busy = false;
        self.stop_if_ending();
    }

    /// Keeps what has come of a streamed reply that is given up: its tokens, and the text that the user has read.
    pub fn handle_interrupted_reply(&mut self, Received { text, usage }: Received) {
        if !self.is_busy || (text.trim().is_empty() && usage == Usage::default()) {
            return;
        }
        let (conversation, mut total) = (&self.state.conversation, self.state.usage);
        total += usage;
        let is_kept = !text.trim().is_empty() && conversation.takes_user();
        // Without the note the conversation would end with the model's own words, and could not be run again.
        let edit = is_kept.then(|| {
            let mut messages = conversation.api().wire().write_turn(&[MessagePart::Text(text.clone())]);
            messages.push(self.user_message(&"[Your reply was interrupted here.]".into()));
            Edit::append(conversation, &messages)
        });
        self.apply(Transition::Replied(Box::new(Replied { text, usage: total, ..Replied::default() })));
        if let Some(edit) = edit {
            self.apply(Transition::Edited(edit));
        }
        self.emit(Event::Usage(usage));
    }

    fn read(&self, body: Result<String, Error>) -> Result<(ParsedReply, String), Error> {
        let wire = self.state.conversation.api().wire();
        let body = match &self.state.partial {
            Some(partial) => wire.join_replies(partial, &body?)?,
            None => body?,
        };
        // An application that sends the requests itself has earlier ids that are not known here.
        let ids = CallIds::new(wire.rules(), self.state.conversation.call_ids()).random(self.plan.model.is_none());
        Ok((wire.read_reply(&body, &ids)?, body))
    }

    fn add_reply(&mut self, mut reply: ParsedReply, body: String, is_text_shown: bool) -> Result<Option<Usage>, End> {
        let (turn, wire) = (reply.take_turn(), self.state.conversation.api().wire());
        let unreadable = |reason: &str| End::Failed(Error::Reply(reason.into()));
        let ids = turn.call_ids(wire).map_err(unreadable)?;
        if ids.len() != reply.calls.len() {
            return Err(unreadable("its calls cannot be told apart"));
        }
        self.keep_guess();

        let ParsedReply { calls, text, mut stop, usage, carried, lasting, is_text_mended, .. } = reply;
        if is_text_mended
            && (self.plan.output.is_some() || (self.plan.answer.is_some() && calls.is_empty()))
            && stop == StopReason::Finished
        {
            stop = StopReason::Rejected(NOT_UNICODE.into());
        }
        let is_taken_back =
            |_: &_| wire.takes_lasting_field(self.plan.tools.definitions(wire.rules().dialect).as_json());
        let carried = carried.or_else(|| lasting.or(self.carried().cloned()).filter(is_taken_back));
        // The text of a reply in parts holds that of the earlier parts.
        let known = if self.state.partial.is_some() { self.state.text.len() } else { 0 };
        let new_text = text.get(known..).filter(|text| !text.is_empty() && !is_text_shown).map(String::from);
        let (messages, calls) = match stop != StopReason::Partial && !stop.is_discarded() {
            true => (turn, self.new_calls(ids, calls)),
            false => Default::default(),
        };
        let mut total = self.state.usage;
        total += usage;
        let mut replied = Replied {
            text: if self.state.continues { self.state.text.clone() + &text } else { text },
            usage: total,
            ending: ending(&stop, calls.is_empty()),
            continues: stop == StopReason::Paused && calls.is_empty(),
            carried,
            partial: (stop == StopReason::Partial).then_some(body),
            turn_bytes: self.plan.tools.current_limits().turn_bytes,
            result_bytes: self.plan.tools.current_limits().result_bytes,
            max_repeats: self.plan.max_repeats,
            messages,
            calls,
        };
        if let Some(text) = new_text {
            self.emit(Event::Text(text));
        }
        if self.plan.model.is_some() {
            self.emit(Event::Usage(usage));
        }

        // A turn that the server rejected is paid for like any other, and then counts as a refusal.
        if let StopReason::Rejected(message) = stop
            && self.state.turns.saturating_add(1) < self.plan.max_turns
            && self.remedy(ApiError { status: 200, message, code: None, request_id: None }).is_ok()
        {
            replied.ending = None;
            self.remedies.rejected_turns += 1;
        } else if replied.partial.is_none() {
            self.remedies = Default::default();
        }
        (self.remedies.drops_carried, self.trimming.was_refused) = (false, false);
        self.apply(Transition::Replied(Box::new(replied)));
        Ok(Some(usage))
    }

    fn new_calls(&self, ids: Vec<String>, calls: Vec<(String, String)>) -> Vec<NewCall> {
        let turn = self.state.turns.saturating_add(1);
        let new_call = |(index, (id, (name, arguments))): (usize, (String, (String, String)))| {
            // A pause that is tried again can lead to another call in the same place, which needs another key.
            let content = (text::hash(&name) ^ text::hash(&arguments)) as u32;
            let key = format!("{}-{turn}-{index}-{content:08x}", self.state.key);
            let own = self.plan.tools.get(&name);
            let answer = self.plan.answer.as_ref().and_then(|answer| answer.tools.get(&name)).filter(|_| own.is_none());
            let read_only = own.is_some_and(|tool| tool.is_read_only());
            let traits = match answer {
                Some(tool) => Traits { kind: Kind::Answer, ..Traits::of(tool) },
                None => own.map(Traits::of).unwrap_or_default(),
            };
            NewCall { id, key, name: own.map_or(name, |tool| tool.name().into()), arguments, read_only, traits }
        };
        ids.into_iter().zip(calls).enumerate().map(new_call).collect()
    }

    /// If the last reply is a summary that has to come first, removes the messages before it.
    pub(super) fn start_from_summary(&mut self) {
        let conversation = &self.state.conversation;
        let (api, mut earlier) = (conversation.api(), conversation.messages());
        let Some(last) = earlier.next_back().filter(|_| self.state.continues && conversation.len() > 1) else { return };
        if api.wire().parse(last).is_ok_and(|message| message.replaces_history()) {
            let (removed, mut summary) = (earlier.map(String::from).collect(), Conversation::new(api));
            summary.add_turn(&wire::Turn::new(vec![last.into()]), &[], true);
            self.replace_conversation(&summary);
            self.emit(Event::Trimmed(removed));
        }
    }
}

/// How a reply that stopped for this reason ends the run, if it does.
fn ending(stop: &StopReason, has_no_calls: bool) -> Option<Ending> {
    match stop {
        StopReason::Finished if has_no_calls => Some(Ending::Done),
        StopReason::Finished | StopReason::Paused | StopReason::Partial => None,
        StopReason::MaxTokens => Some(Ending::MaxTokens),
        StopReason::ContextFull => Some(Ending::ContextFull),
        StopReason::Unknown(reason) | StopReason::Rejected(reason) => Some(Ending::Stopped(reason.clone())),
        StopReason::Refused(reason) => Some(Ending::Refused(reason.clone())),
    }
}
