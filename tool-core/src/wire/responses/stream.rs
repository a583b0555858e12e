//! Assembling a Responses stream. It sends each call up to four times, and a server may leave out any of them.

use std::collections::HashMap;

use super::Responses;
use super::reply::is_call;
use crate::Error;
use crate::json::{self, Fragment, Object};
use crate::wire::delta::{lost_events, string_content};
use crate::wire::duplicates::{ArgumentsCopy, CallCopy, conflict};
use crate::wire::reply::{lenient_objects, limit_blocks};
use crate::wire::{Assemble, Delta, Wire};

#[derive(Default)]
pub(super) struct ResponsesStream {
    items: Vec<Item>,
    /// Places in `items`: by a call's id and name, by an item's own id, and the latest at each `output_index`.
    by_call: HashMap<(String, String), usize>,
    by_id: HashMap<String, usize>,
    by_index: HashMap<u64, usize>,
    /// The item that the last piece of arguments went to, and the `item_id` and `output_index` of that piece.
    current: Option<(usize, String, String)>,
    sequence_number: Option<u64>,
    /// Whether the last event finished an item.
    is_between_items: bool,
    /// Whether enough events for a whole item are missing just before the last one.
    may_lack_last_item: bool,
    response: Option<Object<'static>>,
    withdrawn: Vec<String>,
}

#[derive(Default)]
struct Item {
    index: u64,
    /// The item as it was announced or finished. It is empty if only its arguments have come.
    json: Object<'static>,
    is_done: bool,
    /// The arguments, if an event gave them whole.
    arguments: Option<ArgumentsCopy>,
    /// The content of the JSON string that the pieces of arguments make.
    pieces: String,
    /// Whether a piece came out of sequence.
    has_gap: bool,
}

impl Assemble for ResponsesStream {
    fn push(&mut self, event: &Object, show: &mut dyn FnMut(Delta)) -> Result<bool, Error> {
        let (kind, delta) = (event.word("type"), event.get("delta").unwrap_or_default());
        let number = event.get("sequence_number").and_then(|number| number.parse::<u64>().ok());
        let step = number.zip(self.sequence_number).map_or(1, |(number, last)| number.saturating_sub(last));
        // Some servers give every event the number 0.
        self.sequence_number = number.filter(|number| *number > 0);
        match &*kind {
            "response.output_text.delta" => show(Delta::Text(delta)),
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => show(Delta::Thinking(delta)),
            "response.function_call_arguments.delta" | "response.custom_tool_call_input.delta" => {
                let item = self.owner(event)?;
                item.pieces.push_str(&string_content(delta));
                item.has_gap |= step != 1;
            }
            "response.function_call_arguments.done" | "response.custom_tool_call_input.done" => {
                self.owner(event)?.add_arguments(CallCopy::of(event).arguments())?;
            }
            "response.output_item.added" => self.take_item(event, false)?,
            "response.output_item.done" => self.take_item(event, true)?,
            "response.completed" | "response.incomplete" | "response.failed" => {
                let mut response = event.object("response").into_owned();
                if !response.has("status") {
                    response.set("status", json::quote(kind.trim_start_matches("response.")));
                }
                self.may_lack_last_item = self.is_between_items && step > 2;
                self.response = Some(response);
            }
            _ => {}
        }
        self.is_between_items = matches!(&*kind, "response.output_item.done" | "response.in_progress");
        Ok(self.response.is_some())
    }

    fn finish(&mut self) -> Result<Option<String>, Error> {
        let Some(mut response) = self.response.take() else { return Ok(None) };
        if response.has("error") || response.is("status", "failed") {
            // The reader gives the provider's error, whatever was streamed before it.
            self.withdrawn = self.items.iter().map(|item| item.json.finish()).collect();
        } else {
            let output = self.output(lenient_objects(&response, "output")?)?;
            response.set("output", output);
        }
        Ok(Some(response.finish()))
    }

    fn withdrawn(&self) -> &[String] {
        &self.withdrawn
    }
}

impl ResponsesStream {
    fn add(&mut self, index: u64) -> Result<usize, Error> {
        limit_blocks(self.items.len() + 1)?;
        self.by_index.insert(index, self.items.len());
        self.items.push(Item { index, ..Item::default() });
        Ok(self.items.len() - 1)
    }

    /// The item that an event's arguments belong to. Some servers give each event a new `item_id`.
    fn owner(&mut self, event: &Object) -> Result<&mut Item, Error> {
        let [id, index] = ["item_id", "output_index"].map(|key| event.get(key).unwrap_or_default());
        let place = match &self.current {
            Some((place, last_id, last_index)) if last_id == id && last_index == index => *place,
            _ => {
                let by_index =
                    index.parse().map_or(self.items.len().checked_sub(1), |at| self.by_index.get(&at).copied());
                let is_same = |place: &usize| self.items[*place].json.get("id") == Some(id);
                let known = by_index.filter(is_same).or(self.by_id.get(id).copied()).or(by_index);
                let place = known.map_or_else(|| self.add(event.count("output_index")), Ok)?;
                self.current = Some((place, id.into(), index.into()));
                place
            }
        };
        Ok(&mut self.items[place])
    }

