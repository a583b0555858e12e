//! Writing a run's next request.

use super::Machine;
use super::answer::Listing;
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
        let Listing { tools, output } = self.listing(model)?;
        let conversation = self.remedies.guess().unwrap_or(&self.state.conversation);
        let (api, settings) = (conversation.api(), &self.plan.settings);
        if api != model.api() {
            return Err(ConversationError::OtherApi { conversation: api, model: model.api() }.into());
        } else if !conversation.awaits_model() {
            return Err(ConversationError::NothingToAnswer.into());
        }
        let (declared, refused) = (tools.definitions(api.dialect()), &self.plan.refused);
        let is_relaxed = !refused.is_empty() && refused.contains(&text::hash(declared.as_json()));
        let list = if is_relaxed { tools.relaxed_definitions(api.dialect()) } else { declared };
        if let Some(Note::Refused { reason }) = list.notes().iter().find(|note| matches!(note, Note::Refused { .. })) {
            return Err(ToolError::ListRefused(reason.clone()).into());
        }
        // The choice that the hooks have left is for this very request.
        let choice =
            match self.plan.tool_choice(self.hooked_at.is_some() || self.state.turns <= self.remedies.rejected_turns) {
                ToolChoice::Tool(name) => ToolChoice::Tool(tools.listed_name(&name, api.dialect())?),
                choice => choice,
            };
        let spec = Spec {
            settings,
            model: model.name(),
            tools: (!list.is_empty()).then_some((&list, choice)),
            output: output.as_ref(),
            carried: self.carried(),
            is_first: self.state.turns == 0,
            breakpoints: conversation.breakpoints(),
            notice: self.remedies.notice.as_deref(),
        };
        let body = wire::body(api.wire(), &spec, conversation.joined());
        let not_strict = list.notes().iter().filter(|note| matches!(note, Note::NotStrict { .. })).count();
        self.remedies.strict_list = (!is_relaxed && not_strict < tools.iter().len()).then_some(list);
        body
    }

    /// The field that the provider wants back, unless it has since refused it.
    pub(super) fn carried(&self) -> Option<&(String, String)> {
        self.state.carried.as_ref().filter(|_| !self.remedies.drops_carried)
    }
}
