//! The refusals that a run recovers from, and what it changes for each.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use regex_lite::Regex;

use super::Machine;
use super::suspects::Suspects;
use crate::history::Excess;
use crate::{ApiError, Definitions, End, Error, Event, Retry, text};

struct Row {
    /// Patterns, of which one must match. They see `status code message` in lower case, with spaces for underscores.
    signs: &'static [&'static str],
    /// A pattern for errors that only sound like this one.
    unless: Option<&'static str>,
    /// Changes the request, given the provider's message. Returns false if there is nothing to change.
    remedy: fn(&mut Machine, &str) -> bool,
    /// How often the remedy is applied to one request.
    tries: u8,
    retry: Retry,
}

/// The first row that matches counts.
static TABLE: [Row; 8] = [
    Row {
        signs: &["^404"],
        unless: None,
        remedy: |machine, _| machine.progress.carried.take().is_some(),
        tries: 1,
        retry: Retry::ContainerExpired,
    },
    Row {
        signs: &["tool use failed", "malformed (function call|tool use)"],
        unless: None,
        remedy: tell_model,
        tries: 2,
        retry: Retry::CallRejected,
    },
    Row {
        signs: &["too complex for compilation", "grammar is too large"],
        unless: None,
        remedy: relax_tools,
        tries: 1,
        retry: Retry::NotStrict,
    },
    Row {
        signs: &["bound to a different conversation", "invalid .?signature.? in .?thinking"],
        unless: None,
        remedy: |machine, _| machine.edit(|conversation| conversation.drop_thinking()),
        tries: 1,
        retry: Retry::ThinkingRemoved,
    },
    Row {
        signs: &[
            "context (length|window|size|limit|overflow)",
            "(prompt|input|messages?|conversation|context) (is |was |are )?too long",
            "(prompt|input) (tokens?|length).{0,60}(exceed|too l|longer than)",
            "exceed.{0,30}(token limit|number of tokens|(prompt|input) (token|length))",
            "max(imum)? (prompt|input|model|sequence) len",
            "reduce the length of the (messages|prompt|input)",
            "too many (prompt |input |total text )?tokens",
            "token limit (was |is )?(exceeded|reached)",
            "range of input length",
            "inputs.? tokens .{0,30}must be <",
        ],
        unless: Some(
            "rate limit|per (min|hour|day)|quota|(output|completion) (token )?limit|max [a-z ]*tokens.? must be",
        ),
        remedy: |machine, _| machine.halve(),
        tries: 1,
        retry: Retry::TooLong,
    },
    Row {
        signs: &[
            "too (many images|much media)",
            r"(at most|up to|more than|maximum of) \d+ image",
            "(number|count) of images",
            "images?.{0,20} per (request|prompt)",
        ],
        unless: None,
        remedy: |machine, _| machine.edit(|conversation| conversation.halve_files(Excess::Images) > 0),
        tries: 8,
        retry: Retry::TooManyImages,
    },
    Row {
        signs: &[
            "^413",
            "(request|payload|body|entity) (is |was )?too (large|big)",
            "(request|payload|body|total \\w+) size.{0,40}(exceed|limit)",
            "request exceeds the maximum",
        ],
        unless: Some("^200.*(rate limit|per min)"),
        remedy: |machine, _| {
            machine.edit(|conversation| conversation.halve_files(Excess::Bytes) > 0) || machine.halve()
        },
        tries: 8,
        retry: Retry::TooLarge,
    },
    Row {
        signs: &[r"\b(images?|pdf|documents?|files?|(media|mime) ?type|inline ?data|multimodal|vision)\b"],
        unless: Some(r"schema|tools[.\[]\d|function ?declarations"),
        remedy: replace_refused_file,
        tries: 12,
        retry: Retry::FileRefused,
    },
];

/// What a runner has learned from refusals: the hashes of the tool lists that its model cannot compile.
#[derive(Clone, Debug, Default)]
pub(crate) struct Learned(Arc<Mutex<HashSet<u64>>>);

/// Where the remedies for the current request stand.
#[derive(Default)]
pub(super) struct Remedies {
    /// Whether this machine wrote the request, and so can send it again.
    pub was_sent: bool,
    pub sent_strict: bool,
    /// What the model is told after the conversation. It is not stored.
    pub notice: Option<String>,
    /// By row.
    tried: [u8; TABLE.len()],
    suspects: Option<Suspects>,
}

