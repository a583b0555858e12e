//! Assembling a Gemini stream, each event of which is a whole reply with the next few parts.

use std::collections::{BTreeMap, HashSet};

use super::reply::is_call;
use crate::Error;
use crate::json::{self, Fragment, Object};
use crate::wire::audit::CallKey;
use crate::wire::delta::{Growing, lost_events};
use crate::wire::duplicates::CallCopy;
use crate::wire::reply::limit_blocks;
use crate::wire::{Assemble, Delta};

#[derive(Default)]
pub(super) struct GeminiStream {
    body: Object<'static>,
    candidate: Object<'static>,
    parts: Vec<Growing>,
    /// If the last part is unsigned text that more may join, whether it is a thought.
    open: Option<bool>,
    /// The signed parts that hold calls. A signature tells calls apart as an id does.
    signed: HashSet<String>,
    /// For each call without an id in an earlier event, how many tokens had been written by then, if that was said.
    written: BTreeMap<[CallKey; 2], u64>,
}

impl Assemble for GeminiStream {
    fn push(&mut self, event: &Object, show: &mut dyn FnMut(Delta)) -> Result<bool, Error> {
        for key in ["usageMetadata", "promptFeedback"] {
            if let Some(json) = event.get(key) {
                self.body.set(key, json.to_owned());
            }
        }
        let mut candidates = event.objects("candidates").into_iter();
        let Some(candidate) = candidates.find(|candidate| candidate.count("index") == 0) else { return Ok(false) };
        let parts = candidate.object("content").fragment("parts").map(Fragment::items).unwrap_or_default();
        let parts: Vec<_> = parts.iter().map(|json| (&**json, json.object().unwrap_or_default())).collect();
        // A reason can come in the middle, as it does around code execution. It counts only if no content follows it.
        if candidate.has("finishReason") || parts.iter().any(|(_, part)| part.get("text") != Some("\"\"")) {
            self.candidate = candidate.clone().into_owned();
        }
        let mut fresh = Vec::new();
        for (json, part) in parts {
            if is_call(&part) && CallCopy::of(&part).identity().is_none() {
                if part.has("thoughtSignature") && !self.signed.insert(json.into()) {
                    continue;
                }
                fresh.push(CallCopy::of(&part).keys());
            }
            let (text, is_thought) = (part.get("text"), part.get("thought") == Some("true"));
            if let Some(text) = text {
                show(if is_thought { Delta::Thinking(text) } else { Delta::Text(text) });
            }
            let plain = text.filter(|_| part.members().all(|(key, _)| key == "text" || key == "thought"));
            match (plain, self.parts.last_mut()) {
                (Some(text), Some(last)) if self.open == Some(is_thought) => last.add("text", text),
                (Some(_), _) => self.parts.push(Growing::of(json)),
                (None, _) => self.parts.push(Growing::Whole(json.into())),
            }
            self.open = plain.map(|_| is_thought);
            limit_blocks(self.parts.len())?;
        }
        self.note_calls(fresh, event).map(|()| false)
    }

    fn usage(&self) -> crate::Usage {
        super::reply::usage(&self.body.object("usageMetadata"))
    }

    fn finish(&mut self) -> Result<Option<String>, Error> {
        let parts: Vec<_> = self.parts.iter().map(Growing::finish).collect();
        self.candidate.set("content", Object::new().with("parts", json::array(&parts)).finish());
        self.body.set("candidates", json::array(&[self.candidate.finish()]));
        let has_ended = self.candidate.has("finishReason") || self.body.object("promptFeedback").has("blockReason");
        Ok(has_ended.then(|| self.body.finish()))
    }
}

impl GeminiStream {
    /// Notes an event's calls without ids. The model may make the same call twice, but not without writing more
    /// tokens, so this fails if one comes again and the count has not moved.
    fn note_calls(&mut self, calls: Vec<[CallKey; 2]>, event: &Object) -> Result<(), Error> {
        if calls.is_empty() {
            return Ok(());
        }
        let tokens = event.object("usageMetadata").count("candidatesTokenCount");
        if tokens > 0 && calls.iter().any(|call| self.written.get(call) == Some(&tokens)) {
            return Err(lost_events());
        }
        self.written.extend(calls.into_iter().map(|call| (call, tokens)));
        Ok(())
    }
}
