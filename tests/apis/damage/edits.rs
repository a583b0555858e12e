//! The kinds of damage that a gateway does to a stream.

#![expect(clippy::ptr_arg, reason = "all edits have one signature")]

use fastrand::Rng;
use serde_json::{Value, json};
use tool_core::Api;

use crate::shapes::{chat_delta, list, pick, word};

type Edit = fn(Api, &mut Vec<Value>, &mut Rng);

pub const ALL: [(&str, Edit); 8] = [
    ("drop", |_, events, random| drop(events.remove(random.usize(..events.len())))),
    ("drop a call", drop_call),
    ("repeat", repeat),
    ("restate", restate),
    ("split", split),
    ("re-index an event", reindex_event),
    ("re-index a call", reindex_call),
    ("re-index all", reindex_all),
];

/// Where an event says which call or block it belongs to. For Gemini it is the candidate.
pub fn index_place(api: Api) -> &'static str {
    pick(api, ["/index", "/choices/0/delta/tool_calls/0/index", "/output_index", "/candidates/0/index"])
}

/// Where an event has a piece of arguments. Gemini's calls come whole, so there it is the list of parts.
pub fn piece_place(api: Api) -> &'static str {
    let chat = "/choices/0/delta/tool_calls/0/function/arguments";
    pick(api, ["/delta/partial_json", chat, "/delta", "/candidates/0/content/parts"])
}

/// Some event that has a value at this place.
fn choose(events: &[Value], place: &str, random: &mut Rng) -> Option<usize> {
    random.choice((0..events.len()).filter(|at| events[*at].pointer(place).is_some()).collect::<Vec<_>>())
}

/// The events of some call or block.
fn choose_call(api: Api, events: &[Value], random: &mut Rng) -> Vec<usize> {
    let Some(chosen) = choose(events, index_place(api), random) else { return Vec::new() };
    let index = |at: usize| events[at].pointer(index_place(api));
    (0..events.len()).filter(|at| index(*at) == index(chosen)).collect()
}

fn drop_call(api: Api, events: &mut Vec<Value>, random: &mut Rng) {
    for at in choose_call(api, events, random).into_iter().rev() {
        events.remove(at);
    }
}

fn repeat(_: Api, events: &mut Vec<Value>, random: &mut Rng) {
    let at = random.usize(..events.len());
    events.insert(at, events[at].clone());
}

/// States a call again after its last event: all its events once more, or for Chat also whole in one.
fn restate(api: Api, events: &mut Vec<Value>, random: &mut Rng) {
    let places = choose_call(api, events, random);
    let Some(last) = places.last() else { return };
    let mut again: Vec<_> = places.iter().map(|at| events[*at].clone()).collect();
    if api == Api::OpenAiChat && random.bool() {
        let arguments: String = again.iter().filter_map(|event| event.pointer(piece_place(api))).map(word).collect();
        let mut call = again[0]["choices"][0]["delta"]["tool_calls"][0].take();
        call["function"]["arguments"] = json!(arguments);
        again = vec![chat_delta(json!({ "tool_calls": [call] }))];
    }
    if random.bool() {
        set_indexes(api, &mut again, |index| index + 1);
    }
    events.splice(last + 1..last + 1, again);
}

/// Cuts a piece of arguments in two, or a Chat call's name, or a Gemini event's parts.
fn split(api: Api, events: &mut Vec<Value>, random: &mut Rng) {
    let is_name = api == Api::OpenAiChat && random.bool();
    let place = if is_name { "/choices/0/delta/tool_calls/0/function/name" } else { piece_place(api) };
    let Some(at) = choose(events, place, random) else { return };
    let (mut first, whole) = (events[at].clone(), events[at].pointer(place).unwrap().clone());
    let [head, tail] = match whole.as_str() {
        Some(text) => {
            let cut = random.choice(text.char_indices().map(|(cut, _)| cut).collect::<Vec<_>>()).unwrap_or(0);
            [json!(text[..cut]), json!(text[cut..])]
        }
        None => <[_; 2]>::from(list(&whole).split_at(random.usize(..=list(&whole).len()))).map(|parts| json!(parts)),
    };
    (*first.pointer_mut(place).unwrap(), *events[at].pointer_mut(place).unwrap()) = (head, tail);
    if api == Api::OpenAiChat {
        let mut call = first["choices"][0]["delta"]["tool_calls"][0].take();
        if is_name {
            call["function"]["arguments"] = json!("");
        }
        first = chat_delta(json!({ "tool_calls": [call] }));
    }
    events.insert(at, first);
}

fn set_indexes(api: Api, events: &mut [Value], change: impl Fn(u64) -> u64) {
    for index in events.iter_mut().filter_map(|event| event.pointer_mut(index_place(api))) {
        *index = json!(change(index.as_u64().unwrap()));
    }
}

fn reindex_event(api: Api, events: &mut Vec<Value>, random: &mut Rng) {
    let (Some(at), index) = (choose(events, index_place(api), random), random.u64(..4)) else { return };
    set_indexes(api, &mut events[at..=at], |_| index);
}

fn reindex_call(api: Api, events: &mut Vec<Value>, random: &mut Rng) {
    let index = random.u64(..4);
    for at in choose_call(api, events, random) {
        set_indexes(api, &mut events[at..=at], |_| index);
    }
}

fn reindex_all(api: Api, events: &mut Vec<Value>, random: &mut Rng) {
    let (factor, start) = (random.u64(..3), random.u64(..2));
    set_indexes(api, events, |index| index * factor + start);
}
