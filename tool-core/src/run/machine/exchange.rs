//! The machine's side of talking to the model: writing a request, and taking in what came of it.

use super::remedies::Remedies;
use super::{Machine, Plan, Replied};
use crate::run::turn::{Slot, Turn};
use crate::wire::{self, CallIds, ParsedReply, Spec, StopReason};
use crate::{ApiError, Call, Conversation, End, Error, Event, Model, Note, ToolChoice};

impl Machine<'_> {
    /// The body of the next request. If there can be none, the run is stopped.
    pub fn request_for(&mut self, model: &dyn Model) -> Option<String> {
        let api = self.conversation.api();
        let body = if api == model.api() {
            self.request_within_limits(model.name())
        } else {
            Err(Error::Conversation(crate::ConversationError::InvalidEdit(format!(
                "the conversation is for {api}, and the model speaks {}",
                model.api()
            ))))
        };
        body.map_err(|error| self.stop(End::Failed(error))).ok()
    }

    /// The body, after notes have replaced the files that the API is known to refuse in it.
    fn request_within_limits(&mut self, model: &str) -> Result<String, Error> {
        let (body, mut count) = (self.request(model)?, 0);
        if !self.conversation.exceeds_file_limits(body.len()) {
            return Ok(body);
        }
        self.edit(|conversation| {
            count = conversation.fit_files(body.len());
            count > 0
        });
        if count == 0 {
            return Ok(body);
        }
        self.changes.events.push(Event::FilesRemoved(count));
        self.request(model)
    }

    /// The body of the next request, unless the provider is known to refuse it.
    pub fn request(&mut self, model: &str) -> Result<String, Error> {
        let (api, Plan { tools, settings, output, .. }) = (self.conversation.api(), self.plan);
        if !self.conversation.awaits_model() {
            return Err(Error::Conversation(crate::ConversationError::InvalidEdit(
                "the model has nothing to answer; add a user's message first".into(),
            )));
        }
        let declared = tools.definitions(api.dialect());
        let is_relaxed = self.plan.learned.is_too_complex(&declared);
        let list = if is_relaxed { tools.relaxed_definitions(api.dialect()) } else { declared };
        if let Some(note) = list.notes().iter().find(|note| matches!(note, Note::Refused { .. })) {
            return Err(Error::Tool(note.to_string()));
        }
        self.remedies.was_sent = true;
        self.remedies.sent_strict = !is_relaxed
            && list.notes().iter().filter(|note| matches!(note, Note::NotStrict { .. })).count() < tools.iter().len();
        let choice = match &settings.tool_choice {
            ToolChoice::Any | ToolChoice::Tool(_) if self.progress.turns > self.rejected_turns => ToolChoice::Auto,
            ToolChoice::Tool(name) => ToolChoice::Tool(tools.listed_name(name, api.dialect())?),
            choice => choice.clone(),
        };
        let tools = (!list.is_empty()).then_some((&list, choice));
        let spec = Spec {
            settings,
            model,
            tools,
            output: output.as_ref(),
            carried: self.progress.carried.as_ref(),
            is_first: self.progress.turns == 0,
            breakpoints: self.conversation.breakpoints(),
            notice: self.remedies.notice.as_deref(),
        };
        wire::body(api.wire(), &spec, self.conversation.joined())
    }

    pub fn replied(&mut self, body: Result<String, Error>) -> Replied {
        let wire = self.conversation.api().wire();
        let body = body.and_then(|body| match &self.progress.partial {
            Some(partial) => wire.join_replies(partial, &body),
            None => Ok(body),
        });
        let ids = CallIds::new(wire.rules(), self.conversation.call_ids()).random(self.plan.random_ids);
        match body.and_then(|body| Ok((wire.read_reply(&body, &ids)?, body))) {
            Ok((reply, body)) => self.take_or_ask_again(reply, body),
            Err(error) => self.recover(error),
        }
    }

    /// If the last reply is a summary that has to come first, removes the messages before it and returns them.
    pub(super) fn start_from_summary(&mut self) -> Option<Vec<String>> {
        let (api, earlier) = (self.conversation.api(), self.conversation.len().checked_sub(1)?);
        let last = self.conversation.messages().next_back().filter(|_| self.progress.continues && earlier > 0)?;
        let summary = api.wire().parse(last).ok().filter(|message| message.replaces_history())?;
        let mut rest = Conversation::new(api);
        rest.add_round(&[summary], &[], true);
        self.trimming.measure_again();
        Some(std::mem::replace(self.conversation, rest).messages().take(earlier).map(String::from).collect())
    }

    fn take(&mut self, mut reply: ParsedReply, body: String) -> Replied {
        let turn = reply.take_turn();
        let ParsedReply { calls, text, mut stop, usage, carried, lasting, is_text_mended, .. } = reply;
        let wire = self.conversation.api().wire();
        let ids = match turn.call_ids(wire) {
            Ok(ids) => ids,
            Err(reason) => return self.recover(Error::Reply(reason.into())),
        };
        if ids.len() != calls.len() {
            return self.recover(Error::Reply("its calls cannot be told apart".into()));
        }

        if is_text_mended && self.plan.output.is_some() && stop == StopReason::Finished {
            stop = StopReason::Rejected(crate::run::extract::NOT_UNICODE.into());
        }
        let takes_back = |_: &_| wire.takes_lasting_field(self.plan.tools.definitions(wire.rules().dialect).as_json());
        let carried = carried.or_else(|| lasting.or(self.progress.carried.take()).filter(takes_back));

        self.trimming.was_refused = false;
        let progress = &mut self.progress;
        let known = if progress.partial.is_some() { progress.text.len() } else { 0 };
        let fresh = text.len().saturating_sub(known);
        progress.text = if progress.continues { std::mem::take(&mut progress.text) + &text } else { text };
        (progress.turns, progress.carried) = (progress.turns + 1, carried);
        progress.usage += usage;
        self.progress.continues = stop == StopReason::Paused && calls.is_empty();
        self.progress.partial = (stop == StopReason::Partial).then_some(body);

        let is_stored = stop != StopReason::Partial && !stop.is_discarded();
        if is_stored && calls.is_empty() {
            self.conversation.add_turn(&turn, &[], self.progress.continues);
        } else if is_stored {
            let slots = ids.into_iter().zip(calls).enumerate().map(|(index, (id, (name, arguments)))| {
                // A pause that is tried again can lead to another call in the same place.
                let content = (crate::text::hash(&name) ^ crate::text::hash(&arguments)) as u32;
                let key = format!("{}-{}-{index}-{content:08x}", self.progress.key, self.progress.turns);
                let tool = self.plan.tools.get(&name);
                let read_only = tool.is_some_and(|tool| tool.is_read_only());
                Slot::new(Call { id, key, name: tool.map_or(name, |tool| tool.name().into()), arguments, read_only })
            });
            self.turn = Some(Turn::new(turn, slots.collect()));
        }
        let cut = "Not run: the reply was cut off, so this call may be incomplete.";
        match stop {
            StopReason::Finished if self.turn.is_none() => self.stop(End::Done),
            StopReason::Finished | StopReason::Paused | StopReason::Partial => {}
            StopReason::MaxTokens => self.stop_saying(End::MaxTokens, cut),
            StopReason::ContextFull => self.stop_saying(End::ContextFull, cut),
            StopReason::Unknown(reason) | StopReason::Rejected(reason) => {
                self.stop_saying(
                    End::Stopped(reason),
                    "Not run: the provider stopped the reply, so this call may be incomplete.",
                );
            }
            StopReason::Refused(reason) => self.stop(End::Refused(reason)),
        }
        Replied::Read(usage, fresh)
    }

    /// A turn that the server rejected is paid for like any other, and then counts as a refusal.
    fn take_or_ask_again(&mut self, reply: ParsedReply, body: String) -> Replied {
        let rejection = if let StopReason::Rejected(reason) = &reply.stop { Some(reason.clone()) } else { None };
        self.remedies.keep_guess();
        let replied = self.take(reply, body);
        let may_go_on = matches!(self.end, Some(End::Stopped(_))) && self.progress.turns < self.plan.max_turns;
        let refusal = rejection.map(|message| ApiError { status: 200, message, code: None, request_id: None });
        if may_go_on && refusal.is_some_and(|refusal| self.remedy(refusal).is_ok()) {
            (self.end, self.rejected_turns) = (None, self.rejected_turns + 1);
        } else if self.progress.partial.is_none() {
            self.remedies = Remedies::default();
        }
        replied
    }

    fn recover(&mut self, error: Error) -> Replied {
        let remedied = match error {
            Error::Api(refusal) => self.remedy(refusal),
            error => Err(End::Failed(error)),
        };
        let Err(end) = remedied else { return Replied::Again };
        self.stop(end);
        Replied::Failed
    }
}
