//! Asking for a final answer of a given type, and sending back one that does not fit.

use super::Machine;
use crate::run::output::ANSWER_TOOL;
use crate::run::state::{Edit, Transition};
use crate::{End, Error, Model, Toolset, definitions, text};

/// How many answers are sent back to the model with their faults.
const MAX_CORRECTIONS: usize = 2;

/// What a request lists, so that the model can give the final answer.
#[derive(Clone)]
pub(super) struct Listing {
    pub tools: Toolset,
    /// The schema for the provider's structured output, and whether it is strict. If `None`, the tools have the
    /// answer tool.
    pub output: Option<(String, bool)>,
}

impl Machine {
    /// The tools and the output schema of a request to this model. They are worked out once for each plan.
    pub(super) fn listing(&mut self, model: &dyn Model) -> Result<Listing, Error> {
        let tools = self.plan.tools.clone();
        let Some(answer) = &self.plan.answer else { return Ok(Listing { tools, output: self.plan.output.clone() }) };
        if let Some(listing) = &self.listing {
            return Ok(listing.clone());
        }
        let (api, mut budget) = (model.api(), tools.current_budget());
        let may_work =
            api.wire().has_output_with_tools(model.name()) && !self.plan.refused.contains(&text::hash(model.name()));
        let output =
            may_work.then(|| definitions::output_schema(api.dialect(), &answer.schema, &mut budget).ok()).flatten();
        let tools = if output.is_some() { tools.strict_budget(budget) } else { tools.with(answer.tools.clone())? };
        Ok(self.listing.insert(Listing { tools, output }).clone())
    }

    /// Whether the last request asked for the final answer through the provider's structured output.
    pub(super) fn asks_for_output(&self) -> bool {
        self.listing.as_ref().is_some_and(|listing| listing.output.is_some())
    }

    /// Checks the final answer. If it has faults, this asks the model for another or ends the run, and returns true.
    pub(super) fn reject_answer(&mut self, may_go_on: bool) -> bool {
        let Some(faults) = self.plan.answer.as_ref().and_then(|answer| (answer.check)(&self.state.text)) else {
            return false;
        };
        if !may_go_on || self.state.answer_faults.len() >= MAX_CORRECTIONS {
            self.end = Some(End::InvalidAnswer(faults));
            return true;
        }
        let how = format!("Call `{ANSWER_TOOL}` if that tool is listed, and otherwise reply with only the JSON.");
        let message = format!("Your final answer does not fit its schema:\n{}\n{how}", text::excerpt(&faults, 4_000));
        let edit = Edit::append(&self.state.conversation, &[self.user_message(&message.into())]);
        self.end = None;
        self.apply(Transition::Corrected { edit, faults });
        true
    }

    /// The faults of the last call to the answer tool, if the model has had all its tries.
    pub(super) fn last_of_too_many_faults(&self) -> Option<&str> {
        self.state.answer_faults.get(MAX_CORRECTIONS..)?.last().map(String::as_str)
    }
}
