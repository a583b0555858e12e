//! The stored form of a pause. A change to these types needs a new version.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Pause, Paused};
use crate::run::machine::Progress;
use crate::run::stored::StoredResult;
use crate::run::turn::{Slot, Stage, Turn};
use crate::{Api, Call, Conversation, Usage, json};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored {
    #[serde(deserialize_with = "known_version")]
    version: u32,
    api: Api,
    conversation: String,
    key: String,
    turns: u32,
    usage: Usage,
    text: String,
    carried: Option<(String, String)>,
    turn_bytes: usize,
    error_bytes: usize,
    /// As strings, so that no store reorders or reformats them.
    messages: Vec<String>,
    calls: Vec<StoredCall>,
    /// The calls that have been denied since the run paused.
    unannounced: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
struct StoredCall {
    id: String,
    key: String,
    name: String,
    arguments: String,
    read_only: bool,
    checked: Option<String>,
    state: State,
    result: Option<StoredResult>,
}

#[derive(Serialize, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum State {
    NotStarted,
    Undecided,
    Approved,
    Denied,
    Answered,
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
        let Paused { api, conversation, progress, turn, turn_bytes, error_bytes } = &*self.0;
        let Progress { key, turns, usage, text, carried, .. } = progress.clone();
        let (api, conversation, turn_bytes, error_bytes) = (*api, conversation.clone(), *turn_bytes, *error_bytes);
        let (messages, calls) = (turn.messages.messages().to_vec(), turn.slots.iter().map(StoredCall::from).collect());
        Stored {
            version: VERSION,
            api,
            conversation,
            key,
            turns,
            usage,
            text,
            carried,
            turn_bytes,
            error_bytes,
            messages,
            calls,
            unannounced: turn.unannounced.clone().into(),
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Pause {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Stored {
            api,
            conversation,
            key,
            turns,
            usage,
            text,
            carried,
            turn_bytes,
            error_bytes,
            messages,
            calls,
            unannounced,
            ..
        } = Stored::deserialize(deserializer)?;
        let damaged = |what: &str| de::Error::custom(format!("this pause is damaged: {what}"));
        if carried.as_ref().is_some_and(|(_, value)| json::validate(value).is_err()) {
            return Err(damaged("`carried` is not JSON"));
        }
        let slots = calls.into_iter().map(StoredCall::into_slot).collect::<Option<_>>();
        let slots = slots.ok_or_else(|| damaged("a call lacks what its state needs"))?;
        let mut turn = Turn::restore(api, messages, slots).map_err(damaged)?;
        let mut before = Conversation::new(api);
        before.user("Go.").and_then(|()| turn.check_after(before)).map_err(|error| damaged(&error.to_string()))?;
        turn.unannounced = unannounced.into();
        let progress = Progress { key, turns, usage, text, carried, ..Progress::default() };
        Ok(Self(Box::new(Paused { api, conversation, progress, turn, turn_bytes, error_bytes })))
    }
}

impl From<&Slot> for StoredCall {
    fn from(slot: &Slot) -> Self {
        let (state, result) = match &slot.stage {
            Stage::Answered(outcome) => {
                (if slot.denied { State::Denied } else { State::Answered }, Some(outcome.into()))
            }
            Stage::Undecided => (State::Undecided, None),
            _ => (if slot.approved { State::Approved } else { State::NotStarted }, None),
        };
        let Call { id, key, name, arguments, read_only } = slot.call.clone();
        let checked = slot.checked.clone().filter(|_| matches!(state, State::Undecided | State::Approved));
        Self { id, key, name, arguments, read_only, checked, state, result }
    }
}

impl StoredCall {
    fn into_slot(self) -> Option<Slot> {
        let Self { id, key, name, arguments, read_only, checked, state, result } = self;
        let stage = match state {
            State::NotStarted => Stage::Waiting,
            State::Approved => checked.as_ref().map(|_| Stage::Waiting)?,
            State::Undecided => checked.as_ref().map(|_| Stage::Undecided)?,
            State::Denied | State::Answered => Stage::Answered(result?.into()),
        };
        let call = Call { id, key, name, arguments, read_only };
        let (approved, denied) = (state == State::Approved, state == State::Denied);
        Some(Slot { checked, needs_approval: state == State::Undecided, approved, denied, stage, ..Slot::new(call) })
    }
}
