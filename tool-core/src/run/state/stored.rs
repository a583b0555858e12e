//! How public types are stored in pauses and journals. They can then change without changing those formats.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::tool::Media;
use crate::{Content, Outcome, Usage};

/// An outcome that is serialized without its causes, which may hold secrets.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "OutcomeFields", into = "OutcomeFields")]
pub(crate) struct StoredOutcome(pub Outcome);

#[derive(Serialize, Deserialize)]
struct OutcomeFields {
    text: String,
    media: Vec<Media>,
    is_error: bool,
    missing: usize,
    #[serde(default)]
    is_fatal: bool,
    #[serde(default)]
    ends_run: bool,
}

impl From<StoredOutcome> for OutcomeFields {
    fn from(StoredOutcome(outcome): StoredOutcome) -> Self {
        let Outcome { content: Content { text, media }, is_error, missing, is_fatal, ends_run, .. } = outcome;
        Self { text, media, is_error, missing, is_fatal, ends_run }
    }
}

impl From<OutcomeFields> for StoredOutcome {
    fn from(OutcomeFields { text, media, is_error, missing, is_fatal, ends_run }: OutcomeFields) -> Self {
        let outcome = if is_error { Outcome::error(text) } else { Outcome::success(Content { text, media }) };
        Self(Outcome { missing, is_fatal, ends_run, ..outcome })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Usage")]
pub(crate) struct StoredUsage {
    input_tokens: u64,
    output_tokens: u64,
    cached_tokens: u64,
    cache_write_tokens: u64,
}

/// JSON that the library wrote or checked.
pub(super) fn raw(json: String) -> Box<RawValue> {
    RawValue::from_string(json).unwrap_or_default()
}

/// A conversation as its API and one string, which no store reorders or reformats.
pub(super) mod conversation {
    use super::{Deserialize, Deserializer, Serialize, Serializer};
    use crate::{Api, Conversation};

    pub fn serialize<S: Serializer>(conversation: &Conversation, serializer: S) -> Result<S::Ok, S::Error> {
        (conversation.api(), conversation.to_json(), conversation.awaits_model()).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Conversation, D::Error> {
        let (api, messages, awaits_model): (Api, String, bool) = Deserialize::deserialize(deserializer)?;
        let mut conversation = Conversation::from_stored(api, &messages).map_err(serde::de::Error::custom)?;
        conversation.add_turn(&crate::wire::Turn::default(), &[], awaits_model);
        Ok(conversation)
    }
}

/// A turn as a list of the provider's own JSON objects.
pub(super) mod raw_messages {
    use super::{Deserialize, Deserializer, RawValue, Serializer, raw};
    use crate::wire::Turn;

    pub fn serialize<S: Serializer>(turn: &Turn, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(turn.messages().iter().cloned().map(raw))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Turn, D::Error> {
        let messages = Vec::<Box<RawValue>>::deserialize(deserializer)?;
        Ok(Turn::new(messages.iter().map(|message| message.get().into()).collect()))
    }
}
