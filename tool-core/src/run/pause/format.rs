//! The stored form of a pause: a version, and then that version's fields.

use std::fmt;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::version_1::PauseV1;
use super::{Pause, Snapshot};

const VERSION: u64 = 2;

/// The fields of every version. Formats that store no names take the length of this as the most that may follow.
const FIELDS: &[&str] = &[
    "version",
    "fingerprint",
    "state",
    "api",
    "conversation",
    "key",
    "turns",
    "usage",
    "text",
    "carried",
    "turn_bytes",
    "error_bytes",
    "messages",
    "calls",
    "unannounced",
];

impl Serialize for Pause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Stored", 3)?;
        fields.serialize_field("version", &(VERSION as u32))?;
        fields.serialize_field("fingerprint", &self.0.fingerprint)?;
        fields.serialize_field("state", &self.0.state)?;
        fields.end()
    }
}

impl<'de> Deserialize<'de> for Pause {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let snapshot = deserializer.deserialize_struct("Stored", FIELDS, AnyVersion)?;
        check(&snapshot).map_err(|reason| de::Error::custom(format!("this pause is damaged: {reason}")))?;
        Ok(Self(Box::new(snapshot)))
    }
}

struct AnyVersion;

impl<'de> Visitor<'de> for AnyVersion {
    type Value = Snapshot;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a pause")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut fields: A) -> Result<Snapshot, A::Error> {
        let version: u32 = fields.next_element()?.ok_or_else(|| de::Error::missing_field("version"))?;
        read(version.into(), SeqAccessDeserializer::new(fields))
    }

    /// A store may have put the version after the other fields, so all are read first.
    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Snapshot, A::Error> {
        let fields = Value::deserialize(MapAccessDeserializer::new(fields))?;
        let version = fields["version"].as_u64().ok_or_else(|| de::Error::missing_field("version"))?;
        read(version, fields).map_err(de::Error::custom)
    }
}

fn read<'de, D: Deserializer<'de>>(version: u64, fields: D) -> Result<Snapshot, D::Error> {
    match version {
        1 => PauseV1::deserialize(fields).map(Snapshot::from),
        VERSION => Snapshot::deserialize(fields),
        _ => Err(de::Error::custom(format!(
            "this pause has format version {version}, and this release reads versions 1 to {VERSION}"
        ))),
    }
}

fn check(snapshot: &Snapshot) -> Result<(), String> {
    let mut state = snapshot.state.clone();
    if state.calls.is_empty() || state.is_finished {
        return Err("it has no open turn".into());
    }
    // The conversation is stored elsewhere, so the turn is checked after a message that stands in for it.
    state.conversation.user("Go.").map_err(|error| error.to_string())?;
    state.validate()
}
