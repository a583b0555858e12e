//! The stored form of a pause. A change to it needs a new version.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Pause, Snapshot};
use crate::run::state::stored::StoredUsage;
use crate::run::state::{CallState, State, Status};
use crate::{Api, Conversation, Usage, wire};

const VERSION: u32 = 1;

/// The fields of a [`State`] that can be set while calls wait, after those that say what it belongs to.
#[derive(Serialize, Deserialize)]
struct Stored {
    #[serde(deserialize_with = "known_version")]
    version: u32,
    api: Api,
    conversation: String,
    key: String,
    turns: u32,
    #[serde(with = "StoredUsage")]
    usage: Usage,
    text: String,
    carried: Option<(String, String)>,
    turn_bytes: usize,
    error_bytes: usize,
    messages: wire::Turn,
    calls: Vec<CallState>,
    unannounced: Vec<usize>,
}

fn known_version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        VERSION => Ok(VERSION),
        other => Err(de::Error::custom(format!(
            "this pause has format version {other}, and this release reads version {VERSION}"
        ))),
    }
}

impl Serialize for Pause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let state = self.0.state.clone();
        let stored = Stored {
            version: VERSION,
            api: state.conversation.api(),
            conversation: self.0.fingerprint.clone(),
            key: state.key,
            turns: state.turns,
            usage: state.usage,
            text: state.text,
            carried: state.carried,
            turn_bytes: state.turn_bytes,
            error_bytes: state.error_bytes,
            messages: state.messages,
            calls: state.calls,
            unannounced: self.0.denied.clone(),
        };
        stored.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Pause {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = Stored::deserialize(deserializer)?;
        let Stored { turns, usage, text, carried, turn_bytes, error_bytes, messages, calls, .. } = stored;
        let empty = State::new(Conversation::new(stored.api), stored.key);
        let state = State { turns, usage, text, carried, turn_bytes, error_bytes, messages, calls, ..empty };
        let has_started_call = state.calls.iter().any(|call| call.status == Status::Started);
        check(&state, has_started_call && !stored.conversation.is_empty())
            .map_err(|reason| de::Error::custom(format!("this pause is damaged: {reason}")))?;
        Ok(Self(Box::new(Snapshot { state, fingerprint: stored.conversation, denied: stored.unannounced })))
    }
}

fn check(state: &State, resumes_started_call: bool) -> Result<(), String> {
    if state.calls.is_empty() || resumes_started_call || !state.calls.iter().all(CallState::is_whole) {
        return Err("a call is missing, or lacks what its state needs".into());
    }
    state.check_reply(&state.messages, &state.calls, state.carried.as_ref())?;
    // The conversation is stored elsewhere, so the turn is checked after a message that stands in for it.
    let mut state = state.clone();
    state.conversation.user("Go.").and_then(|()| state.check()).map_err(|error| error.to_string())
}
