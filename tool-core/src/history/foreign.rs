//! A history from anywhere, which may be broken.

use std::fmt;

use super::document::{self, Document, Form};
use super::pairing::pair;
use super::{Budget, Conversation, Fault, Trimmed, check, detect, repair, trim};
use crate::wire::Message;
use crate::{Api, Error, json};

/// Messages from anywhere, which may be broken. Check, repair or trim them, and write them back.
///
/// It reads a JSON array of messages, a whole request body, or JSON Lines of messages. `Display`
/// writes the same form, and what was not changed keeps its bytes.
///
/// ```
/// use tool_core::{Api, History};
///
/// let saved = r#"[
///     {"role": "user", "content": "Where is order 7?"},
///     {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "lookup", "input": {}}]},
///     {"role": "user", "content": "Hello?"}
/// ]"#;
/// let mut history = History::parse(Api::Anthropic, saved)?;
/// assert_eq!(history.check()[0].place, "messages.1.content.0");
///
/// history.repair()?;
/// let conversation = history.to_conversation()?;
/// assert_eq!(conversation.len(), 3);
/// # Ok::<(), tool_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct History {
    api: Api,
    form: Form,
    messages: Vec<String>,
    faults: Vec<Fault>,
    /// The text as it was read, until something changes.
    original: Option<String>,
    /// Whether the request goes on from turns that the provider holds.
    has_past: bool,
}

impl History {
    /// Reads a history for this API.
    ///
    /// # Errors
    ///
    /// [`Error::Conversation`], with line and column, if it is not JSON or not messages of this API.
    pub fn parse(api: Api, text: &str) -> Result<Self, Error> {
        Self::read(text, |_| Ok(api))
    }

    /// Reads a history, and tells its API from its shapes. Text alone is taken as Chat Completions.
    ///
    /// # Errors
    ///
    /// As for [`parse`](Self::parse), and [`Error::Setting`] if the API matters and cannot be told.
    pub fn detect(text: &str) -> Result<Self, Error> {
        Self::read(text, detect::detect)
    }

    fn read(text: &str, api: impl FnOnce(&Document) -> Result<Api, Error>) -> Result<Self, Error> {
        let text = text.trim_start_matches('\u{feff}');
        let document = document::read(text)?;
        let api = api(&document)?;
        let (wire, rules) = (api.wire(), api.wire().rules());
        let read = document.messages.iter().map(|json| {
            let unusable = |reason| {
                document::unusable(
                    text,
                    document::offset(text, json),
                    &format!("not a message for {api}, as {reason},"),
                )
            };
            wire.parse(json).and_then(no_stray_words).map_err(unusable)
        });
        let read = read.collect::<Result<Vec<_>, _>>()?;
        let has_past = ["previous_response_id", "conversation"].iter().any(|key| document.body.has(key))
            && rules.messages_key == "input";
        let mut faults =
            check::describe(rules, &read, &check::findings(wire, &read, &pair(rules, &read).with_past(has_past)));
        faults.extend((read.is_empty() && !has_past && !document.form.is_text()).then(|| no_messages(api)));
        let messages = document.messages.into_iter().map(String::from).collect();
        Ok(Self { api, form: document.form, messages, faults, original: Some(text.into()), has_past })
    }

    /// The API whose rules it is held to.
    pub fn api(&self) -> Api {
        self.api
    }

    /// Each message's JSON.
    pub fn messages(&self) -> &[String] {
        &self.messages
    }

    /// Everything in it that the provider would refuse, in order.
    pub fn check(&self) -> &[Fault] {
        &self.faults
    }

    /// Makes the smallest changes that leave no fault, and returns what it mended.
    ///
    /// Nothing that a user, the model or a tool said is lost, except thinking that is no longer valid.
    ///
    /// # Errors
    ///
    /// [`Error::Conversation`] if mending does not come to an end. Nothing is changed then.
    pub fn repair(&mut self) -> Result<Vec<Fault>, Error> {
        if self.faults.is_empty() {
            return Ok(Vec::new());
        }
        let (mut messages, mut mended) = repair::repair(self.api, &self.borrowed(), self.has_past)?.unwrap_or_default();
        if messages.is_empty() && !self.has_past {
            messages.push(repair::start(self.api.wire()));
            mended.push(no_messages(self.api));
        }
        (self.messages, self.faults, self.original) = (messages, Vec::new(), None);
        Ok(mended)
    }

    /// Repairs it, then removes the oldest whole rounds until it fits `budget`.
    ///
    /// System messages, the latest compaction, the first and the latest thing that the user wrote,
    /// and the last round stay. Thinking that the cut makes invalid is removed.
    ///
    /// # Errors
    ///
    /// [`Error::Conversation`] if what has to stay is over the budget. No round is removed then.
    pub fn trim(&mut self, budget: &Budget) -> Result<Trimmed, Error> {
        let mut mended = self.repair()?;
        let Some(mut cut) = trim::to_fit(self.api, &self.borrowed(), budget, self.form.framing())? else {
            return Ok(Trimmed { mended, ..Trimmed::default() });
        };
        (self.messages, self.original) = (cut.kept, None);
        mended.append(&mut cut.trimmed.mended);
        Ok(Trimmed { mended, ..cut.trimmed })
    }

    /// Its messages as a conversation to run.
    ///
    /// # Errors
    ///
    /// [`Error::Conversation`] if it has a fault.
    pub fn to_conversation(&self) -> Result<Conversation, Error> {
        if self.form.is_text() {
            return Err(Error::Conversation("`input` is a string, and not a list of messages".into()));
        }
        Conversation::from_json(self.api, &json::array(&self.messages))
    }

    fn borrowed(&self) -> Vec<&str> {
        self.messages.iter().map(String::as_str).collect()
    }
}

/// A message in some other program's form would pass for empty, and repair would remove its words.
fn no_stray_words(message: Message) -> Result<Message, &'static str> {
    let has_words = |key| json::object(message.json).get(key).is_some_and(|json| json.contains(char::is_alphanumeric));
    if message.blocks.is_empty() && ["text", "message", "parts", "tool_calls"].into_iter().any(has_words) {
        return Err("what it says is in a field that this API does not read");
    }
    Ok(message)
}

fn no_messages(api: Api) -> Fault {
    Fault {
        place: api.wire().rules().messages_key.into(),
        id: None,
        cause: "there is no message",
        fix: "add a user's message",
    }
}

impl fmt::Display for History {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.original {
            Some(text) => formatter.write_str(text),
            None => formatter.write_str(&self.form.write(&self.messages)),
        }
    }
}
