//! An assistant's turn that has not joined a conversation yet.

use serde::{Deserialize, Serialize};

use super::{Kind, Wire};

/// The messages of one reply. It serializes as a list of strings, each the JSON text of one message.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Turn {
    messages: Vec<String>,
}

impl Turn {
    /// A turn whose messages have not been checked.
    pub fn new(messages: Vec<String>) -> Self {
        Self { messages }
    }

    /// Each message's JSON.
    pub fn messages(&self) -> &[String] {
        &self.messages
    }

    /// The ids of its calls in order, or why the messages are not an assistant's turn.
    pub fn call_ids(&self, wire: &'static dyn Wire) -> Result<Vec<String>, &'static str> {
        let messages = self.messages.iter().map(|json| wire.parse(json)).collect::<Result<Vec<_>, _>>()?;
        if !messages.iter().all(|message| message.is_reply()) {
            return Err("it holds something that is not an assistant's turn");
        }
        let calls = messages.iter().flat_map(|message| &message.blocks).filter(|block| block.kind == Kind::Call);
        Ok(calls.map(|call| call.id.to_string()).collect())
    }
}