    fn take_item(&mut self, event: &Object, is_done: bool) -> Result<(), Error> {
        let (json, index) = (event.object("item"), event.count("output_index"));
        if json.len() == 0 {
            return Ok(());
        }
        let (identity, id) = (identity(&json), json.get("id").filter(|id| *id != "\"\""));
        let is_alike = |item: &Item| ["type", "name"].iter().all(|key| item.json.get(key) == json.get(key));
        let known = match &identity {
            // The reader judges two finished calls that share an id and differ.
            Some(identity) => {
                self.by_call.get(identity).filter(|place| !is_done || !self.items[**place].differs_from(&json))
            }
            None => id.and_then(|id| self.by_id.get(id)).filter(|place| is_alike(&self.items[**place])),
        };
        let open = self.by_index.get(&index).filter(|place| {
            let item = &self.items[**place];
            item.json.len() == 0 || (is_done && !item.is_done && is_alike(item))
        });
        let place = known.or(open).copied().map_or_else(|| self.add(index), Ok)?;
        self.by_call.extend(identity.map(|identity| (identity, place)));
        self.by_id.extend(id.map(|id| (id.into(), place)));
        self.current = None;

        let item = &mut self.items[place];
        if is_done && is_call(&json) {
            item.add_arguments(CallCopy::of(&json).arguments())?;
        }
        if is_done || !item.is_done {
            (item.json, item.is_done) = (json.into_owned(), is_done);
        }
        Ok(())
    }

    /// The reply's items, from those that were streamed and those that the last event lists.
    fn output(&mut self, mut listed: Vec<Object>) -> Result<String, Error> {
        let mut items = std::mem::take(&mut self.items);
        for (place, item) in items.iter_mut().enumerate().filter(|(_, item)| !item.is_done && !is_call(&item.json)) {
            if item.arguments.is_some() || !item.pieces.is_empty() {
                let call = usize::try_from(item.index).ok().and_then(|index| listed.get(index));
                let call = call.filter(|call| is_call(call) && item.json.len() == 0).ok_or_else(lost_events)?;
                if let Some(identity) = identity(call) {
                    self.by_call.entry(identity).or_insert(place);
                }
                item.json = call.clone().into_owned();
            }
        }
        let streamed = |call: &Object| self.by_call.get(&identity(call)?).copied();
        for call in &listed {
            if let Some(place) = streamed(call) {
                items[place].add_arguments(CallCopy::of(call).arguments())?;
            }
        }
        items.iter_mut().try_for_each(Item::settle_arguments)?;

        // The last event's list may be empty, and lacks some of what the finished items hold. It is used only if it
        // has more calls, or as many calls and more finished items. The two are never added up, which could double a call.
        let streamed_size =
            (items.iter().filter(|item| is_call(&item.json)).count(), items.iter().filter(|item| item.is_done).count());
        if (listed.iter().filter(|item| is_call(item)).count(), listed.len()) > streamed_size {
            for call in &mut listed {
                if let Some(arguments) = streamed(call).and_then(|place| items[place].arguments.take()) {
                    call.set(Responses.layout(call).arguments, arguments.json);
                }
            }
            return Ok(Fragment::array(listed).json.into());
        }
        let has_gap = streamed_size.0 > 0 && items.iter().any(|item| item.index >= items.len() as u64);
        if listed.is_empty() && (has_gap || self.may_lack_last_item) {
            return Err(lost_events());
        }
        items.sort_by_key(|item| item.index);
        Ok(json::array(&items.into_iter().filter_map(Item::finish).collect::<Vec<_>>()))
    }
}

/// The id and name of an item that is a call.
fn identity(item: &Object) -> Option<(String, String)> {
    CallCopy::of(item).identity().filter(|_| is_call(item))
}

impl Item {
    /// Whether it is a finished call with other arguments than `call` has.
    fn differs_from(&self, call: &Object) -> bool {
        let differs = |own: &ArgumentsCopy| !own.is_placeholder() && !own.covers(&CallCopy::of(call).arguments());
        self.is_done && self.arguments.as_ref().is_some_and(differs)
    }

    /// Takes one more copy of the whole arguments.
    fn add_arguments(&mut self, later: ArgumentsCopy) -> Result<(), Error> {
        match &self.arguments {
            Some(earlier) if earlier.covers(&later) => {}
            Some(earlier) if !earlier.is_placeholder() => {
                return Err(conflict(&self.json.string("name").unwrap_or_default()));
            }
            _ => self.arguments = Some(later),
        }
        Ok(())
    }

    /// If no event gave a call's whole arguments, takes them from the pieces, or else from its announcement.
    fn settle_arguments(&mut self) -> Result<(), Error> {
        if !is_call(&self.json) || self.arguments.as_ref().is_some_and(|arguments| !arguments.is_placeholder()) {
            return Ok(());
        }
        if self.has_gap && self.pieces.trim() != "{}" && !self.pieces.is_empty() {
            return Err(lost_events());
        }
        let announced = CallCopy::of(&self.json).arguments();
        if !self.pieces.is_empty() {
            self.arguments = Some(ArgumentsCopy::new(&format!("\"{}\"", self.pieces)));
        } else if !announced.is_placeholder() {
            self.arguments = Some(announced);
        }
        // A call that was only announced is refused for arguments that are cut short.
        self.arguments.get_or_insert_with(|| ArgumentsCopy::new("\"{\""));
        Ok(())
    }

    /// `None` for an item that was never finished, unless it waits for a result.
    fn finish(mut self) -> Option<String> {
        if let Some(arguments) = self.arguments.filter(|_| is_call(&self.json)) {
            self.json.set(Responses.layout(&self.json).arguments, arguments.json);
            if self.json.is("status", "in_progress") {
                self.json.set("status", "\"completed\"");
            }
        }
        (self.is_done || is_call(&self.json) || self.json.has("call_id")).then(|| self.json.finish())
    }
}
