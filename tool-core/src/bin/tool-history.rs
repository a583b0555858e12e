//! Checks, repairs and trims an LLM conversation from a shell.

use std::io::{self, IsTerminal, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser};
use tool_core::serde_json::json;
use tool_core::{Api, Budget, Error, Fault, History, printable};

/// Check, repair or trim an LLM conversation that a provider refuses.
#[derive(Parser)]
#[command(name = "tool-history", version, after_help = "Exit codes: 0 fine, 1 faults found, 2 unusable input.")]
enum Command {
    /// List what the provider would refuse, and how to fix it.
    Check {
        #[command(flatten)]
        input: Input,
        /// Print the faults as JSON.
        #[arg(long)]
        json: bool,
    },
    /// Write the repaired history to standard output, and each change to standard error.
    Repair(Input),
    /// Repair, then remove the oldest rounds. The history goes to standard output.
    Trim {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        size: TrimSize,
    },
}

#[derive(Args)]
struct Input {
    /// A JSON array of messages, a request body, JSON Lines of messages, or a transcript of Claude Code or Codex.
    /// `-` is standard input.
    file: PathBuf,
    /// anthropic, openai-chat, openai-responses, gemini or bedrock. Without it, the messages' shapes decide.
    #[arg(long)]
    api: Option<Api>,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
struct TrimSize {
    /// Keep at most this many messages.
    #[arg(long, value_name = "N")]
    keep_messages: Option<usize>,
    /// Keep at most this many bytes of messages.
    #[arg(long, value_name = "N")]
    max_bytes: Option<usize>,
}

type AnyError = Box<dyn std::error::Error>;

fn main() -> ExitCode {
    let message = match Command::try_parse().map(run) {
        Ok(Ok(code)) => return code,
        Ok(Err(error)) => format!("tool-history: {}\n", printable(&error.to_string())),
        // It may quote an argument, which a shell's `*` can take from any file's name.
        Err(usage) if usage.use_stderr() => usage.to_string().lines().map(|line| printable(line) + "\n").collect(),
        Err(help) => help.exit(),
    };
    let _ = write!(io::stderr(), "{message}");
    ExitCode::from(2)
}

fn run(command: Command) -> Result<ExitCode, AnyError> {
    let (history, changes) = match command {
        Command::Check { input, json } => return check(&input.read()?, json),
        Command::Repair(input) => {
            let mut history = input.read()?;
            let changes = history.repair()?.iter().map(mended).collect();
            (history, changes)
        }
        Command::Trim { input, size } => {
            let mut history = input.read()?;
            let budget =
                size.keep_messages.map_or(Budget::bytes(size.max_bytes.unwrap_or(usize::MAX)), Budget::messages);
            let trimmed = history.trim(&budget)?;
            let mut changes: Vec<_> = trimmed.mended.iter().map(mended).collect();
            let removed =
                [(trimmed.removed.len(), "old message"), (trimmed.thinking_removed, "invalidated thinking block")];
            for (number, what) in removed.into_iter().filter(|(number, _)| *number > 0) {
                changes.push(format!("removed {}", count(number, what)));
            }
            (history, changes)
        }
    };
    let history = history.to_string();
    print(&if io::stdout().is_terminal() { printable_json(&history) } else { history })?;
    writeln!(io::stderr(), "{}", if changes.is_empty() { "nothing to change".into() } else { changes.join("\n") })?;
    Ok(ExitCode::SUCCESS)
}

fn check(history: &History, as_json: bool) -> Result<ExitCode, AnyError> {
    let (faults, messages) = (history.check(), count(history.messages().len(), "message"));
    if as_json {
        print(&printable_json(&format!("{:#}\n", json!({ "api": history.api(), "faults": faults }))))?;
    } else if faults.is_empty() {
        print(&format!("No faults in {messages}.\n"))?;
    } else {
        let lines: String = faults.iter().map(|fault| format!("{fault}\n")).collect();
        let advice = "`tool-history repair FILE > NEW_FILE` makes these fixes";
        print(&format!("{lines}\n{} in {messages} ({}). {advice}.\n", count(faults.len(), "fault"), history.api()))?;
    }
    Ok(ExitCode::from(u8::from(!faults.is_empty())))
}

impl Input {
    fn read(&self) -> Result<History, AnyError> {
        let mut bytes = Vec::new();
        let (name, read) = match self.file.to_str() {
            Some("-") => ("standard input".into(), io::stdin().read_to_end(&mut bytes)),
            _ => (
                self.file.display().to_string(),
                std::fs::File::open(&self.file).and_then(|mut file| file.read_to_end(&mut bytes)),
            ),
        };
        read.map_err(|error| format!("{name}: {error}"))?;
        // JSON allows a NUL nowhere. So a transcript loses only the line with such bytes, and any other file fails.
        let chunks = bytes.utf8_chunks();
        let text: String =
            chunks.flat_map(|chunk| [chunk.valid(), if chunk.invalid().is_empty() { "" } else { "\0" }]).collect();
        let history = self.api.map_or_else(|| History::detect(&text), |api| History::parse(api, &text));
        history.map_err(|error| match (not_utf8(&bytes), error) {
            (Some(reason), _) => format!("{name}: {reason}; save it as UTF-8").into(),
            (None, Error::Setting(reason)) => format!("{name}: {reason}; name one with --api").into(),
            (None, error) => format!("{name}: {error}").into(),
        })
    }
}

/// Says where the bytes stop being UTF-8, unless they only end in the middle of a character.
fn not_utf8(bytes: &[u8]) -> Option<String> {
    let error = std::str::from_utf8(bytes).err().filter(|error| error.error_len().is_some())?;
    let mut lines = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n');
    let (line, column) = (lines.clone().count(), lines.next_back().map_or(0, <[u8]>::len) + 1);
    Some(format!("not UTF-8 at line {line} column {column}"))
}

/// A reader that stops early, as `head` does, is no failure.
fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// The same JSON value, with an escape for each character that is not safe to show.
fn printable_json(json: &str) -> String {
    let mut shown = String::new();
    for c in json.chars() {
        if c < '\x7f' || printable(&c.to_string()).starts_with(c) {
            shown.push(c);
        } else {
            shown.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    shown
}

fn mended(fault: &Fault) -> String {
    format!("mended {fault}")
}

fn count(number: usize, what: &str) -> String {
    format!("{number} {what}{}", if number == 1 { "" } else { "s" })
}
