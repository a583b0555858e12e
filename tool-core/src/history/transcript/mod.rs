//! The transcripts that coding agents keep: a record a line, of which some hold the provider's messages.

mod claude_code;
mod codex;

use super::error::unreadable;
use crate::json::{self, Object};
use crate::{Api, Error};

/// The conversation that an agent would go on with.
pub(super) struct Transcript {
    /// What it is, as in `a Codex transcript`.
    pub name: &'static str,
    pub api: Api,
    pub entries: Vec<LocatedMessage>,
    /// The lines that are not whole records, such as one that a crash cut short.
    pub broken_lines: Vec<usize>,
}

/// One of the provider's messages.
pub(super) struct LocatedMessage {
    pub json: String,
    /// The line that each of its blocks is on, or one line for all.
    pub lines: Vec<usize>,
}

struct Line<'a> {
    line: usize,
    fields: Object<'a>,
}

/// Reads `text` if it is a transcript. `values` are its JSON values, unless some of it is not JSON.
pub(super) fn read(text: &str, values: Option<&[&str]>) -> Result<Option<Transcript>, Error> {
    let values = values.map_or_else(|| text.lines().filter(|line| !line.trim().is_empty()).collect(), <[_]>::to_vec);
    if values.first().is_some_and(|first| json::object(first).has("role")) {
        return Ok(None);
    }
    let (mut records, mut broken_lines) = (Vec::new(), Vec::new());
    let (mut line, mut counted) = (1, 0);
    for value in values {
        let start = crate::text::offset(text, value);
        line += text[counted..start].matches('\n').count();
        counted = start;
        match Object::parse(value) {
            Ok(fields) => records.push(Line { line, fields }),
            Err(_) => broken_lines.push(line),
        }
    }

    let is_codex = records.iter().any(|record| codex::is_record(&record.fields));
    let is_claude_code = records.iter().any(|record| claude_code::is_record(&record.fields));
    let (name, api, entries) = match (is_claude_code, is_codex) {
        (false, false) => return Ok(None),
        (true, false) => ("a Claude Code transcript", Api::Anthropic, claude_code::read(&records)),
        (false, true) => ("a Codex transcript", Api::OpenAiResponses, codex::read(&records)),
        (true, true) => return Err(unreadable("it mixes Claude Code's and Codex's transcripts")),
    };
    let unusable = |reason: &str| unreadable(format!("it looks like {name}, but {reason}"));
    let bare_message = records.iter().find(|record| record.fields.has("role") && record.fields.has("content"));
    match bare_message.map_or(entries, |record| Err(record.line)) {
        Err(line) => Err(unusable(&format!("line {line} is not in that form"))),
        Ok(entries) if entries.is_empty() => Err(unusable("it holds no message")),
        Ok(entries) => Ok(Some(Transcript { name, api, entries, broken_lines })),
    }
}
