//! Conversations, and the rules that keep them sendable.

mod check;
mod conversation;
mod detect;
mod document;
mod edit;
mod files;
mod foreign;
mod pairing;
mod repair;
mod rounds;
mod trim;

use serde_json::value::RawValue;

use crate::wire::Message;
use crate::{Api, Error};

pub use check::Fault;
pub use conversation::Conversation;
pub(crate) use files::Excess;
pub use foreign::History;
pub use trim::{Budget, Trimmed};

/// The items of a JSON array.
fn split(json: &str) -> Result<Vec<&str>, Error> {
    let items: serde_json::Result<Vec<&RawValue>> = serde_json::from_str(json.trim_start_matches('\u{feff}'));
    let items = items.map_err(|error| Error::Conversation(format!("expected a JSON array of messages: {error}")))?;
    Ok(items.into_iter().map(RawValue::get).collect())
}

fn read<'a>(api: Api, messages: impl IntoIterator<Item = &'a str>) -> Result<Vec<Message<'a>>, Error> {
    let wire = api.wire();
    let unreadable = |index, reason| {
        Error::Conversation(format!("{}.{index} is not a message for {api}: {reason}", wire.rules().messages_key))
    };
    messages
        .into_iter()
        .enumerate()
        .map(|(index, json)| wire.parse(json).map_err(|reason| unreadable(index, reason)))
        .collect()
}

/// Every fault in a JSON array of messages.
#[cfg(feature = "testing")]
pub(crate) fn check(api: Api, json: &str) -> Result<Vec<Fault>, Error> {
    Ok(check::faults(api.wire(), &read(api, split(json)?)?))
}
