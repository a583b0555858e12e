//! Reading a pause of format version 1.

use serde::Deserialize;

use super::Snapshot;
use crate::run::state::stored::{StoredOutcome, StoredUsage};
use crate::run::state::{CallState, NewCall, State, Status, Traits};
use crate::{Api, Conversation, Usage, wire};

/// The fields after `version`, in their order.
#[derive(Deserialize)]
pub(super) struct PauseV1 {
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
    calls: Vec<CallV1>,
    unannounced: Vec<usize>,
}

#[derive(Deserialize)]
struct CallV1 {
    id: String,
    key: String,
    name: String,
    arguments: String,
    read_only: bool,
    checked: Option<String>,
    state: Status,
    result: Option<StoredOutcome>,
}

impl From<PauseV1> for Snapshot {
    fn from(old: PauseV1) -> Self {
        let mut state = State::new(Conversation::new(old.api), old.key);
        (state.turns, state.usage, state.text, state.carried) = (old.turns, old.usage, old.text, old.carried);
        (state.turn_bytes, state.error_bytes, state.messages) = (old.turn_bytes, old.error_bytes, old.messages);
        for CallV1 { id, key, name, arguments, read_only, checked, state: status, result } in old.calls {
            let call = CallState::new(&NewCall { id, key, name, arguments, read_only, traits: Traits::default() });
            state.calls.push(CallState { checked, status, result, ..call });
        }
        for index in old.unannounced {
            if let Some(call) = state.calls.get_mut(index) {
                call.is_unannounced = true;
            }
        }
        Self { state, fingerprint: old.conversation }
    }
}
