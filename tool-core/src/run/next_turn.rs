//! The hooks that run before each request.

use std::fmt;
use std::sync::Arc;

use super::BoxFuture;
use super::plan::Plan;
use super::state::State;
use crate::tool::Values;
use crate::{Context, Conversation, Error, Model, Runner, ToolChoice, Toolset, Usage};

pub(super) type TurnHook = Arc<dyn Fn(NextTurn) -> BoxFuture<'static, Result<NextTurn, Error>> + Send + Sync>;

/// The request that a run is about to send, for a [hook](Runner::before_request) to read and change.
///
/// Changes to the conversation are kept. The other changes hold for this request and the calls in its reply, and the
/// next one starts from the runner's settings again.
#[non_exhaustive]
pub struct NextTurn {
    /// The conversation so far. It has to stay on its API, and leave the model something to answer.
    pub conversation: Conversation,
    /// The tools that the model may call, with their hooks and limits.
    pub tools: Toolset,
    /// The model to ask. It has to speak the conversation's API.
    pub model: Arc<dyn Model>,
    /// The system prompt.
    pub system: Option<String>,
    /// Whether the model has to call a tool in this reply.
    pub tool_choice: ToolChoice,
    /// Which reply of the run is being asked for, counted from 1.
    pub turn: u32,
    /// The run's tokens so far, with those of its sub-agents.
    pub usage: Usage,
    /// Holds the values that are attached to the run.
    pub context: Context,
    /// Whether the hooks have seen this turn before, and are asked again because its settings could not be stored.
    /// Make the same choices then. Changes to the conversation, and [`stop`](Self::stop), are ignored.
    pub is_repeat: bool,
    pub(super) stop: Option<String>,
}

impl NextTurn {
    /// Ends the run with [`End::Halted`](crate::End::Halted) and this reason. No later hook runs.
    pub fn stop(&mut self, reason: impl Into<String>) {
        self.stop = Some(reason.into()).filter(|_| !self.is_repeat);
    }
}

impl Runner {
    /// Adds a hook that runs before each request, after those added before it.
    ///
    /// An error from it ends the run with [`End::Failed`](crate::End::Failed). It does not run again for a request
    /// that is refused and sent again.
    ///
    /// ```
    /// use tool_core::Runner;
    ///
    /// fn read_first(runner: Runner) -> Runner {
    ///     runner.before_request(|mut next| async move {
    ///         if next.turn <= 2 {
    ///             next.tools = next.tools.read_only();
    ///         }
    ///         Ok(next)
    ///     })
    /// }
    /// ```
    #[must_use]
    pub fn before_request<F>(mut self, hook: impl Fn(NextTurn) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<NextTurn, Error>> + Send + 'static,
    {
        self.plan.hooks.push(Arc::new(move |next| Box::pin(hook(next))));
        self
    }
}

impl Plan {
    /// Runs the hooks on the request that `state` is at, or that its open turn came from.
    pub(super) fn run_hooks(
        &self,
        model: Arc<dyn Model>,
        state: &State,
        values: Values,
    ) -> impl Future<Output = Result<NextTurn, Error>> + use<> {
        let is_under_way = !state.calls.is_empty() || state.partial.is_some();
        let earlier = state.prepared.filter(|prepared| is_under_way || prepared.turns == state.turns);
        let (turns, usage) = earlier.map_or((state.turns, state.usage), |earlier| (earlier.turns, earlier.usage));
        let mut next = NextTurn {
            conversation: state.conversation.clone(),
            tools: self.tools.clone(),
            model,
            system: self.settings.system.clone(),
            tool_choice: self.tool_choice(turns == 0),
            turn: turns.saturating_add(1),
            usage,
            context: Context::of_call(String::new(), state.key.clone(), values),
            is_repeat: earlier.is_some() || is_under_way,
            stop: None,
        };
        let (hooks, is_repeat) = (self.hooks.clone(), next.is_repeat);
        async move {
            for hook in hooks {
                if next.stop.is_none() {
                    next = hook(next).await?;
                    next.is_repeat = is_repeat;
                }
            }
            Ok(next)
        }
    }
}

impl fmt::Debug for NextTurn {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("NextTurn").field("turn", &self.turn).field("usage", &self.usage).finish_non_exhaustive()
    }
}
