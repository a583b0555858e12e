//! What a journal's records add up to.

use super::record::Record;
use crate::Conversation;
use crate::run::state::{State, Transition};

/// The state of the last run, and what is known of all of them.
pub(super) struct Runs {
    /// The fingerprint of the starting conversation.
    pub start: String,
    /// Before the first run, this is a finished state that holds the starting conversation.
    pub last: State,
    /// The hash of the last run's input.
    pub input: String,
    pub finished: usize,
    /// Whether the last run has finished, and no record says that its caller knows.
    pub is_unacknowledged: bool,
}

impl Runs {
    /// Starts from the JSON of a journal's first record.
    pub fn from_record(first: &str) -> Result<Self, String> {
        let Ok(Record::Start { api, messages }) = serde_json::from_str(first) else {
            return Err("it does not begin with a conversation".into());
        };
        Conversation::from_stored(api, messages.get()).map(Self::new).map_err(|error| error.to_string())
    }

    pub fn new(conversation: Conversation) -> Self {
        let start = conversation.fingerprint();
        let mut last = State::new(conversation, String::new());
        last.is_finished = true;
        Self { start, last, input: String::new(), finished: 0, is_unacknowledged: false }
    }

    /// Applies the JSON of a later record, or says why it cannot follow those before it.
    pub fn read(&mut self, json: &str) -> Result<(), String> {
        match serde_json::from_str(json) {
            Ok(Record::User { key, input, message }) if self.last.is_finished => {
                let conversation = &mut self.last.conversation;
                conversation.add_stored(&[message.get()], false).map_err(|error| error.to_string())?;
                let conversation = std::mem::replace(conversation, Conversation::new(conversation.api()));
                (self.last, self.input) = (State::new(conversation, key), input);
            }
            Ok(Record::Acknowledged {}) if self.is_unacknowledged => {}
            Ok(_) => return Err("it cannot follow the line before it".into()),
            Err(_) => return self.apply(&serde_json::from_str(json).map_err(|error| error.to_string())?),
        }
        self.is_unacknowledged = false;
        Ok(())
    }

    fn apply(&mut self, transition: &Transition) -> Result<(), String> {
        self.last.apply(transition)?;
        if let Transition::Ended { ending, .. } = transition {
            (self.finished, self.is_unacknowledged) = (self.finished + 1, ending.is_some());
        }
        Ok(())
    }
}
