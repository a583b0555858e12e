//! Conversations, and the rules that keep them sendable.

mod budget;
mod changes;
mod check;
mod conversation;
mod detect;
mod document;
mod edit;
mod error;
mod files;
mod formats;
mod pairing;
mod repair;
mod rounds;
mod transcript;
mod trim;
mod unchecked;
mod view;

use std::collections::HashSet;

use serde_json::value::RawValue;

use crate::json::Object;
use crate::wire::{Message, NOT_AN_OBJECT, Role};
use crate::{Api, Error};

pub use budget::Budget;
pub use check::Fault;
pub use conversation::Conversation;
pub use error::ConversationError;
pub(crate) use files::Excess;
pub use trim::Trimmed;
pub use unchecked::History;
pub use view::MessageView;

/// The items of a JSON array.
fn split(json: &str) -> Result<Vec<&str>, Error> {
    let items: serde_json::Result<Vec<&RawValue>> = serde_json::from_str(json.trim_start_matches('\u{feff}'));
    let items = items.map_err(|error| error::bad_json("expected a JSON array of messages", error))?;
    Ok(items.into_iter().map(RawValue::get).collect())
}

fn read<'a>(api: Api, messages: impl IntoIterator<Item = &'a str>) -> Result<Vec<Message<'a>>, Error> {
    read_unless(api, messages, |_, _, _| None).map_err(|error| not_a_message(api, error))
}

/// Reads messages, unless `other_format` says that one is in another form. An error is its index and the reason.
fn read_unless<'a>(
    api: Api,
    messages: impl IntoIterator<Item = &'a str>,
    other_format: impl Fn(Api, &Object, Option<&Message>) -> Option<&'static str>,
) -> Result<Vec<Message<'a>>, (usize, String)> {
    let read = |(index, json)| {
        let fields = Object::parse(json).map_err(|_| (index, NOT_AN_OBJECT.into()))?;
        let message = api.wire().read(&fields, json);
        match other_format(api, &fields, message.as_ref().ok()) {
            Some(form) => Err((index, format!("it looks like {form}"))),
            None => message.map_err(|reason| (index, reason.into())),
        }
    };
    let mut messages = messages.into_iter().enumerate().map(read).collect::<Result<Vec<_>, _>>()?;
    // A message carries a result's files only if it follows that result. Otherwise a user wrote it.
    for run in messages.chunk_by_mut(|a, b| a.role == Role::Tool && b.role == Role::Tool) {
        let mut results = HashSet::new();
        for Message { role, blocks, .. } in run.iter_mut().filter(|message| message.role == Role::Tool) {
            match blocks.first() {
                Some(block) if block.kind.is_result() => drop(results.insert(&*block.id)),
                Some(block) if results.contains(&*block.id) => {}
                _ => *role = Role::User,
            }
        }
    }
    Ok(messages)
}

fn not_a_message(api: Api, (index, reason): (usize, String)) -> Error {
    error::unreadable(format!("{}.{index} is not a message for {api}: {reason}", api.wire().rules().messages_key))
}

/// Every fault in a JSON array of messages.
#[cfg(feature = "testing")]
pub(crate) fn check(api: Api, json: &str) -> Result<Vec<Fault>, Error> {
    Ok(check::faults(api.wire(), &read(api, split(json)?)?))
}
