//! A journal's file: its lock, its lines and their checksums.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::record::VERSION;
use crate::json::Object;
use crate::{Error, JournalError, text};

/// How far a line has to get before it counts.
#[derive(PartialEq)]
pub(super) enum Durability {
    /// It outlasts the process.
    Written,
    /// It outlasts a loss of power.
    Synced,
}

#[derive(Default)]
pub(super) struct JournalFile {
    pub path: PathBuf,
    /// `None` for a journal in memory, whose lines go nowhere.
    file: Option<Arc<File>>,
    /// Where the last whole line ends, and whether the file is known to end there too.
    length: u64,
    is_clean: bool,
    /// The last line's checksum, which the next one's covers.
    sum: String,
    /// Lines that could not be written yet.
    unwritten: String,
}

impl JournalFile {
    /// Locks the file and hands the JSON of each record to `apply`. It changes nothing in a file that exists.
    pub fn open(path: &Path, mut apply: impl FnMut(&str) -> Result<(), String>) -> Result<Self, Error> {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.read(true).write(true).create(true).truncate(false).open(path);
        let file = Arc::new(file.map_err(|error| io_error(path, error))?);
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => JournalError::Locked { path: path.into() }.into(),
            TryLockError::Error(error) => io_error(path, error),
        })?;
        let mut log = Self::default();
        (log.path, log.file) = (path.into(), Some(Arc::clone(&file)));
        if !file.metadata().is_ok_and(|metadata| metadata.is_file()) {
            return Err(io_error(path, io::Error::other("it is not a regular file")));
        }

        let (mut reader, mut line) = (BufReader::new(&*file), Vec::new());
        for number in 1.. {
            line.clear();
            if reader.read_until(b'\n', &mut line).map_err(|error| io_error(path, error))? == 0 {
                break;
            }
            let is_ended = line.ends_with(b"\n");
            match log.read(&line, number) {
                Ok(record) => record.map_or(Ok(()), &mut apply).map_err(|reason| log.damaged(Some(number), reason))?,
                Err(_) if !is_ended && is_torn(&line, log.sum.is_empty()) => break,
                Err(error) => return Err(error),
            }
            log.length += line.len() as u64;
            log.unwritten = if is_ended { "" } else { "\n" }.into();
        }
        Ok(log)
    }

    /// The record on a line, or none on a blank one.
    fn read<'a>(&mut self, line: &'a [u8], number: usize) -> Result<Option<&'a str>, Error> {
        let line = std::str::from_utf8(line).map_err(|error| self.damaged(Some(number), error))?;
        let line = line.trim_start_matches('\u{feff}').trim();
        if line.is_empty() {
            return Ok(None);
        }
        let fields = Object::parse(line).map_err(|_| self.damaged(Some(number), "it is not a JSON object"))?;
        let (record, version) = (fields.source("record").unwrap_or_default(), fields.count("version"));
        let sum = self.next_sum(version, record);
        if version > VERSION.into() {
            return Err(
                JournalError::NewerFormat { path: self.path.clone(), line: number, version, newest: VERSION }.into()
            );
        } else if version == 0 || !fields.is("sum", &sum) {
            return Err(
                self.damaged(Some(number), "its checksum is wrong, so it was changed or a line before it is missing")
            );
        }
        self.sum = sum;
        Ok(Some(record))
    }

    /// From version 3 on, the checksum covers the version too.
    fn next_sum(&self, version: u64, record: &str) -> String {
        let version = if version < 3 { String::new() } else { version.to_string() };
        format!("{:016x}", text::hash(&format!("{}{version}{record}", self.sum)))
    }

    /// A record's JSON, on one line.
    pub fn encode(&self, record: &impl Serialize) -> Result<String, Error> {
        let json = serde_json::to_string(record).map_err(|error| io_error(&self.path, error.into()))?;
        Ok(json.replace(['\n', '\r'], " "))
    }

    /// Adds a line. One that cannot be written is kept for the next try, and [`sync`](Self::sync) reports it.
    pub fn append(&mut self, record: &str) {
        if let Err(error) = self.push(record) {
            tracing::warn!(%error, "the journal cannot be written");
        }
    }

    /// Adds a line now or not at all.
    pub fn try_append(&mut self, record: &str, durability: Durability) -> Result<(), Error> {
        let before = (self.sum.clone(), self.length, self.unwritten.clone());
        let mut added = self.push(record);
        if durability == Durability::Synced {
            added = added.and_then(|()| sync_data(self.file.as_deref()));
        }
        added.map_err(|error| {
            (self.sum, self.length, self.unwritten) = before;
            self.is_clean = false;
            // What did reach the file is taken back, since a line that lacks only its line break counts.
            let _ = self.write();
            io_error(&self.path, error)
        })
    }

    fn push(&mut self, record: &str) -> io::Result<()> {
        if self.is_in_memory() {
            return Ok(());
        }
        self.sum = self.next_sum(VERSION.into(), record);
        self.unwritten += &format!("{}{}\",\"record\":{record}}}\n", line_start(VERSION), self.sum);
        self.write()
    }

    pub fn is_in_memory(&self) -> bool {
        self.file.is_none()
    }

    fn write(&mut self) -> io::Result<()> {
        let Some(mut file) = self.file.as_deref() else { return Ok(()) };
        if !std::mem::take(&mut self.is_clean) {
            #[cfg(unix)]
            file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
            file.set_len(self.length)?;
            file.seek(SeekFrom::End(0))?;
        }
        file.write_all(self.unwritten.as_bytes())?;
        self.length += std::mem::take(&mut self.unwritten).len() as u64;
        self.is_clean = true;
        Ok(())
    }

    /// Writes what is left, and returns the blocking work that puts it on the disk.
    pub fn sync(&mut self) -> impl FnOnce() -> Result<(), Error> + Send + 'static {
        let (written, file, path) = (self.write(), self.file.clone(), self.path.clone());
        move || written.and_then(|()| sync_data(file.as_deref())).map_err(|error| io_error(&path, error))
    }

    /// Puts a new file's name on the disk.
    pub fn sync_folder(&self) -> Result<(), Error> {
        let folder = self.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let synced = if cfg!(unix) { File::open(folder).and_then(|folder| folder.sync_all()) } else { Ok(()) };
        synced.map_err(|error| io_error(&self.path, error))
    }

    pub fn damaged(&self, line: Option<usize>, reason: impl ToString) -> Error {
        JournalError::Damaged { path: self.path.clone(), line, reason: reason.to_string() }.into()
    }
}

impl Drop for JournalFile {
    fn drop(&mut self) {
        // Closing is not enough: a sync under way shares the lock, and so does a process that another thread is starting.
        let _ = self.file.as_deref().map(File::unlock);
    }
}

fn sync_data(file: Option<&File>) -> io::Result<()> {
    file.map_or(Ok(()), File::sync_data)
}

/// Whether a last line without its line break is one of ours that was cut short.
fn is_torn(line: &[u8], is_first: bool) -> bool {
    // A whole record with a damaged line break may be the only trace of a write, so it is not dropped.
    let is_whole = serde::de::IgnoredAny::deserialize(&mut serde_json::Deserializer::from_slice(line)).is_ok();
    let fits = |start: String| line.starts_with(start.as_bytes()) || start.as_bytes().starts_with(line);
    !is_whole && (!is_first || (1..=VERSION).map(line_start).any(fits))
}

/// A line up to its checksum.
fn line_start(version: u32) -> String {
    format!(r#"{{"version":{version},"sum":""#)
}

pub(super) fn io_error(path: &Path, source: io::Error) -> Error {
    JournalError::Io { path: path.into(), source }.into()
}
