//! Assembling a Chat Completions stream, with the habits of compatible servers.

use std::collections::HashSet;

use super::pieces::PartialCalls;
use super::reply::{FINISHED, failure, rival_choices};
use crate::Error;
use crate::json::{self, Object};
use crate::wire::delta::Growing;
use crate::wire::reply::{bounded, lenient_objects, unreadable};
use crate::wire::{Assemble, Delta};

#[derive(Default)]
pub(super) struct ChatStream {
    message: Growing,
    calls: PartialCalls,
    /// The index of the choice that holds the calls. Everything else is taken from choice 0.
    calling_choice: Option<u64>,
    /// The latest list of calls in a `message`, which some servers send in place of a `delta` or beside it.
    listed: Option<String>,
    finish_reason: Option<String>,
    usage: Option<String>,
    has_end_marker: bool,
}

impl Assemble for ChatStream {
    fn push(&mut self, event: &Object, show: &mut dyn FnMut(Delta)) -> Result<bool, Error> {
        self.usage = event.get("usage").map(String::from).or(self.usage.take());
        for choice in lenient_objects(event, "choices")? {
            let (index, delta) = (choice.count("index"), choice.object("delta"));
            if index == 0 || self.calling_choice == Some(index) {
                failure(&choice)?;
            }
            self.take_calls(index, &delta, &choice.object("message"))?;
            if index == 0 {
                self.take_delta(&delta, show);
            }
            // A reason that stops the calls from running is never replaced by one that lets them.
            if (index == 0 || self.calling_choice == Some(index)) && self.may_run_calls() {
                let reason =
                    choice.string("finish_reason").filter(|reason| !reason.is_empty() || self.finish_reason.is_none());
                self.finish_reason = reason.map(String::from).or(self.finish_reason.take());
            }
        }
        Ok(false)
    }

    fn mark_end(&mut self) {
        self.has_end_marker = true;
    }

    fn usage(&self) -> crate::Usage {
        super::reply::usage(&self.usage.as_deref().map(json::object).unwrap_or_default())
    }

    fn finish(&mut self) -> Result<Option<String>, Error> {
        // Some servers put a blank reason on every chunk, so it does not show that the stream is whole.
        let Some(reason) = self.finish_reason.as_ref().filter(|reason| !reason.is_empty() || self.has_end_marker)
        else {
            return Ok(None);
        };
        let mut calls = self.calls.finish()?;
        // The reader merges the copies of one call by their id. Without an id, a second one would run twice.
        let is_alone = calls.is_empty();
        let has_ids = calls.iter().all(|call| self.listed.is_some() && has_id(call));
        let listed = self.listed.as_deref().unwrap_or("[]");
        bounded(&listed.into())?;
        let listed = json::items(listed);
        let is_kept = |call: &&str| is_alone || (has_ids && has_id(call));
        if !listed.iter().all(is_kept) && listed.len() > count_distinct(&calls) {
            return Err(Error::Reply("it lists more calls than it streamed, and no ids tell which are new".into()));
        }
        calls.extend(listed.into_iter().filter(is_kept).map(String::from));
        self.message.set("tool_calls", &json::array(&calls));
        let choice = Object::new().with("message", self.message.finish()).with_string("finish_reason", reason);
        let usage = self.usage.as_deref().unwrap_or("null");
        Ok(Some(Object::new().with("choices", json::array(&[choice.finish()])).with("usage", usage).finish()))
    }
}

impl ChatStream {
    fn may_run_calls(&self) -> bool {
        self.finish_reason.as_deref().is_none_or(|reason| FINISHED.contains(&reason))
    }

    fn take_delta(&mut self, delta: &Object, show: &mut dyn FnMut(Delta)) {
        if let Some(text) = delta.get("content") {
            show(Delta::Text(text));
        }
        if let Some(text) = delta.get("reasoning_content").or(delta.get("reasoning")) {
            show(Delta::Thinking(text));
        }
        // `channel` is Groq's mark on each delta, and no part of the message.
        for (key, json) in delta.members().filter(|(key, _)| !["tool_calls", "channel"].contains(key)) {
            self.message.add(key, json);
        }
    }

    fn take_calls(&mut self, choice: u64, delta: &Object, message: &Object) -> Result<(), Error> {
        let (pieces, listed) = (delta.get("tool_calls"), message.get("tool_calls").filter(|calls| calls.contains('{')));
        if let Some(calls) = pieces.into_iter().chain(listed).find(|calls| !calls.starts_with('[')) {
            return Err(unreadable("`tool_calls` is not a list:", calls));
        }
        let pieces = lenient_objects(delta, "tool_calls")?;
        if pieces.is_empty() && listed.is_none() {
            return Ok(());
        }
        if *self.calling_choice.get_or_insert(choice) != choice {
            return Err(rival_choices());
        }
        self.listed = listed.map(String::from).or(self.listed.take());
        let before = self.calls.len();
        pieces.iter().try_for_each(|piece| self.calls.push(piece))?;
        // A reason that came before a call began does not show that the call is whole.
        if self.calls.len() > before && self.may_run_calls() {
            self.finish_reason = self.finish_reason.take().map(|_| String::new());
        }
        Ok(())
    }
}

fn has_id(call: &str) -> bool {
    !json::object(call).word("id").trim().is_empty()
}

/// How many calls there are, when those with one id count once.
fn count_distinct(calls: &[String]) -> usize {
    let mut ids = HashSet::new();
    calls.iter().filter(|call| !has_id(call) || ids.insert(json::object(call).word("id").into_owned())).count()
}