/// What the driver has yet to pass on.
#[derive(Default)]
pub(crate) struct Changes {
    /// Whether stored messages were changed.
    pub is_edited: bool,
    pub events: Vec<Event>,
}

impl Learned {
    pub fn is_too_complex(&self, list: &Definitions) -> bool {
        let lists = self.lists();
        !lists.is_empty() && lists.contains(&text::hash(list.as_json()))
    }

    fn lists(&self) -> MutexGuard<'_, HashSet<u64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Remedies {
    /// Takes the last guess at a refused file as right, since the provider got past it.
    pub fn keep_guess(&mut self) {
        self.suspects = None;
    }
}

impl Machine<'_> {
    /// Changes the request that was refused. If that cannot help, it returns how the run ends.
    pub(super) fn remedy(&mut self, error: ApiError) -> Result<(), End> {
        let code = error.code.as_deref().unwrap_or_default();
        let words = format!("{} {code} {}", error.status, error.message).to_lowercase().replace('_', " ");
        let says = |pattern: &str| Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(&words));
        let is_possible = |row: &Row| match row.retry {
            Retry::ContainerExpired => self.progress.carried.is_some() && self.progress.partial.is_none(),
            // An uploaded file may be gone, and a model that takes no images may be said not to exist.
            Retry::FileRefused if matches!(error.status, 403 | 404) || says("input is not supported") => true,
            _ => matches!(error.status, 200 | 400 | 413 | 415 | 422),
        };
        let fits =
            |row: &Row| is_possible(row) && row.signs.iter().any(|sign| says(sign)) && !row.unless.is_some_and(says);
        let Some(index) = TABLE.iter().position(fits) else { return Err(End::Failed(Error::Api(error))) };

        let row = &TABLE[index];
        if row.retry != Retry::FileRefused {
            self.remedies.keep_guess();
        }
        if self.remedies.was_sent && self.remedies.tried[index] < row.tries && (row.remedy)(self, &error.message) {
            self.remedies.tried[index] += 1;
            tracing::warn!(retry = ?row.retry, "the provider refused the request, which is changed and sent again");
            self.changes.events.push(Event::Retry(row.retry.clone()));
            return Ok(());
        }
        Err(if row.retry == Retry::TooLong { End::ContextFull } else { End::Failed(Error::Api(error)) })
    }

    /// Whether files are left out on a guess which no reply has confirmed.
    pub fn is_guessing(&self) -> bool {
        self.remedies.suspects.is_some()
    }

    /// Puts back the files that were left out on a guess which no reply has confirmed.
    pub(super) fn undo_guess(&mut self) {
        if let Some(Suspects { original, .. }) = self.remedies.suspects.take() {
            self.edit(|conversation| std::mem::replace(conversation, original) != *conversation);
        }
    }

    /// Applies a change to stored messages, which says whether it changed any.
    pub(super) fn edit(&mut self, change: impl FnOnce(&mut crate::Conversation) -> bool) -> bool {
        let is_changed = change(self.conversation);
        if is_changed {
            self.trimming.measure_again();
            self.changes.is_edited = true;
        }
        is_changed
    }
}

fn tell_model(machine: &mut Machine, message: &str) -> bool {
    machine.remedies.notice = Some(format!(
        "Your last tool call was rejected by the server, and did not run: {}\nTry again, with the name of a listed \
         tool and valid JSON arguments that fit its schema.",
        text::excerpt(message, 1_000)
    ));
    true
}

fn relax_tools(machine: &mut Machine, _: &str) -> bool {
    if machine.remedies.sent_strict {
        let list = machine.plan.tools.definitions(machine.conversation.api().dialect());
        machine.plan.learned.lists().insert(text::hash(list.as_json()));
    }
    machine.remedies.sent_strict
}

fn replace_refused_file(machine: &mut Machine, message: &str) -> bool {
    let offset = machine.conversation.api().wire().preamble(&machine.plan.settings).iter().len();
    let known = machine.remedies.suspects.take().filter(|suspects| suspects.explain(message));
    let suspects = known.unwrap_or_else(|| Suspects::new(machine.conversation, message, offset));
    let Some(guess) = machine.remedies.suspects.insert(suspects).next_guess() else { return false };
    machine.edit(|conversation| std::mem::replace(conversation, guess) != *conversation)
}
