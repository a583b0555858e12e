//! The tools, and the tree of agents that has them.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;
use tool_core::{Call, Context, Hook, Runner, Tool, Toolset, Verdict, async_trait};

use super::hooks;
use super::ledger::{Attempt, World, nap, number};
use super::provider::Provider;
use crate::support::{APIS, SECRET};

const TIMEOUT: Duration = Duration::from_millis(100);
const GRACE: Duration = Duration::from_millis(40);
pub const AGENT_TIME: Duration = Duration::from_millis(250);
pub const AGENT_TURNS: u32 = 3;

/// The tools that all worlds share.
#[derive(Clone)]
pub struct Kit {
    tools: Toolset,
    /// A write that only a hook adds.
    extra: Tool,
}

impl Kit {
    pub fn new() -> Self {
        let schema =
            json!({ "properties": { "n": { "type": "integer" }, "v": { "type": "string" } }, "required": ["n"] });
        let function = |name| Tool::from_schema_with(name, "Act.", schema.clone(), act).unwrap();
        let external = |name| Tool::external(name, "Act.", schema.clone()).unwrap();
        let tools = [
            function("read").read_only(true),
            function("write"),
            function("peek").read_only(true).confirm(true),
            function("pay").confirm(true),
            external("query").read_only(true),
            external("job"),
            external("order").confirm(true),
        ];
        let tools = tools.into_iter().try_fold(Toolset::new(), Toolset::with).unwrap().hook(Policy).limits(|limits| {
            (limits.timeout, limits.grace, limits.calls_at_once) = (TIMEOUT, GRACE, 3);
            (limits.result_bytes, limits.turn_bytes) = (500, 1200);
        });
        Self { tools, extra: function("extra") }
    }

    /// An agent with those below it. A scout only reads, so it has no hooks and no worker.
    pub fn runner(&self, world: &Arc<World>, depth: usize, is_scout: bool) -> Runner {
        let mut tools = if is_scout { self.tools.clone().read_only() } else { self.tools.clone() };
        for name in ["scout", "worker"].into_iter().filter(|name| depth < 2 && (*name == "scout" || !is_scout)) {
            let agent = self.runner(world, depth + 1, name == "scout").max_turns(AGENT_TURNS).time_budget(AGENT_TIME);
            tools = tools.with(agent.into_tool(name, "Delegate.").unwrap()).unwrap();
        }
        let provider = Provider::new(world.pick(&APIS), world.clone(), &tools);
        let runner = Runner::new(provider, tools).stream(world.one_in(2));
        if is_scout || world.one_in(4) { runner } else { hooks::add(runner, self.extra.clone()) }
    }
}

async fn act(arguments: Value, context: Context) -> anyhow::Result<String> {
    let (attempt, began) = (context.get::<Attempt>().unwrap(), Instant::now());
    let n = arguments["n"].as_u64().unwrap() as usize;
    let (act, millis) = {
        let mut state = attempt.world.state();
        state.start(n, &arguments.to_string());
        (state.calls[n].act, state.calls[n].millis)
    };
    if act == "listen" {
        context.cancelled().await;
    }
    nap(millis).await;
    let limit = if act == "listen" { TIMEOUT + GRACE } else { TIMEOUT };
    let in_time = began.elapsed() <= limit && !attempt.is_over();
    attempt.world.state().calls[n].ended_in_time = Some(in_time);
    if in_time && began.elapsed() >= TIMEOUT {
        attempt.world.count("result in the grace");
    }
    match act {
        "fail" => Err(anyhow::anyhow!(SECRET).context(format!("failed {n}."))),
        // Unlike `panic!`, this prints nothing.
        "panic" => std::panic::resume_unwind(Box::new(SECRET)),
        "flood" => Ok(format!("did {n}.{}", "é".repeat(2000))),
        _ => Ok(format!("did {n}.")),
    }
}

struct Policy;

#[async_trait]
impl Hook for Policy {
    async fn before(&self, call: &mut Call, context: &Context) -> Verdict {
        let Attempt { world, .. } = context.get().unwrap();
        nap(world.below(3)).await;
        let act = world.state().calls[number(call.arguments())].act;
        match act {
            "ask" => Verdict::Ask,
            "refuse" => Verdict::Refuse("Policy.".into()),
            _ => Verdict::Allow,
        }
    }
}
