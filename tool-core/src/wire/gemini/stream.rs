//! Assembling a Gemini stream, each event of which is a whole reply with the next few parts.

use crate::Error;
use crate::json::{self, Object};
use crate::wire::delta::Growing;
use crate::wire::reply::limit_blocks;
use crate::wire::{Assemble, Delta};

#[derive(Default)]
pub(super) struct Assembler {
    body: Object<'static>,
    candidate: Object<'static>,
    parts: Vec<Growing>,
    /// If the last part is unsigned text that more may join, whether it is a thought.
    open: Option<bool>,
}

impl Assemble for Assembler {
    fn push(&mut self, event: &Object, show: &mut dyn FnMut(Delta)) -> Result<bool, Error> {
        for key in ["usageMetadata", "promptFeedback"] {
            event.get(key).into_iter().for_each(|json| self.body.set(key, json.to_owned()));
        }
        let mut candidates = event.items("candidates").into_iter().map(json::object);
        let Some(candidate) = candidates.find(|candidate| candidate.count("index") == 0) else { return Ok(false) };
        let content = candidate.object("content");
        // A reason can come in the middle, as it does around code execution. It counts only as the last word.
        if candidate.has("finishReason")
            || content.items("parts").iter().any(|part| json::object(part).get("text") != Some("\"\""))
        {
            self.candidate = candidate.clone().into_owned();
        }
        for json in content.items("parts") {
            let part = json::object(json);
            let (text, is_thought) = (part.get("text"), part.get("thought") == Some("true"));
            text.into_iter().for_each(|text| show(if is_thought { Delta::Thinking(text) } else { Delta::Text(text) }));
            let plain = text.filter(|_| part.members().all(|(key, _)| key == "text" || key == "thought"));
            match (plain, self.parts.last_mut()) {
                (Some(text), Some(last)) if self.open == Some(is_thought) => last.add("text", text),
                (Some(_), _) => self.parts.push(Growing::of(json)),
                (None, _) => self.parts.push(Growing::Whole(json.into())),
            }
            self.open = plain.map(|_| is_thought);
            limit_blocks(self.parts.len())?;
        }
        Ok(false)
    }

    fn finish(&mut self) -> Option<String> {
        let parts: Vec<_> = self.parts.iter().map(Growing::finish).collect();
        self.candidate.set("content", Object::new().with("parts", json::array(&parts)).finish());
        self.body.set("candidates", json::array(&[self.candidate.finish()]));
        (self.candidate.has("finishReason") || self.body.object("promptFeedback").has("blockReason"))
            .then(|| self.body.finish())
    }
}
