//! Writing a run's next request.

use super::Machine;
use crate::wire::{self, Spec};
use crate::{Conversation, ConversationError, End, Error, Event, Model, Note, ToolChoice, ToolError, text};

impl Machine {
    /// The body of the next request. If there can be none, the run is stopped.
    pub fn request(&mut self, model: &dyn Model) -> Option<String> {
        self.body_within_limits(model).map_err(|error| self.stop(End::Failed(error))).ok()
    }

    /// The body, after notes have replaced the files that the API is known to refuse in it.
    fn body_within_limits(&mut self, model: &dyn Model) -> Result<String, Error> {
        let (body, mut count) = (self.body(model)?, 0);
        let fit = |conversation: &mut Conversation| {
            count = conversation.fit_files(body.len());
            count > 0
        };
        if self.remedies.guess().is_some()
            || !self.state.conversation.exceeds_file_limits(body.len())
            || !self.edit(fit)
        {
            return Ok(body);
        }
        self.emit(Event::FilesRemoved { count });
        self.body(model)
    }

    /// The body of the next request, unless the provider is known to refuse it.
    fn body(&mut self, model: &dyn Model) -> Result<String, Error> {
        let conversation = self.remedies.guess().unwrap_or(&self.state.conversation);
        let (api, tools, settings) = (conversation.api(), &self.plan.tools, &self.plan.settings);
        if api != model.api() {
            return Err(ConversationError::OtherApi { conversation: api, model: model.api() }.into());
        } else if !conversation.awaits_model() {
            return Err(ConversationError::NothingToAnswer.into());
        }
        let (declared, too_complex) = (tools.definitions(api.dialect()), &self.plan.too_complex);
        let is_relaxed = !too_complex.is_empty() && too_complex.contains(&text::hash(declared.as_json()));
        let list = if is_relaxed { tools.relaxed_definitions(api.dialect()) } else { declared };
        if let Some(Note::Refused { reason }) = list.notes().iter().find(|note| matches!(note, Note::Refused { .. })) {
            return Err(ToolError::ListRefused(reason.clone()).into());
        }
        let is_first_turn = self.state.turns <= self.remedies.rejected_turns;
        let choice = match &settings.tool_choice {
            ToolChoice::Any | ToolChoice::Tool(_) if !is_first_turn => ToolChoice::Auto,
            ToolChoice::Tool(name) => ToolChoice::Tool(tools.listed_name(name, api.dialect())?),
            choice => choice.clone(),
        };
        let spec = Spec {
            settings,
            model: model.name(),
            tools: (!list.is_empty()).then_some((&list, choice)),
            output: self.plan.output.as_ref(),
            carried: self.carried(),
            is_first: self.state.turns == 0,
            breakpoints: conversation.breakpoints(),
            notice: self.remedies.notice.as_deref(),
        };
        let body = wire::body(api.wire(), &spec, conversation.joined());
        let not_strict = list.notes().iter().filter(|note| matches!(note, Note::NotStrict { .. })).count();
        self.remedies.sent_strict = !is_relaxed && not_strict < tools.iter().len();
        body
    }

    /// The field that the provider wants back, unless it has since refused it.
    pub(super) fn carried(&self) -> Option<&(String, String)> {
        self.state.carried.as_ref().filter(|_| !self.remedies.drops_carried)
    }
}
