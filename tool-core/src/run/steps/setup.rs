//! The part of a workflow's runner that travels with its tasks, so that a workflow can set it for each run.

use serde::{Deserialize, Serialize};

use crate::run::plan::Plan;
use crate::{Api, ToolChoice, json};

/// The tools that the workflow's runner has. A worker uses no other, though it may have more.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct ToolNames {
    own: Vec<String>,
    /// The entries of the server tools for the run's API.
    server: Vec<String>,
}

/// The settings of the workflow's runner that a request depends on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct RequestSettings {
    system: Option<String>,
    max_tokens: u32,
    #[serde(with = "StoredToolChoice")]
    tool_choice: ToolChoice,
    cache: bool,
    stream: bool,
    /// A JSON object.
    fields: String,
    max_turns: u32,
    max_repeats: u32,
    token_budget: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ToolChoice", rename_all = "snake_case")]
enum StoredToolChoice {
    Auto,
    None,
    Any,
    Tool(String),
}

impl ToolNames {
    pub fn of(plan: &Plan, api: Api) -> Self {
        let own = plan.tools.iter().map(|tool| tool.name().into()).collect();
        Self { own, server: plan.tools.server_tools(api.dialect()).map(String::from).collect() }
    }

    pub fn apply(&self, plan: &mut Plan, api: Api) {
        if *self != Self::of(plan, api) {
            let names: std::collections::HashSet<_> = self.own.iter().map(String::as_str).collect();
            let tools = plan.tools.clone().filter(|tool| names.contains(tool.name()));
            plan.tools = tools.with_only_server_tools(api.dialect(), &self.server);
        }
    }
}

impl RequestSettings {
    pub fn of(plan: &Plan) -> Self {
        let (&Plan { max_turns, max_repeats, token_budget, .. }, settings) = (plan, &plan.settings);
        Self {
            system: settings.system.clone(),
            max_tokens: settings.max_tokens,
            tool_choice: settings.tool_choice.clone(),
            cache: settings.cache,
            stream: settings.stream,
            fields: settings.fields.finish(),
            max_turns,
            max_repeats,
            token_budget,
        }
    }

    pub fn apply(self, plan: &mut Plan) {
        let Self { system, max_tokens, tool_choice, cache, stream, .. } = self;
        let fields = json::object(&self.fields).into_owned();
        plan.settings = crate::wire::Settings { system, max_tokens, tool_choice, cache, stream, fields };
        (plan.max_turns, plan.max_repeats, plan.token_budget) = (self.max_turns, self.max_repeats, self.token_budget);
    }
}
