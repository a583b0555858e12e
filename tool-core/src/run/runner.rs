//! A model, its tools and the settings of its requests.

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;

use super::driver::Driver;
use super::machine::Lent;
use super::plan::Plan;
use super::state::State;
use super::{Model, Pause, Run, StalePause};
use crate::{Budget, Conversation, ToolChoice, Toolset, json};

/// Runs conversations on a model with tools. It holds no conversation, so one runner can serve many at once.
#[derive(Clone)]
pub struct Runner {
    pub(super) model: Arc<dyn Model>,
    pub(super) plan: Plan,
    pub(super) learned: Learned,
}

/// What a runner and its clones have learned from refusals: every run's [`Plan::refused`].
#[derive(Clone, Default)]
pub(super) struct Learned(Arc<Mutex<HashSet<u64>>>);

impl Learned {
    /// Learns what a run's plan knows, and tells it the rest.
    pub fn share_with(&self, plan: &mut Plan) {
        let mut known = super::listener::lock(&self.0);
        known.extend(&plan.refused);
        plan.refused.extend(&*known);
    }
}

impl Runner {
    /// A runner with the default settings.
    pub fn new(model: impl Model + 'static, tools: Toolset) -> Self {
        let model: Arc<dyn Model> = Arc::new(model);
        Self { plan: Plan::new(Some(Arc::clone(&model)), tools), model, learned: Learned::default() }
    }

    /// Puts other tools in place of its own. Clones share the model, so one can be made for each role or request.
    ///
    /// Hooks and limits belong to a toolset, so narrow the original to keep them.
    #[must_use]
    pub fn tools(mut self, tools: Toolset) -> Self {
        self.plan.tools = tools;
        self
    }

    /// Sets the system prompt. It is sent with each request, and not stored in the conversation.
    #[must_use]
    pub fn system(mut self, prompt: impl Into<String>) -> Self {
        self.plan.settings.system = Some(prompt.into()).filter(|prompt| !prompt.trim().is_empty());
        self
    }

    /// Sets the most tokens for one reply. The default is 16,000.
    #[must_use]
    pub fn max_tokens(mut self, tokens: u32) -> Self {
        self.plan.settings.max_tokens = tokens;
        self
    }

    /// Sets whether the model has to call a tool.
    #[must_use]
    pub fn tool_choice(mut self, choice: ToolChoice) -> Self {
        self.plan.settings.tool_choice = choice;
        self
    }

    /// Asks Anthropic to cache the prompt as it grows. The other providers do so unasked.
    #[must_use]
    pub fn cache(mut self, cache: bool) -> Self {
        self.plan.settings.cache = cache;
        self
    }

    /// Asks for streamed replies, whose text and thinking come as [events](crate::Event).
    #[must_use]
    pub fn stream(mut self, stream: bool) -> Self {
        self.plan.settings.stream = stream;
        self
    }

    /// Sets any other field of the request.
    ///
    /// An object's members join those of an object that the runner writes. Any other value replaces
    /// the runner's, and null leaves the field out. The messages, `tools` and `stream` cannot be set.
    #[must_use]
    pub fn field(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.plan.settings.fields.set(name.to_owned(), json::sorted(&value.into()));
        self
    }

    /// Sets the most replies in one run. The default is 50. The last one's calls still run.
    #[must_use]
    pub fn max_turns(mut self, turns: u32) -> Self {
        self.plan.max_turns = turns;
        self
    }

    /// Ends a run once one call has given the same result in this many turns. The default is 5, and 0 is no limit.
    ///
    /// The model is warned from half of that on. Calls to a [polled](crate::Tool::polled) tool do not count.
    #[must_use]
    pub fn max_repeats(mut self, turns: u32) -> Self {
        self.plan.max_repeats = turns;
        self
    }

    /// Sends no further request once a run and its sub-agents have used this many tokens, input and output together.
    #[must_use]
    pub fn token_budget(mut self, tokens: u64) -> Self {
        self.plan.token_budget = Some(tokens);
        self
    }

    /// Cancels a run after this long. A resumed run has the whole of it again.
    #[must_use]
    pub fn time_budget(mut self, time: Duration) -> Self {
        self.plan.time_budget = Some(time);
        self
    }

    /// Keeps the conversation within `budget` by removing its oldest rounds, for good. It is off by default.
    ///
    /// A conversation over the budget is cut to half of it. One that the provider finds too long is
    /// cut to half of its size and sent once more. [`History::trim`](crate::History::trim) says what stays.
    #[must_use]
    pub fn trim(mut self, budget: Budget) -> Self {
        self.plan.trim = Some(budget);
        self
    }

    /// An empty conversation for this model's API.
    pub fn conversation(&self) -> Conversation {
        Conversation::new(self.model.api())
    }

    /// Sends the conversation, answers the model's calls, and goes on until the run [ends](crate::End).
    pub fn run<'a>(&'a self, conversation: &'a mut Conversation) -> Run<'a> {
        self.drive(Lent::new(self.plan.clone(), conversation, |conversation| {
            State::new(conversation, crate::random::key())
        }))
    }

    /// Goes on from a pause. Calls that are still undecided pause it again, or go to the run's approver.
    ///
    /// # Errors
    ///
    /// If the conversation is not the one that was paused. The error hands the pause back.
    pub fn resume<'a>(&'a self, conversation: &'a mut Conversation, pause: Pause) -> Result<Run<'a>, StalePause> {
        let (mut state, denials) = pause.open(conversation)?;
        let mut run = Lent::new(self.plan.clone(), conversation, |conversation| {
            state.conversation = conversation;
            state
        });
        for event in denials {
            run.machine.emit(event);
        }
        Ok(self.drive(run))
    }

    /// Goes on from `state`, and appends each transition to `log`.
    #[cfg(feature = "journal")]
    pub(crate) async fn run_logged(
        &self,
        state: State,
        options: super::options::Options<'_>,
        log: &mut dyn super::driver::Log,
    ) -> super::Report {
        let mut machine = super::machine::Machine::new(self.plan.clone(), state);
        Driver::new(&mut machine, options, self.learned.clone(), Some(log)).drive().await
    }

    fn drive<'a>(&'a self, mut run: Lent<'a>) -> Run<'a> {
        Run::new(move |options| async move {
            Driver::new(&mut run.machine, options, self.learned.clone(), None).drive().await
        })
    }
}

impl fmt::Debug for Runner {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Runner")
            .field("model", &self.model.name())
            .field("tools", &self.plan.tools)
            .finish_non_exhaustive()
    }
}
