//! Assembling a Messages stream.

use std::collections::{BTreeMap, HashMap};

use crate::Error;
use crate::json::{self, Object};
use crate::wire::delta::Growing;
use crate::wire::message::is_blank;
use crate::wire::{Assemble, Delta};

#[derive(Default)]
pub(super) struct Assembler {
    message: Object<'static>,
    usage: Object<'static>,
    blocks: BTreeMap<u64, Streamed>,
    ended: bool,
}

#[derive(Default)]
struct Streamed {
    /// The block as it was announced, and the pieces that have come since.
    start: Object<'static>,
    pieces: Growing,
    closed: bool,
}

impl Assemble for Assembler {
    fn push(&mut self, event: &Object, show: &mut dyn FnMut(Delta)) -> Result<bool, Error> {
        let index = event.count("index");
        match &*event.word("type") {
            "message_start" => self.update(&event.object("message"), &event.object("message").object("usage")),
            "message_delta" => self.update(&event.object("delta"), &event.object("usage")),
            "content_block_start" => {
                let start = event.object("content_block").into_owned();
                start.get("text").into_iter().for_each(|text| show(Delta::Text(text)));
                self.blocks.insert(index, Streamed { start, ..Streamed::default() });
            }
            "content_block_delta" => {
                let Some(block) = self.blocks.get_mut(&index) else {
                    return Err(Error::Reply("a delta came for a block that was never started".into()));
                };
                for (key, json) in event.object("delta").members() {
                    match key {
                        "type" => continue,
                        "text" => show(Delta::Text(json)),
                        "thinking" => show(Delta::Thinking(json)),
                        "citation" => {
                            block.pieces.add("citations", &json::array(&[json]));
                            continue;
                        }
                        _ => {}
                    }
                    block.pieces.add(key, json);
                }
            }
            "content_block_stop" if event.get("incomplete") == Some("true") => drop(self.blocks.remove(&index)),
            "content_block_stop" => self.blocks.get_mut(&index).into_iter().for_each(|block| block.closed = true),
            "message_stop" => self.ended = true,
            _ => {}
        }
        Ok(self.ended)
    }

    fn finish(&mut self) -> Option<String> {
        let blocks: Vec<_> = self.blocks.values().map(Streamed::finish).collect();
        let mut message = self.message.distinct().with("usage", self.usage.distinct().finish());
        // Some gateways put whole blocks into `message_start`.
        let content = json::array(
            &message.items("content").into_iter().chain(blocks.iter().map(String::as_str)).collect::<Vec<_>>(),
        );
        message.set("content", content);
        self.ended.then(|| message.finish())
    }
}

impl Assembler {
    /// Usage is cumulative, so later counts replace earlier ones.
    fn update(&mut self, fields: &Object, usage: &Object) {
        for (target, source) in [(&mut self.message, fields), (&mut self.usage, usage)] {
            source
                .members()
                .filter(|(_, json)| *json != "null")
                .for_each(|(key, json)| target.push(key.to_owned(), json.to_owned()));
        }
    }
}

impl Streamed {
    fn finish(&self) -> String {
        let (mut block, start): (_, HashMap<_, _>) = (self.start.clone(), self.start.members().collect());
        let pieces = self.pieces.finish();
        let pieces = json::object(&pieces);
        for (key, json) in pieces.distinct().members().filter(|(key, _)| *key != "partial_json") {
            let mut value = Growing::default();
            start.get(key).into_iter().chain([&json]).for_each(|piece| value.add("value", piece));
            block.push(key.to_owned(), json::object(&value.finish()).get("value").unwrap_or("null").to_owned());
        }
        let mut block = block.distinct();
        let input = pieces.get("partial_json").filter(|json| json.starts_with('"') && !is_blank(Some(json)));
        match input.map(|json| (json, json::unquote(json).unwrap_or_default())) {
            Some((_, input)) if Object::parse(&input).is_ok() => block.set("input", input.trim().to_owned()),
            // As a string, so that the checker says what is wrong with it.
            Some((json, _)) => block.set("input", json),
            // The `{}` that a call starts with is a placeholder until the block is closed.
            None if !self.closed && block.get("input") == Some("{}") => block.set("input", "\"{\""),
            None => {}
        }
        block.finish()
    }
}
