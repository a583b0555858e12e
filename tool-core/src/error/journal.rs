//! Why a journal cannot be used.

use std::path::{Path, PathBuf};

use crate::Api;
use crate::text::printable;

/// Why a journal cannot be opened or written, or cannot take some input now.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the variants say what their fields are")]
pub enum JournalError {
    /// The file at `path` is open somewhere else. It can be opened once that journal is dropped.
    #[error("{}: it is open in another process, or in another `Journal`", name(.path))]
    Locked { path: PathBuf },
    /// The file has been changed, or is not a journal. `line` counts from 1, and is `None` if no one line is at fault.
    #[error("{}: {} is damaged, or is not a journal's: {}", name(.path), .line.map_or("its text".into(), |line| format!("line {line}")), printable(.reason))]
    Damaged { path: PathBuf, line: Option<usize>, reason: String },
    /// A later release wrote this `line`, in this format `version`.
    #[error("{}: line {line} has format version {version}, and this release reads versions 1 to {newest}", name(.path))]
    NewerFormat { path: PathBuf, line: usize, version: u64, newest: u32 },
    /// The file cannot be read, written or synced.
    #[error("{}: {source}", name(.path))]
    Io { path: PathBuf, source: std::io::Error },
    /// The file holds a conversation for the API `found`, and was opened for `expected`.
    #[error("{}: it is for {found}, and not for {expected}", name(.path))]
    OtherApi { path: PathBuf, found: Api, expected: Api },
    /// The file began with another conversation than the one that it was opened with.
    #[error("{}: it began with another conversation", name(.path))]
    OtherConversation { path: PathBuf },
    /// The last run is unfinished, and has other input.
    #[error("{}: its last run is unfinished and has other input; resume or abandon it", name(.path))]
    UnfinishedRun { path: PathBuf },
    /// The pause of a run that is kept in a journal only shows what waits.
    #[error("this run is kept in a journal; use `Journal::decide` and `Journal::resume`")]
    ReadOnlyPause,
}

fn name(path: &Path) -> String {
    printable(format!("journal {}", path.display()).trim_end())
}
