//! All that is shown. No text reaches the terminal without passing `printable`.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{IsTerminal, Write, stderr, stdin, stdout};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::Value;
use tool_core::{Call, Event, Retry, printable};

/// How many lines of a result are shown. The model reads them all.
const RESULT_LINES: usize = 8;

static IS_MID_LINE: AtomicBool = AtomicBool::new(false);

pub fn event(event: Event) {
    show("", event);
}

fn show(margin: &str, event: Event) {
    match event {
        Event::SubAgent { event, .. } => show(&format!("{margin}    [sub-agent] "), *event),
        Event::Text(text) => write(margin, &text),
        Event::Usage(_) => end_line(),
        Event::CallStarted(call) => line(margin, &shorten(&format!("* {}({})", call.name(), call.arguments()))),
        Event::CallFinished { call, outcome, .. } => {
            if outcome.is_error() {
                line(margin, &format!("! {} failed:", call.name()));
            }
            let (margin, mut lines) = (format!("{margin}    "), outcome.text().lines());
            for text in lines.by_ref().take(RESULT_LINES) {
                line(&margin, &shorten(text));
            }
            if let more @ 1.. = lines.count() {
                line(&margin, &format!("(and {more} more)"));
            }
            for cause in outcome.causes() {
                line(&margin, &shorten(cause));
            }
        }
        Event::Steered(message) => note(&format!("steered: {message}")),
        Event::Retry(Retry::Failed { error, delay }) => line(margin, &format!("(retrying in {delay:.1?}: {error})")),
        Event::Trimmed(messages) => line(margin, &format!("(forgot {} old messages)", messages.len())),
        _ => {}
    }
}

/// Shows every argument whole, and asks.
pub fn question(call: &Call) {
    line("", &format!("? {}", call.name()));
    let arguments: BTreeMap<String, Value> = serde_json::from_str(call.arguments()).unwrap_or_default();
    // Backwards, the names come in their natural order: path, old, new, content.
    for (name, value) in arguments.iter().rev() {
        line(&format!("  {name:>7} | "), &value.as_str().map_or_else(|| value.to_string(), String::from));
    }
    write("", &format!("Allow {}, or always allow it? [y/n/a] ", call.name()));
}

/// Ends a question's line with its answer, unless the terminal has echoed that.
pub fn answer(answer: Option<&str>) {
    match answer {
        Some(_) if stdin().is_terminal() => IS_MID_LINE.store(false, SeqCst),
        _ => write("", &format!("{}\n", answer.unwrap_or("no, since the input has closed"))),
    }
}

/// Asks a person for a line, which the terminal will echo and end.
pub fn prompt(text: &str) {
    if stdin().is_terminal() {
        write("", text);
        IS_MID_LINE.store(false, SeqCst);
    }
}

pub fn note(text: &str) {
    line("", &format!("({text})"));
}

pub fn error(error: &dyn Display) {
    end_line();
    let _ = writeln!(stderr(), "error: {}", printable(&error.to_string()));
}

pub fn end_line() {
    if IS_MID_LINE.load(SeqCst) {
        write("", "\n");
    }
}

fn line(margin: &str, text: &str) {
    end_line();
    write(margin, text.strip_suffix('\n').unwrap_or(text));
    write(margin, "\n");
}

/// Writes text with `margin` before each line. Line breaks and tabs are kept.
fn write(margin: &str, text: &str) {
    let mut shown = String::new();
    for piece in text.split_inclusive(['\n', '\t']) {
        if !IS_MID_LINE.swap(!piece.ends_with('\n'), SeqCst) {
            shown += &printable(margin);
        }
        let body = piece.trim_end_matches(['\n', '\t']);
        shown += &(printable(body) + &piece[body.len()..]);
    }
    // Unlike `print!`, this does not panic once the reader has gone.
    let _ = stdout().write_all(shown.as_bytes()).and_then(|()| stdout().flush());
}

pub fn shorten(text: &str) -> String {
    text.char_indices().nth(200).map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}
