//! A provider that judges each request, makes up calls, is slow, is overloaded and cuts its streams.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tool_core::testing::{Reply, ScriptedModel};
use tool_core::{Api, ApiError, Error, Event, Model, Request, Retry, Stream, Toolset, async_trait};

use super::ledger::{AMENDED, AgentId, Record, World, agent_of, nap};
use super::{audit, streams};
use crate::judge::{self, list};

const ACTS: &str = "ok ok ok ok ok ok ok ok ok ok ok fail panic flood hang listen ask ask refuse garble invent";
const NAMES: &str =
    "read read read write write peek pay query query job job order extra extra scout scout worker worker";

pub struct Provider {
    api: Api,
    world: Arc<World>,
    /// The names of its runner's own tools.
    own: Vec<String>,
    /// Gives a reply its API's shape.
    script: ScriptedModel,
}

impl Provider {
    pub fn new(api: Api, world: Arc<World>, tools: &Toolset) -> Self {
        let own = tools.iter().map(|tool| tool.name().into()).collect();
        Self { api, world, own, script: ScriptedModel::new(api) }
    }

    /// Holds a request against the ledger. Returns its agent, and the tools that it lists.
    fn judge(&self, body: &Value) -> (AgentId, BTreeSet<String>) {
        let (history, mut state) = (judge::history(body), self.world.state());
        let (prompt, messages) = list(history).split_at(usize::from(history[0]["role"] == "system"));
        let first = messages[0].to_string();
        let id = agent_of(&first);
        state.check_alive(id);
        state.check_history(id, &messages.into());
        assert_eq!(first.contains(AMENDED), id.is_some_and(|n| state.calls[n].ruling == Some("amend")));
        assert_eq!(state.agent(id).fate, None, "{id:?} goes on after its end");

        let choice = state.agent(id).choice.clone();
        let prompts = json!([prompt, body["system"], body["instructions"], body["systemInstruction"]]);
        assert_eq!(audit::marks(&prompts), Vec::from_iter(choice.system.clone()));
        if choice.system.is_some() {
            state.count("hook sets the prompt");
        }
        let tools = list(body["tools"][0].get("functionDeclarations").unwrap_or(&body["tools"]));
        let name = |tool: &Value| tool.get("function").unwrap_or(tool)["name"].as_str().unwrap().to_owned();
        let kept = self.own.iter().filter(|name| !choice.removed.contains(&name.as_str())).cloned();
        let listed = kept.chain(choice.adds_extra.then(|| "extra".into())).collect();
        assert_eq!(tools.iter().map(name).collect::<BTreeSet<_>>(), listed);
        (id, listed)
    }

    /// Makes up a reply's calls, most of them to listed tools.
    fn invent(&self, agent: AgentId, listed: &BTreeSet<String>) -> Vec<Record> {
        let (world, is_cut_off) = (&self.world, self.world.one_in(25));
        let names: Vec<_> = NAMES.split(' ').filter(|name| listed.contains(*name) || world.one_in(8)).collect();
        let (acts, mut name) = (Vec::from_iter(ACTS.split(' ')), world.pick(&names));
        let run = world.state().run;
        let call = |_| {
            let act = world.pick(&acts);
            // Neighbours of one kind are what may overlap.
            if !world.one_in(4) {
                name = world.pick(&names);
            }
            let name = if act == "invent" { "invented" } else { name };
            let millis = match act {
                "hang" => 150 + world.below(3).pow(4) * 100,
                "listen" => world.below(4) * 25,
                _ => world.below(4) * 10,
            };
            Record { agent, run, name, act, millis, is_cut_off, is_listed: listed.contains(name), ..Record::default() }
        };
        (0..world.below(if agent.is_some() { 4 } else { 6 })).map(call).collect()
    }

    fn reply(&self, id: AgentId, first: usize, calls: &[Record]) -> Reply {
        let text = id.map_or("Let me see.".into(), |n| format!("Agent {n} speaking."));
        let reply = calls.iter().zip(first..).fold(Reply::new().text(text), |reply, (call, n)| {
            let garbled = [json!({ "n": format!("x{n}") }), json!({ "m": n }), json!(format!("{{\"m\":{n},\"n\":"))];
            let arguments = match call.act {
                "garble" => self.world.pick(&garbled),
                _ if call.is_agent() => json!({ "task": format!("Task {n}.") }),
                _ => json!({ "n": n }),
            };
            reply.call(call.name, arguments)
        });
        if calls.iter().any(|call| call.is_cut_off) { reply.cut_off() } else { reply }
    }

    /// Sends a reply as events. Its tokens count as they are reported, unless the stream fails.
    async fn stream(&self, id: AgentId, mut stream: Stream<'_>, body: &Value) -> Result<String, Error> {
        let (world, events, mut reported) = (&self.world, streams::events(self.api, body), [0; 2]);
        let is_cut = world.one_in(16);
        world.state().agent(id).shown = Some(String::new());
        for event in &events[..if is_cut { world.below(events.len() as u64) as usize } else { events.len() }] {
            nap(world.below(4)).await;
            stream.push(&event.to_string())?;
            let tokens = streams::tokens(event).unwrap_or(reported);
            world.state().spend(id, std::mem::replace(&mut reported, tokens), tokens);
        }
        world.state().agent(id).shown = None;
        world.state().spend(id, reported, [0; 2]);
        if is_cut {
            self.sabotage(id, "cut stream");
            return Err(stream.finish().expect_err("a cut stream passed for a whole one"));
        }
        world.count("whole stream");
        stream.finish()
    }

    fn sabotage(&self, id: AgentId, how: &'static str) {
        self.world.count(how);
        self.world.state().agent(id).fate = Some("failed");
    }
}

#[async_trait]
impl Model for Provider {
    fn api(&self) -> Api {
        self.api
    }

    fn name(&self) -> &str {
        "simulated"
    }

    async fn send(&self, request: Request<'_>) -> Result<String, Error> {
        let (world, (id, listed)) = (&self.world, self.judge(&serde_json::from_str(&request.body).unwrap()));
        nap(world.below(20)).await;
        if let Some(status) = ["429", "529"].get(world.below(60) as usize) {
            self.sabotage(id, status);
            return Err(Error::Api(ApiError::from_body(status.parse().unwrap(), "Try later.")));
        }

        // The numbers are taken now, since another agent's reply may come while this one streams.
        let calls = self.invent(id, &listed);
        let first = world.state().reserve(calls.len());
        let stream = request.is_stream().then(|| request.stream());
        let mut body = self.script.clone().then(self.reply(id, first, &calls)).send(request.clone()).await?;
        let whole = serde_json::from_str(&body).unwrap();
        if let Some(stream) = stream {
            // The script has shown the text already. A retry voids that, so only the stream's own text may be kept.
            request.emit(Event::Retry(Retry::Failed { error: "Again.".into(), delay: Duration::ZERO }));
            body = self.stream(id, stream, &whole).await?;
        }

        let mut state = world.state();
        state.spend(id, [0; 2], streams::tokens(&whole).unwrap());
        state.agent(id).replies += 1;
        state.agent(id).fate = calls.first().map_or(Some("done"), |call| call.is_cut_off.then_some("cut off"));
        for (call, n) in calls.into_iter().zip(first..) {
            state.calls[n] = Record { turn: first, is_made: true, ..call };
        }
        Ok(body)
    }
}
