//! Assembling a Messages stream.

use std::collections::{HashMap, HashSet};

use crate::Error;
use crate::json::{self, Object};
use crate::wire::delta::{Growing, lost_events};
use crate::wire::message::is_blank;
use crate::wire::reply::limit_blocks;
use crate::wire::{Assemble, Delta};

#[derive(Default)]
pub(super) struct AnthropicStream {
    message: Object<'static>,
    usage: Object<'static>,
    blocks: Vec<Streamed>,
    /// The place in `blocks` of the latest block with each index.
    places: HashMap<u64, usize>,
    /// One more than the highest index of any block's start or stop.
    announced: u64,
    withdrawn: Vec<String>,
    ended: bool,
}

#[derive(Default)]
struct Streamed {
    index: u64,
    /// The block as it was announced, and the pieces that have come since.
    start: Object<'static>,
    pieces: Growing,
    closed: bool,
    is_withdrawn: bool,
    /// Whether pieces came after its stop, or another block took its index before that.
    is_disordered: bool,
}

impl Assemble for AnthropicStream {
    fn push(&mut self, event: &Object, show: &mut dyn FnMut(Delta)) -> Result<bool, Error> {
        let index = event.count("index");
        match &*event.word("type") {
            "message_start" => self.update(&event.object("message"), &event.object("message").object("usage")),
            "message_delta" => self.update(&event.object("delta"), &event.object("usage")),
            "content_block_start" => self.start(index, event.object("content_block"), show)?,
            "content_block_delta" => {
                let Some(block) = self.block(index) else {
                    return Err(Error::Reply("a delta came for a block that was never started".into()));
                };
                block.extend(&event.object("delta"), show);
            }
            "content_block_stop" => {
                self.announced = self.announced.max(index.saturating_add(1));
                if let Some(block) = self.block(index) {
                    block.closed = true;
                    block.is_withdrawn |= event.get("incomplete") == Some("true");
                }
            }
            "message_stop" => self.ended = true,
            _ => {}
        }
        Ok(self.ended)
    }

    fn usage(&self) -> crate::Usage {
        super::reply::usage(&self.usage)
    }

    fn finish(&mut self) -> Result<Option<String>, Error> {
        if !self.ended {
            return Ok(None);
        }
        // Some gateways put whole blocks into `message_start`.
        let mut content: Vec<_> = self.message.items("content").into_iter().map(String::from).collect();
        if self.message.is("stop_reason", "tool_use") && self.announced > (content.len() + self.blocks.len()) as u64 {
            return Err(lost_events());
        }
        self.blocks.sort_by_key(|block| block.index);
        let closed = self.blocks.iter().filter(|block| block.closed);
        let closed_ids: HashSet<_> =
            closed.filter_map(|block| block.start.get("id")).filter(|id| *id != "\"\"").collect();
        for block in &self.blocks {
            if block.is_withdrawn {
                self.withdrawn.push(block.start.finish());
            } else {
                let is_closed = block.closed || block.start.get("id").is_some_and(|id| closed_ids.contains(id));
                content.push(block.finish(is_closed)?);
            }
        }
        let message = self.message.distinct().with("usage", self.usage.distinct().finish());
        Ok(Some(message.with("content", json::array(&content)).finish()))
    }

    fn withdrawn(&self) -> &[String] {
        &self.withdrawn
    }
}

impl AnthropicStream {
    fn block(&mut self, index: u64) -> Option<&mut Streamed> {
        self.blocks.get_mut(*self.places.get(&index)?)
    }

    /// Opens a block. One that had the same index stays, and takes no more pieces.
    fn start(&mut self, index: u64, start: Object, show: &mut dyn FnMut(Delta)) -> Result<(), Error> {
        if let Some(open) = self.block(index).filter(|block| !block.closed) {
            if open.start.members().eq(start.members()) {
                return Ok(());
            }
            open.is_disordered = true;
        }
        if let Some(text) = start.get("text") {
            show(Delta::Text(text));
        }
        self.announced = self.announced.max(index.saturating_add(1));
        self.places.insert(index, self.blocks.len());
        self.blocks.push(Streamed { index, start: start.into_owned(), ..Streamed::default() });
        limit_blocks(self.blocks.len())
    }

    /// Usage is cumulative, so later counts replace earlier ones.
    fn update(&mut self, fields: &Object, usage: &Object) {
        self.message.extend(fields.members().filter(|(_, json)| *json != "null"));
        self.usage.extend(usage.members().filter(|(_, json)| *json != "null"));
    }
}

impl Streamed {
    fn extend(&mut self, delta: &Object, show: &mut dyn FnMut(Delta)) {
        self.is_disordered |= self.closed;
        let replaces = delta.is("type", "compaction_delta");
        for (key, json) in delta.members() {
            match key {
                "type" => {}
                "citation" => self.pieces.add("citations", &json::array(&[json])),
                _ if replaces => self.start.push(key.to_owned(), json.to_owned()),
                _ => self.pieces.add(key, json),
            }
            match key {
                "text" => show(Delta::Text(json)),
                "thinking" => show(Delta::Thinking(json)),
                _ => {}
            }
        }
    }

    /// `is_closed` says whether this block was closed, or another copy of the same call.
    fn finish(&self, is_closed: bool) -> Result<String, Error> {
        let (mut block, start): (_, HashMap<_, _>) = (self.start.clone(), self.start.members().collect());
        let pieces = self.pieces.finish();
        let pieces = json::object(&pieces);
        for (key, json) in pieces.distinct().members().filter(|(key, _)| *key != "partial_json") {
            let mut value = Growing::default();
            value.add("value", start.get(key).unwrap_or(&"null"));
            value.add("value", json);
            block.push(key.to_owned(), json::object(&value.finish()).get("value").unwrap_or("null").to_owned());
        }
        let mut block = block.distinct();
        let input = pieces.get("partial_json").filter(|json| json.starts_with('"') && !is_blank(Some(json)));
        match input.map(|json| (json, json::unquote(json).unwrap_or_default())) {
            Some((_, input)) if Object::parse(&input).is_ok() => block.set("input", input.trim().to_owned()),
            // As a string, so that the checker says what is wrong with it.
            Some((json, _)) => block.set("input", json),
            // The `{}` that a call starts with is a placeholder until the block is closed.
            None if !is_closed && block.get("input") == Some("{}") => block.set("input", "\"{\""),
            None => {}
        }
        let takes_input = self.start.has("input") || self.start.has("name");
        let is_broken = block.get("input").is_some_and(|input| input.starts_with('"'));
        // Either way, the pieces may be those of another call.
        if (pieces.has("partial_json") && !takes_input) || (self.is_disordered && is_broken) {
            return Err(lost_events());
        }
        Ok(block.finish())
    }
}
