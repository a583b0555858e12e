//! A history from anywhere, which may be broken.

use std::fmt;

use super::document::{self, FileForm, HistoryFile};
use super::error::unreadable;
use super::pairing::pair;
use super::transcript::{self, Transcript};
use super::{Budget, Conversation, Fault, Trimmed, check, detect, formats, read_unless, repair, trim};
use crate::wire::{BlockKind, Message};
use crate::{Api, Error, json};

const BROKEN_LINE: &str = "the line is cut short or is not JSON";

/// Messages from anywhere, which may be broken. Check, repair or trim them, and write them back.
///
/// It reads a JSON array of messages, a whole request body, or JSON Lines of messages. `Display`
/// writes the same form, and what was not changed keeps its bytes. It also reads a transcript of
/// Claude Code or Codex, for which `Display` writes a JSON array of the provider's messages.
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
    form: FileForm,
    messages: Vec<String>,
    faults: Vec<Fault>,
    /// The text as it was read, until something changes.
    original: Option<String>,
    /// Whether the request goes on from turns that the provider holds.
    has_past: bool,
    /// For a transcript, the line of each block of each message that was read.
    lines: Vec<Vec<usize>>,
}

impl History {
    /// Reads a history for this API.
    ///
    /// # Errors
    ///
    /// [`Error::Conversation`], with line and column, if it is not JSON or not messages of this API.
    pub fn parse(api: Api, text: &str) -> Result<Self, Error> {
        Self::read(text, Some(api))
    }

    /// Reads a history, and tells its API from its shapes. Text alone is taken as Chat Completions.
    ///
    /// # Errors
    ///
    /// As for [`parse`](Self::parse), and [`Error::Setting`] if the API matters and cannot be told.
    pub fn detect(text: &str) -> Result<Self, Error> {
        Self::read(text, None)
    }

    fn read(text: &str, api: Option<Api>) -> Result<Self, Error> {
        let text = text.trim_start_matches('\u{feff}');
        let document = document::read(text);
        if let Some(transcript) = transcript::read(text, document.as_ref().ok().map(|document| &document.messages[..]))?
        {
            return Self::of_transcript(transcript, api);
        }
        let document = document?;
        let api = api.map_or_else(|| detect::detect(&document), Ok)?;
        if document.form.is_text() && api != Api::OpenAiResponses {
            return Err(unreadable(format!("it looks like a request for openai-responses, not for {api}")));
        }
        Self::of_document(api, text, &document).map_err(|(index, reason)| {
            let cause = format!("not a message for {api}, as {reason},");
            document::unusable(text, crate::text::offset(text, document.messages[index]), &cause)
        })
    }

    /// An error is the index of a message that cannot be read, and the reason.
    fn of_document(api: Api, text: &str, document: &HistoryFile) -> Result<Self, (usize, String)> {
        let (wire, rules) = (api.wire(), api.wire().rules());
        let read = read_unless(api, document.messages.iter().copied(), |api, fields, message| {
            formats::by_calls(api, fields, message).or_else(|| formats::by_content(api, fields, message))
        })?;
        let has_past = rules.server_history_keys.iter().any(|key| document.body.has(key));
        if let Some(index) = read.iter().position(has_unread_text) {
            return Err((index, "what it says is in a field that this API does not read".into()));
        } else if !has_past && !read.is_empty() && read.iter().all(is_unknown_item) {
            return Err((0, "it looks like a log of events: no entry is a message, a call or a result".into()));
        }
        let mut faults =
            check::describe(rules, &read, &check::findings(wire, &read, &pair(rules, &read).with_past(has_past)));
        faults.extend((read.is_empty() && !has_past && !document.form.is_text()).then(|| no_messages(api)));
        let messages = document.messages.iter().copied().map(String::from).collect();
        let (form, original) = (document.form.clone(), Some(text.into()));
        Ok(Self { api, form, messages, faults, original, has_past, lines: Vec::new() })
    }

