//! A provider that makes up calls, is slow, is overloaded and cuts its streams.

use std::sync::Arc;

use serde_json::{Value, json};
use tool_core::testing::{Reply, ScriptedModel};
use tool_core::{Api, ApiError, Error, Model, Request, async_trait};

use super::ledger::{NAMES, Record, World, nap};
use super::streams;
use crate::judge;

const ACTS: [&str; 14] =
    ["ok", "ok", "ok", "ok", "ok", "fail", "panic", "flood", "hang", "listen", "ask", "refuse", "garble", "invent"];

pub struct Provider {
    api: Api,
    world: Arc<World>,
    /// Gives a reply its API's shape.
    script: ScriptedModel,
}

impl Provider {
    pub fn new(api: Api, world: Arc<World>) -> Self {
        Self { api, world, script: ScriptedModel::new(api) }
    }

    fn invent(&self, first: usize) -> (Reply, Vec<Record>) {
        let (world, is_cut_off) = (&self.world, self.world.one_in(20));
        let (mut reply, mut records) = (Reply::new().text("Let me see."), Vec::new());
        for n in (first..).take(world.below(6) as usize) {
            let act = ACTS[world.below(ACTS.len() as u64) as usize];
            let name = if act == "invent" { "invented" } else { NAMES[[0, 0, 0, 1, 1, 2, 3][world.below(7) as usize]] };
            let millis = if act == "hang" { 150 + world.below(3).pow(4) * 100 } else { world.below(4) * 10 };
            let garbled = [json!({ "n": "many" }), json!({}), json!("{\"n\":")];
            let arguments = if act == "garble" { garbled[world.below(3) as usize].clone() } else { json!({ "n": n }) };
            reply = reply.call(name, arguments);
            records.push(Record { turn: first, name, act, millis, is_cut_off, ..Record::default() });
        }
        (if is_cut_off { reply.cut_off() } else { reply }, records)
    }

    fn sabotage(&self, how: &'static str) {
        self.world.count(how);
        self.world.state().sabotaged = true;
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
        let (world, body): (_, Value) = (&self.world, serde_json::from_str(&request.body).unwrap());
        let known = world.state().calls.len();
        assert_eq!(judge::pairs(judge::history(&body)).len(), known);
        nap(world.below(20)).await;
        if let Some(status) = ["429", "529"].get(world.below(30) as usize) {
            self.sabotage(status);
            return Err(Error::Api(ApiError::from_body(status.parse().unwrap(), "Try later.")));
        }

        let ((reply, records), stream) = (self.invent(known), request.is_stream().then(|| request.stream()));
        let mut body = self.script.clone().then(reply).send(request).await?;
        if let Some(mut stream) = stream {
            let events = streams::events(self.api, &serde_json::from_str(&body).unwrap());
            let is_cut = world.one_in(8);
            for event in &events[..if is_cut { world.below(events.len() as u64) as usize } else { events.len() }] {
                nap(world.below(2)).await;
                stream.push(&event.to_string())?;
            }
            if is_cut {
                self.sabotage("cut stream");
                return Err(stream.finish().expect_err("a cut stream passed for a whole one"));
            }
            world.count("whole stream");
            body = stream.finish()?;
        }
        world.state().calls.extend(records);
        Ok(body)
    }
}
