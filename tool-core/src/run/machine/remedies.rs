//! The refusals that a run recovers from, and what it changes for each.

use regex_lite::Regex;

use super::suspects::Suspects;
use super::{Action, Machine};
use crate::history::Excess;
use crate::{ApiError, Conversation, Definitions, End, Error, Event, Retry, text};

struct Row {
    /// One of these must match. They see `status code message` in lower case, with spaces for underscores.
    patterns: &'static [&'static str],
    /// A pattern for errors that only sound like this one.
    unless: Option<&'static str>,
    /// Changes the request, given the provider's message. Returns false if there is nothing to change.
    remedy: fn(&mut Machine, &str) -> bool,
    /// How often the remedy is applied to one request.
    tries: u8,
    retry: Retry,
}

/// The first row that matches counts.
static TABLE: [Row; 9] = [
    Row {
        patterns: &["^404"],
        unless: None,
        remedy: |machine, _| !std::mem::replace(&mut machine.remedies.drops_carried, true),
        tries: 1,
        retry: Retry::ContainerExpired,
    },
    Row {
        patterns: &["tool use failed", "malformed (function call|tool use)"],
        unless: None,
        remedy: tell_model,
        tries: 2,
        retry: Retry::CallRejected,
    },
    Row {
        patterns: &["too complex for compilation", "grammar is too large"],
        unless: None,
        remedy: relax_tools,
        tries: 1,
        retry: Retry::NotStrict,
    },
    Row {
        patterns: &[
            "output (config|format)",
            r"text\.format",
            "response ?(format|mime ?type|(json ?)?schema)",
            "json schema",
            "structured output",
        ],
        unless: None,
        remedy: use_answer_tool,
        tries: 1,
        retry: Retry::AnswerTool,
    },
    Row {
        patterns: &["bound to a different conversation", "invalid .?signature.? in .?thinking"],
        unless: None,
        remedy: |machine, _| machine.edit(|conversation| conversation.drop_thinking()),
        tries: 1,
        retry: Retry::ThinkingRemoved,
    },
    Row {
        patterns: &[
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
        patterns: &[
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
        patterns: &[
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
        patterns: &[r"\b(images?|pdf|documents?|files?|(media|mime) ?type|inline ?data|multimodal|vision)\b"],
        unless: Some(r"schema|tools[.\[]\d|function ?declarations"),
        remedy: replace_refused_file,
        tries: 12,
        retry: Retry::FileRefused,
    },
];

/// The remedies that have been applied to the current request. They are forgotten once it has a reply.
#[derive(Default)]
pub(super) struct Remedies {
    /// The tool list of the request as last sent, if it had a strict tool.
    pub strict_list: Option<Definitions>,
    /// Whether the request goes without the field that the last reply asked for.
    pub drops_carried: bool,
    /// What the model is told after the conversation. It is not stored.
    pub notice: Option<String>,
    /// How many replies to it the server has rejected.
    pub rejected_turns: u32,
    /// How often each row of the table has been applied.
    tried: [u8; TABLE.len()],
    suspects: Option<Suspects>,
}

impl Remedies {
    /// The conversation to send in place of the run's, while a guess at a refused file is being tried.
    pub fn guess(&self) -> Option<&Conversation> {
        self.suspects.as_ref()?.guess.as_ref()
    }
}

impl Machine {
    /// Whether the next request is one that was refused, and is sent again.
    pub fn is_retrying(&self) -> bool {
        self.remedies.tried.iter().any(|tries| *tries > 0)
    }

    /// Changes the request that was refused. If that cannot help, it returns how the run ends.
    pub(super) fn remedy(&mut self, error: ApiError) -> Result<(), End> {
        let code = error.code.as_deref().unwrap_or_default();
        let words = format!("{} {code} {}", error.status, error.message).to_lowercase().replace('_', " ");
        let says = |pattern: &str| Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(&words));
        let is_possible = |row: &Row| match row.retry {
            Retry::ContainerExpired => self.carried().is_some() && self.state.partial.is_none(),
            Retry::AnswerTool if !self.asks_for_output() => false,
            // An uploaded file may be gone, and a model that takes no images may be said not to exist.
            Retry::FileRefused if matches!(error.status, 403 | 404) || says("input is not supported") => true,
            _ => matches!(error.status, 200 | 400 | 413 | 415 | 422),
        };
        let fits = |row: &Row| {
            is_possible(row) && row.patterns.iter().any(|pattern| says(pattern)) && !row.unless.is_some_and(says)
        };
        let Some(index) = TABLE.iter().position(fits) else { return Err(End::Failed(Error::Api(error))) };

        let row = &TABLE[index];
        if row.retry != Retry::FileRefused {
            self.keep_guess();
        }
        // The event of the retry comes before those of the remedy.
        let place = self.actions.len();
        if self.plan.model.is_some() && self.remedies.tried[index] < row.tries && (row.remedy)(self, &error.message) {
            self.remedies.tried[index] += 1;
            tracing::warn!(retry = ?row.retry, "the provider refused the request, which is changed and sent again");
            self.actions.insert(place, Action::Emit(Event::Retry(row.retry.clone())));
            return Ok(());
        }
        Err(if row.retry == Retry::TooLong { End::ContextFull } else { End::Failed(Error::Api(error)) })
    }

    /// Makes a guess at a refused file final, since the provider has got past it.
    pub(super) fn keep_guess(&mut self) {
        if let Some(guess) = self.remedies.suspects.take().and_then(|suspects| suspects.guess) {
            self.replace_conversation(&guess);
        }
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
    let Some(list) = &machine.remedies.strict_list else { return false };
    machine.plan.refused.insert(text::hash(list.as_json()));
    true
}

fn use_answer_tool(machine: &mut Machine, _: &str) -> bool {
    machine.plan.refused.extend(machine.plan.model.as_ref().map(|model| text::hash(model.name())));
    machine.listing.take().is_some()
}

fn replace_refused_file(machine: &mut Machine, message: &str) -> bool {
    if machine.remedies.suspects.as_ref().is_some_and(|suspects| !suspects.are_named_by(message)) {
        machine.keep_guess();
    }
    let conversation = &machine.state.conversation;
    let offset = conversation.api().wire().preamble(&machine.plan.settings).iter().len();
    machine
        .remedies
        .suspects
        .get_or_insert_with(|| Suspects::new(conversation, message, offset))
        .guess_again(conversation)
}
