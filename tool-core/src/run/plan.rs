//! The model, tools and settings that a run goes by.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::next_turn::TurnHook;
use super::output::AnswerType;
use super::state::{CallState, Kind};
use crate::wire::Settings;
use crate::{Budget, Model, ToolChoice, Toolset};

/// The model, tools and settings that a run goes by. Each run has its own copy, and none of it is stored.
#[derive(Clone)]
pub(super) struct Plan {
    /// `None` if the application sends the requests itself.
    pub model: Option<Arc<dyn Model>>,
    pub tools: Toolset,
    pub settings: Settings,
    pub hooks: Vec<TurnHook>,
    pub max_turns: u32,
    pub max_repeats: u32,
    pub token_budget: Option<u64>,
    pub time_budget: Option<Duration>,
    pub trim: Option<Budget>,
    /// For a request without tools, the schema that the reply must fit, and whether it is strict.
    pub output: Option<(String, bool)>,
    /// For a run with tools, the type of its final answer.
    pub answer: Option<Arc<AnswerType>>,
    /// What providers have refused: the hashes of tool lists that they could not compile as strict, and of the names
    /// of models that take no structured output beside tools.
    pub refused: HashSet<u64>,
}

impl Plan {
    pub fn new(model: Option<Arc<dyn Model>>, tools: Toolset) -> Self {
        Self {
            model,
            tools,
            settings: Settings::default(),
            hooks: Vec::new(),
            max_turns: 50,
            max_repeats: 5,
            token_budget: None,
            time_budget: None,
            trim: None,
            output: None,
            answer: None,
            refused: HashSet::new(),
        }
    }

    /// The runner's tool choice. One that forces a call holds only for the first reply.
    pub fn tool_choice(&self, is_first_turn: bool) -> ToolChoice {
        match &self.settings.tool_choice {
            ToolChoice::Any | ToolChoice::Tool(_) if !is_first_turn => ToolChoice::Auto,
            choice => choice.clone(),
        }
    }

    /// The toolset that has this call's tool.
    pub fn tools_for(&self, call: &CallState) -> &Toolset {
        self.answer.as_ref().filter(|_| call.traits.kind == Kind::Answer).map_or(&self.tools, |answer| &answer.tools)
    }
}
