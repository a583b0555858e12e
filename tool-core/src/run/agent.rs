//! A runner as a tool.

use std::sync::Arc;

use serde_json::{Value, json};

use super::plan::Plan;
use super::state::INTERRUPTED;
use crate::tool::Body;
use crate::{Context, Decision, End, Error, Fatal, Outcome, Report, Runner, Tool, text};

impl Runner {
    /// Makes it a sub-agent: a tool that takes a `task`, runs it in a new conversation, and gives the final text.
    ///
    /// In a run it shares that run's token budget, listeners, approver, cancellation, values and journal. It is
    /// `read_only` if all its tools are and it has no [hook](Self::before_request) that could add others. Its timeout
    /// is its [time budget](Self::time_budget), if it has one.
    ///
    /// # Errors
    ///
    /// [`Error::Tool`] if the name is empty.
    pub fn into_tool(self, name: impl Into<String>, description: impl Into<String>) -> Result<Tool, Error> {
        let about = "The whole task, with all that is needed to do it. The agent sees nothing else.";
        let task = json!({ "type": "string", "description": about });
        let schema = json!({ "type": "object", "properties": { "task": task }, "required": ["task"], "additionalProperties": false });
        let runner = Arc::new(self);
        let alone = Arc::clone(&runner);
        let mut tool = Tool::from_schema_with(name, description, schema, move |arguments, context| {
            Arc::clone(&alone).run_alone(arguments, context)
        })?;
        let read_only = runner.plan.hooks.is_empty() && runner.plan.tools.iter().all(Tool::is_read_only);
        (tool.timeout, tool.body) = (runner.plan.time_budget, Body::Agent(runner));
        Ok(tool.read_only(read_only))
    }

    /// The runner that [`into_tool`](Self::into_tool) made this tool of.
    pub(super) fn of_tool(tool: &Tool) -> Option<&Self> {
        match &tool.body {
            Body::Agent(runner) => runner.downcast_ref(),
            _ => None,
        }
    }

    /// Does a task for a caller that is not a run, such as an MCP client. Nobody can approve a call then.
    async fn run_alone(self: Arc<Self>, arguments: Value, context: Context) -> Result<String, crate::error::BoxError> {
        let mut conversation = self.conversation();
        conversation.user(arguments["task"].as_str().unwrap_or_default())?;
        let run = self.run(&mut conversation).with_values(context.values().clone()).cancel_on(context.cancelled());
        match outcome(run.approver(|_| async { Decision::nobody() }).await, &self.plan) {
            outcome if outcome.is_fatal() => Err(Fatal::new(outcome.text()).into()),
            outcome if outcome.is_error() => Err(outcome.text().into()),
            outcome => Ok(outcome.content.text),
        }
    }
}

/// The result of the call that started a sub-agent.
pub(super) fn outcome(Report { end, text, .. }: Report, plan: &Plan) -> Outcome {
    let unfinished = |reason: &dyn std::fmt::Display| {
        let said = if text.trim().is_empty() {
            String::new()
        } else {
            format!(" Its last words: {}", text::excerpt(&text, 2_000))
        };
        Outcome::error(format!("The sub-agent did not finish: {reason}. It may have done part of its work.{said}"))
    };
    match end {
        End::Done if plan.answer.as_ref().is_some_and(|answer| answer.is_wrapped) => {
            let answer = crate::json::object(&text);
            Outcome::success(answer.members().find(|(name, _)| *name == "value").map_or(&*text, |(_, value)| value))
        }
        End::Done => Outcome::success(text),
        End::Fatal(outcome) => outcome,
        End::Cancelled => Outcome::error(INTERRUPTED),
        End::TimeBudget => unfinished(&"it timed out"),
        // A provider's error is for the application only.
        End::Failed(error) => unfinished(&"a request failed").because(error),
        end => unfinished(&end),
    }
}
