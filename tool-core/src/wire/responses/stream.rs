//! Assembling a Responses stream from its finished items.

use crate::Error;
use crate::json::{self, Object};
use crate::wire::{Assemble, Delta};

#[derive(Default)]
pub(super) struct Assembler {
    /// Each finished item, with its place in the output.
    items: Vec<(u64, String)>,
    response: Option<Object<'static>>,
}

impl Assemble for Assembler {
    fn push(&mut self, event: &Object, show: &mut dyn FnMut(Delta)) -> Result<bool, Error> {
        let delta = event.get("delta").unwrap_or_default();
        match &*event.word("type") {
            "response.output_text.delta" => show(Delta::Text(delta)),
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => show(Delta::Thinking(delta)),
            "response.output_item.done" => {
                self.items.extend(event.get("item").map(|item| (event.count("output_index"), item.into())))
            }
            "response.completed" | "response.incomplete" | "response.failed" => {
                let mut response = event.object("response").into_owned();
                if !response.has("status") {
                    response.set("status", json::quote(event.word("type").trim_start_matches("response.")));
                }
                self.response = Some(response);
            }
            _ => {}
        }
        Ok(self.response.is_some())
    }

    fn finish(&mut self) -> Option<String> {
        let mut response = self.response.take()?;
        // The last event's own list may be empty, and lacks some of what the finished items hold.
        if self.items.len() >= response.items("output").len() {
            self.items.sort_by_key(|(place, _)| *place);
            response.set("output", json::array(&self.items.iter().map(|(_, item)| &**item).collect::<Vec<_>>()));
        }
        Some(response.finish())
    }
}