    fn of_transcript(transcript: Transcript, wanted: Option<Api>) -> Result<Self, Error> {
        let Transcript { name, api, entries, broken_lines } = transcript;
        if let Some(wanted) = wanted.filter(|wanted| *wanted != api) {
            return Err(unreadable(format!("it looks like {name}, which is for {api}, not for {wanted}")));
        }
        let (messages, lines): (Vec<_>, Vec<_>) = entries.into_iter().map(|entry| (entry.json, entry.lines)).unzip();
        let text = format!("[\n{}\n]\n", messages.join(",\n"));
        let mut history = Self::of_document(api, &text, &document::read(&text)?).map_err(|(index, reason)| {
            let line = lines[index][0];
            unreadable(format!("it looks like {name}, but line {line} is not a message for {api}, as {reason}"))
        })?;
        name_lines(&mut history.faults, &lines);
        history.faults.extend(broken_lines.into_iter().map(broken_line));
        Ok(Self { lines, ..history })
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

    /// Makes the smallest changes that leave no fault, and returns what it fixed.
    ///
    /// Nothing that a user, the model or a tool said is lost, except thinking that is no longer valid.
    ///
    /// # Errors
    ///
    /// [`Error::Conversation`] if repairing does not come to an end. Nothing is changed then.
    pub fn repair(&mut self) -> Result<Vec<Fault>, Error> {
        if self.faults.is_empty() {
            return Ok(Vec::new());
        }
        let repaired = repair::repair(self.api, &self.borrowed(), self.has_past)?;
        let (mut messages, mut fixed) = repaired.unwrap_or_else(|| (self.messages.clone(), Vec::new()));
        name_lines(&mut fixed, &self.lines);
        fixed.extend(self.faults.iter().filter(|fault| fault.cause == BROKEN_LINE).cloned());
        if messages.is_empty() && !self.has_past {
            messages.push(repair::start(self.api.wire()));
            fixed.push(no_messages(self.api));
        }
        (self.messages, self.faults, self.original) = (messages, Vec::new(), None);
        Ok(fixed)
    }

    /// Repairs it, then removes the oldest whole rounds until it fits `budget`.
    ///
    /// System messages, the latest compaction, the first and the latest thing that the user wrote,
    /// and the last round stay. Whatever else the user wrote goes last. One user message says that
    /// rounds are missing, if there is room for it. Thinking that the cut makes invalid is removed.
    ///
    /// # Errors
    ///
    /// [`Error::Conversation`] if what has to stay is over the budget. No round is removed then.
    pub fn trim(&mut self, budget: &Budget) -> Result<Trimmed, Error> {
        let mut fixed = self.repair()?;
        let Some(mut cut) = trim::to_fit(self.api, &self.borrowed(), budget, self.form.framing())? else {
            return Ok(Trimmed { mended: fixed, ..Trimmed::default() });
        };
        (self.messages, self.original) = (cut.kept, None);
        fixed.append(&mut cut.trimmed.mended);
        Ok(Trimmed { mended: fixed, ..cut.trimmed })
    }

    /// Its messages as a conversation to run.
    ///
    /// # Errors
    ///
    /// [`Error::Conversation`] if it has a fault.
    pub fn to_conversation(&self) -> Result<Conversation, Error> {
        if self.form.is_text() {
            return Err(unreadable("`input` is a string, and not a list of messages"));
        }
        Conversation::from_json(self.api, &json::array(&self.messages))
    }

    fn borrowed(&self) -> Vec<&str> {
        self.messages.iter().map(String::as_str).collect()
    }
}

/// A message in some other program's form would pass for empty, and repair would remove its words.
fn has_unread_text(message: &Message) -> bool {
    message.blocks.is_empty() && {
        let fields = json::object(message.json);
        let has_words = |key| fields.get(key).is_some_and(|json| json.contains(char::is_alphanumeric));
        let is_other_format = fields.len() > 0 && !fields.has("role") && !fields.has("parts");
        is_other_format || ["text", "message", "parts", "tool_calls"].into_iter().any(has_words)
    }
}

/// Whether it is a Responses item of a type that says nothing to us. Any object with a `type` or an `id` reads as one.
fn is_unknown_item(message: &Message) -> bool {
    matches!(&message.blocks[..], [only] if only.kind == BlockKind::Other) && !json::object(message.json).has("role")
}

/// Makes each fault's place the line of the transcript that its block came from.
fn name_lines(faults: &mut [Fault], lines: &[Vec<usize>]) {
    for fault in faults {
        let line = fault.at.and_then(|(index, block)| lines.get(index)?.get(block).or(lines[index].last()));
        if let Some(line) = line {
            fault.place = format!("line {line}");
        }
    }
}

fn broken_line(line: usize) -> Fault {
    Fault { place: format!("line {line}"), id: None, cause: BROKEN_LINE, fix: "leave it out", at: None }
}

fn no_messages(api: Api) -> Fault {
    let place = api.wire().rules().messages_key.into();
    Fault { place, id: None, cause: "there is no message", fix: "add a user's message", at: None }
}

impl fmt::Display for History {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.original {
            Some(text) => formatter.write_str(text),
            None => formatter.write_str(&self.form.write(&self.messages)),
        }
    }
}
