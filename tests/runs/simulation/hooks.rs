//! Hooks that change each request at random, and make the same choices when they are asked again.

use tool_core::{Error, MessagePart, NextTurn, Outcome, Runner, Tool};

use super::ledger::{AgentId, Attempt, World, agent_of, nap};

pub const ELIDED: &str = "Elided.";

/// What the hooks chose for one request.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    pub removed: &'static [&'static str],
    pub adds_extra: bool,
    pub system: Option<String>,
    /// The tokens that they were shown.
    usage: [u64; 2],
}

pub fn add(runner: Runner, extra: Tool) -> Runner {
    runner.before_request(choose).before_request(move |next| std::future::ready(apply(next, extra.clone())))
}

fn key(next: &NextTurn) -> (String, u32) {
    (next.context.key().into(), next.turn)
}

/// The first hook. It waits only at its start, so what it notes is not lost to a cancellation.
async fn choose(mut next: NextTurn) -> Result<NextTurn, Error> {
    let world = next.context.get::<Attempt>().unwrap().world.clone();
    nap(world.below(3)).await;
    let id = agent_of(next.conversation.messages().next().unwrap());
    let usage = [next.usage.input_tokens, next.usage.output_tokens];
    let earlier = world.state().choices.get(&key(&next)).map(|choice| choice.usage);
    assert_eq!(earlier, next.is_repeat.then_some(usage), "turn {} of {id:?}", next.turn);
    if next.is_repeat {
        world.count("hook repeats");
        next.conversation.user("<ignored>")?;
        return Ok(next);
    }
    assert_eq!(usage, world.state().agent(id).spent);
    if world.one_in(60) {
        world.count("hook fails");
        world.state().agent(id).fate = Some("failed");
        return Err(Error::Setting("The hook broke.".into()));
    }

    if world.one_in(4) {
        elide(&world, id, &mut next)?;
    }
    if world.one_in(3) {
        let mut state = world.state();
        let mark = state.new_mark("note");
        next.conversation.user(&mark)?;
        state.agent(id).marks.push(mark);
        state.count("hook adds a message");
    }
    if world.one_in(30) {
        world.state().agent(id).fate = Some("halted");
        next.stop("Enough.");
    }
    let removed = world.pick::<&[&str]>(&[&[], &[], &[], &["write", "pay", "worker"], &["read", "job", "scout"]]);
    let system = world.one_in(3).then(|| world.state().new_mark("prompt"));
    let (choice, mut state) = (Choice { removed, adds_extra: world.one_in(2), system, usage }, world.state());
    state.agent(id).choice = choice.clone();
    state.choices.insert(key(&next), choice);
    Ok(next)
}

/// Replaces the agent's first result, once the model has read it.
fn elide(world: &World, id: AgentId, next: &mut NextTurn) -> Result<(), Error> {
    let mut state = world.state();
    let Some(call) =
        state.calls.iter_mut().find(|call| call.is_made && call.agent == id).filter(|call| call.told.is_some())
    else {
        return Ok(());
    };
    let is_result = |part: &MessagePart| matches!(part, MessagePart::Result { .. });
    let view = next.conversation.view();
    let first = view.iter().enumerate().find_map(|(at, message)| Some((at, message.parts.iter().position(is_result)?)));
    let (message, part) = first.unwrap();
    call.is_elided = true;
    state.count("hook edits a result");
    next.conversation.replace_result(message, part, &Outcome::success(ELIDED))
}

/// The second hook, which has nothing to go by unless the first has run.
fn apply(mut next: NextTurn, extra: Tool) -> Result<NextTurn, Error> {
    let choice = next.context.get::<Attempt>().unwrap().world.state().choices[&key(&next)].clone();
    if !choice.removed.is_empty() {
        next.tools = next.tools.filter(|tool| !choice.removed.contains(&tool.name()));
    }
    if choice.adds_extra {
        next.tools = next.tools.with(extra)?;
    }
    if choice.system.is_some() {
        next.system = choice.system;
    }
    Ok(next)
}
