//! Compares what each model was told with what really happened.

use serde_json::Value;

use super::hooks::ELIDED;
use super::ledger::{AgentId, State};
use super::tools::AGENT_TURNS;
use crate::judge;
use crate::support::SECRET;

const HELD: &str = "ended in an error.";

/// The marks in some JSON, in order.
pub fn marks(json: &Value) -> Vec<String> {
    json.to_string().split('<').skip(1).map(|rest| format!("<{}>", rest.split_once('>').unwrap().0)).collect()
}

impl State {
    /// Checks that an agent's history has each of its calls and added messages once, and notes the new results.
    pub fn check_history(&mut self, id: AgentId, history: &Value) {
        assert_eq!(marks(history), self.agent(id).marks, "a message is lost, doubled or moved");
        let pairs = judge::pairs(history);
        let calls: Vec<_> = self.calls.iter_mut().filter(|call| call.is_made && call.agent == id).collect();
        assert_eq!(pairs.len(), calls.len(), "a turn is lost or doubled");
        for (pair, call) in pairs.into_iter().zip(calls) {
            assert_eq!(pair.name, call.name);
            let answer = (pair.text, pair.is_error);
            let known = if call.is_elided {
                &(ELIDED.into(), false)
            } else {
                &*call.told.get_or_insert_with(|| answer.clone())
            };
            assert_eq!(answer, *known, "a result has changed");
        }
    }

    pub fn audit(&mut self) {
        assert_eq!(self.faults, [""; 0]);
        for n in Vec::from_iter((0..self.calls.len()).filter(|n| self.calls[*n].is_made)) {
            let (answers, call) = (self.answers(n), &self.calls[n]);
            assert!(
                !call.is_writer() || call.started.is_some() == call.ended_in_time.is_some(),
                "write {n} was aborted"
            );
            if call.answer().is_none() {
                assert!(call.agent.is_some() && self.stopped_runs.contains(&call.run), "call {n} has no answer");
            }
            let mut case = None;
            for (text, is_error) in call.heard.iter().chain(&call.told) {
                let answer = answers.iter().find(|(_, expected)| text.contains(expected));
                let (what, _) = answer.unwrap_or_else(|| panic!("call {n}, {call:?}, should be one of {answers:?}"));
                assert_eq!(
                    *is_error,
                    !matches!(*what, "success" | "flood" | "outside success" | "agent done"),
                    "{call:?}"
                );
                assert!(text.len() <= 600 && !text.contains(SECRET), "{call:?}");
                assert!(case.replace(*what).is_none_or(|heard| heard == *what), "{call:?}");
                if *what == "held by a failure" {
                    self.check_held(n, text);
                }
            }
            if let Some((text, _)) = call.told.as_ref().filter(|_| call.started.is_some()) {
                assert_eq!(text.contains("The approver changed"), call.ruling == Some("amend"), "{call:?}");
            }
            if let Some(case) = case {
                self.count(case);
            }
        }
    }

    /// The answer names the first write to fail. Only an external call can fail after one that follows it.
    fn check_held(&self, n: usize, text: &str) {
        let call = &self.calls[n];
        for failed in (call.turn..n).filter(|earlier| call.is_write() && self.calls[*earlier].is_failed_write()) {
            let cause = format!("`{}`, call {} of this turn", self.calls[failed].name, failed - call.turn + 1);
            if text.contains(&cause) {
                return;
            }
            assert!(self.calls[failed].is_external(), "{text} should name {cause}");
        }
        panic!("call {n} is held back for nothing: {text}");
    }

    /// Whether a call's run was stopped, or an agent above it ran out of time.
    fn was_stopped(&self, n: usize) -> bool {
        let timed_out =
            |agent: &usize| self.calls[*agent].answer().is_some_and(|(text, _)| text.contains("it timed out"));
        self.stopped_runs.contains(&self.calls[n].run) || self.lineage(self.calls[n].agent).iter().any(timed_out)
    }

    /// What a model may be told of a call, each with its name in the tally.
    fn answers(&mut self, n: usize) -> Vec<(&'static str, String)> {
        let (was_stopped, has_budget) = (self.was_stopped(n), self.token_budget.is_some());
        let (fate, replies) = (self.agent(Some(n)).fate, self.agent(Some(n)).replies);
        let (call, did, failed) = (&self.calls[n], format!("did {n}."), format!("failed {n}."));
        let flood = format!("missing.]\n{did}");
        let is_after_denial =
            self.calls[call.turn..n].iter().any(|other| [other.ruling, other.supplied].contains(&Some("deny")));
        let cases: &[(bool, _, &str)] = match call.started {
            Some(_) if call.is_agent() => &[
                (fate == Some("done"), "agent done", &format!("Agent {n} speaking.")),
                (fate == Some("failed"), "agent failed", "did not finish: a request failed"),
                (fate == Some("halted"), "agent halted", "a hook stopped the run: Enough."),
                (fate == Some("cut off"), "agent cut off", "cut off at `max_tokens`"),
                (fate.is_none() && replies == AGENT_TURNS, "agent at its turn limit", "its limit of turns"),
                (fate.is_none() && has_budget, "agent over budget", "its token budget"),
                (fate.is_none(), "agent timed out", "it timed out"),
                (was_stopped, "agent interrupted", "Interrupted"),
            ],
            Some(_) if call.is_external() => &[
                (call.supplied == Some("succeed"), "outside success", &did),
                (call.supplied == Some("fail"), "outside failure", &failed),
                (call.supplied == Some("deny"), "outside denial", "Denied"),
                (was_stopped && call.supplied != Some("deny"), "interrupted", "Interrupted"),
            ],
            Some(_) if call.ended_in_time == Some(true) => match call.act {
                "fail" => &[(true, "failure", &failed)],
                "flood" => &[(true, "flood", &flood)],
                "panic" => &[(true, "panic", "failed unexpectedly")],
                _ => &[(true, "success", &did)],
            },
            Some(_) => &[
                (matches!(call.act, "hang" | "listen"), "timed out", "timed out after"),
                (was_stopped, "interrupted", "Interrupted"),
            ],
            None if call.is_cut_off => &[(true, "cut off", "Not run")],
            None if call.ruling == Some("deny") => &[(true, "denied", "Denied")],
            None => &[
                (call.name == "invented", "unknown tool", "Unknown tool"),
                (!call.is_listed, "removed tool", "Unknown tool"),
                (call.is_listed && call.act == "garble", "bad arguments", "Invalid arguments"),
                (call.is_listed && call.act == "refuse", "refused", "refused"),
                (call.ruling == Some("spoil"), "badly amended", "the approver's arguments are not valid"),
                (true, "held by a failure", HELD),
                (true, "held by a write", "still running."),
                (is_after_denial, "not started", "Not started: an earlier call in this turn was denied"),
                (was_stopped, "not started", "Not started: the run ended"),
            ],
        };
        cases.iter().filter(|case| case.0).map(|(_, what, text)| (*what, text.to_string())).collect()
    }
}
