//! The facts about an API that code for all APIs needs.

use super::RequestLimits;
use crate::json::{Fragment, Object};
use crate::{Dialect, text};

pub(crate) struct ApiRules {
    pub dialect: Dialect,
    /// The provider's name in OpenTelemetry's conventions.
    pub provider: &'static str,
    /// The request field that holds the messages.
    pub messages_key: &'static str,
    /// The message field that holds its blocks.
    pub blocks_key: &'static str,
    pub assistant_role: &'static str,
    /// The members that ask for a stream in a request.
    pub stream_fields: &'static [(&'static str, &'static str)],
    /// The request fields that name earlier turns which the provider holds.
    pub server_history_keys: &'static [&'static str],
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
    /// How the provider's own ids for calls begin. `None` if it gives none.
    #[cfg_attr(not(feature = "testing"), allow(dead_code))]
    pub id_prefix: Option<&'static str>,
    /// Whether a turn with calls has to follow a user's turn directly.
    pub calls_follow_user: bool,
    /// Whether a result can say that it is an error, other than in its text.
    pub has_error_flag: bool,
    /// Whether thinking may be the last thing in a turn.
    pub may_end_in_thinking: bool,
    /// Whether thinking is signed over all that comes before it.
    pub binds_thinking: bool,
    /// Whether a system message may neither come first nor stand before a user's.
    pub limits_system: bool,
    /// The media types that it takes, and the most base64 for an image.
    pub media_types: &'static [&'static str],
    pub max_image: usize,
    pub limits: RequestLimits,
    /// Every message that holds a file contains one of these, so most need not be parsed to look for files.
    pub file_markers: &'static [&'static str],
    /// What only this API's histories have: a key of the `body`, of a `message` or of a `block`,
    /// a message's `role`, or the `type` of either.
    pub unique_shapes: &'static [&'static str],
    /// The fields of a reply that a message in a request must not have.
    pub reply_only: &'static [&'static str],
    /// The cause and the fix to report for a message that has one.
    pub reply_only_fault: (&'static str, &'static str),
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

impl ApiRules {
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

    pub(super) fn message<'a>(&self, role: &str, content: impl Into<Fragment<'a>>) -> Object<'a> {
        Object::new().with_string("role", role).with(self.blocks_key, content)
    }

    pub fn takes_id(&self, id: &str) -> bool {
        let length = self.max_id_length;
        self.id_characters.map_or(!id.trim().is_empty() && id.len() <= length, |extra| text::is_name(id, extra, length))
    }
}
