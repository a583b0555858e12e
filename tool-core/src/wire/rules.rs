//! What an API asks of a history.

use super::{Kind, RequestLimits};
use crate::{Dialect, text};

/// An API's rules for histories.
pub(crate) struct Rules {
    pub dialect: Dialect,
    /// The provider's name in OpenTelemetry's conventions.
    pub provider: &'static str,
    /// The request field that holds the messages.
    pub messages_key: &'static str,
    /// The message field that holds its blocks.
    pub blocks_key: &'static str,
    pub placement: Placement,
    /// Whether neighbouring messages of one role count as one.
    pub joins_neighbours: bool,
    /// The longest name in a stored call. It can be longer than the longest in a list of tools.
    pub max_name_length: usize,
    /// What a call's id may hold besides ASCII letters and digits, if that is limited.
    pub id_characters: Option<&'static str>,
    pub max_id_length: usize,
    /// Whether an id may be used once in a whole conversation, and not only once in a turn.
    pub unique_ids: bool,
    /// Whether calls are told apart by name and order, with ids optional.
    pub pairs_by_name: bool,
    /// Whether thinking is signed over all that comes before it.
    pub binds_thinking: bool,
    /// Whether a system message may neither come first nor stand before a user's.
    pub limits_system: bool,
    /// The media types that it takes, and the most base64 for an image.
    pub media_types: &'static [&'static str],
    pub max_image: usize,
    pub limits: RequestLimits,
    /// Text of which one is in every message that holds a file.
    pub file_signs: &'static [&'static str],
    /// The keys that lead to a call's id, to a result's, and to a call's arguments.
    pub call_id: &'static [&'static str],
    pub result_id: &'static [&'static str],
    pub arguments: &'static [&'static str],
    /// What only this API's histories have: a key of the `body`, of a `message` or of a `block`,
    /// a message's `role`, or the `type` of either.
    pub signs: &'static [&'static str],
    /// The fields of a reply that a message in a request must not have.
    pub reply_only: &'static [&'static str],
}

/// Where the results of a turn go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Placement {
    /// All in the one user message that follows, before its other blocks.
    NextMessage,
    /// A message each, directly after the calls.
    Following,
    /// A message each, anywhere after the call.
    Later,
}

impl Rules {
    /// Whether a message is refused for having this member. An empty list of calls is one such.
    pub fn is_extra(&self, (key, json): (&str, &str)) -> bool {
        self.reply_only.contains(&key)
            && (key != "tool_calls" || (json.starts_with('[') && json.trim_matches(['[', ']']).trim().is_empty()))
    }

    /// Whether an assistant's turn can be several messages.
    pub fn joins_turns(&self) -> bool {
        self.joins_neighbours || self.placement == Placement::Later
    }

    pub fn takes_name(&self, name: &str) -> bool {
        text::is_name(name, "_-", self.max_name_length) || self.dialect.name(name) == name
    }

    /// The keys that lead to the tool's name. It stands beside a call's arguments, and beside a result's id.
    pub fn name_path(&self, kind: Kind) -> Vec<&'static str> {
        let sibling = if kind.is_result() { self.result_id } else { self.arguments };
        sibling[..sibling.len() - 1].iter().copied().chain(["name"]).collect()
    }

    pub fn takes_id(&self, id: &str) -> bool {
        let length = self.max_id_length;
        self.id_characters.map_or(!id.trim().is_empty() && id.len() <= length, |extra| text::is_name(id, extra, length))
    }
}
