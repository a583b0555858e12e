//! A journal's file: its lock, its lines and their checksums.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;

use super::record::{Record, VERSION};
use crate::json::Object;
use crate::{Error, text};

/// How far a line has to get before it counts.
#[derive(PartialEq)]
pub(super) enum Durability {
    /// It outlasts the process.
    Written,
    /// It outlasts a loss of power.
    Synced,
}

pub(super) struct Log {
    path: PathBuf,
    file: Arc<File>,
    /// Where the last whole line ends, and whether the file is known to end there too.
    length: u64,
    is_clean: bool,
    /// The last line's checksum, which the next one's covers.
    sum: String,
    /// Lines that could not be written yet.
    unwritten: String,
}

impl Log {
    /// Locks the file and hands each record to `apply`. It changes nothing in a file that exists.
    pub fn open(path: &Path, mut apply: impl FnMut(Record) -> Result<(), String>) -> Result<Self, Error> {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.read(true).write(true).create(true).truncate(false).open(path);
        let file = Arc::new(file.map_err(|error| failure(path, &error))?);
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => failure(path, &"it is open in another process, or in another `Journal`"),
            TryLockError::Error(error) => failure(path, &error),
        })?;
        let mut log = Self {
            path: path.into(),
            file: Arc::clone(&file),
            length: 0,
            is_clean: false,
            sum: String::new(),
            unwritten: String::new(),
        };
        if !file.metadata().is_ok_and(|metadata| metadata.is_file()) {
            return Err(failure(path, &"it is not a regular file"));
        }

        let (mut reader, mut line) = (BufReader::new(&*file), Vec::new());
        for number in 1.. {
            line.clear();
            if reader.read_until(b'\n', &mut line).map_err(|error| failure(path, &error))? == 0 {
                break;
            }
            let is_ended = line.ends_with(b"\n");
            match log.read(&line) {
                Ok(record) => record
                    .map_or(Ok(()), &mut apply)
                    .map_err(|cause| failure(path, &format!("line {number} is damaged: {cause}")))?,
                Err(_) if !is_ended && is_torn(&line, log.sum.is_empty()) => break,
                Err(cause) => return Err(failure(path, &format!("line {number} {cause}"))),
            }
            log.length += line.len() as u64;
            log.unwritten = if is_ended { "" } else { "\n" }.into();
        }
        Ok(log)
    }

    /// The record on a line, or none on a blank one.
    fn read(&mut self, line: &[u8]) -> Result<Option<Record>, String> {
        let damaged = |cause: &dyn std::fmt::Display| format!("is damaged, or is not a journal's: {cause}");
        let line = std::str::from_utf8(line).map_err(|error| damaged(&error))?.trim_start_matches('\u{feff}').trim();
        if line.is_empty() {
            return Ok(None);
        }
        let fields = Object::parse(line).map_err(|_| damaged(&"it is not a JSON object"))?;
        let record = fields.get("record").unwrap_or_default();
        let sum = self.next_sum(record);
        match fields.count("version") {
            version if version > VERSION.into() => {
                Err(format!("has format version {version}, and this release reads versions 1 to {VERSION}"))
            }
            version if version == 0 || !fields.is("sum", &sum) => {
                Err(damaged(&"its checksum is wrong, so it was changed or a line before it is missing"))
            }
            _ => serde_json::from_str(record).inspect(|_| self.sum = sum).map(Some).map_err(|error| damaged(&error)),
        }
    }

    fn next_sum(&self, record: &str) -> String {
        format!("{:016x}", text::hash(&format!("{}{record}", self.sum)))
    }

    pub fn encode(&self, record: &Record) -> Result<String, Error> {
        serde_json::to_string(record).map_err(|error| self.failure(&error))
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
            added = added.and_then(|()| self.file.sync_data());
        }
        added.map_err(|error| {
            (self.sum, self.length, self.unwritten) = before;
            self.is_clean = false;
            // What did reach the file is taken back, since a line that lacks only its line break counts.
            let _ = self.write();
            self.failure(&error)
        })
    }

    fn push(&mut self, record: &str) -> io::Result<()> {
        self.sum = self.next_sum(record);
        self.unwritten += &format!("{}{}\",\"record\":{record}}}\n", line_start(VERSION), self.sum);
        self.write()
    }

    fn write(&mut self) -> io::Result<()> {
        if !std::mem::take(&mut self.is_clean) {
            #[cfg(unix)]
            self.file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
            self.file.set_len(self.length)?;
            self.file.seek(SeekFrom::End(0))?;
        }
        self.file.write_all(self.unwritten.as_bytes())?;
        self.length += std::mem::take(&mut self.unwritten).len() as u64;
        self.is_clean = true;
        Ok(())
    }

    /// Writes what is left, and returns the blocking work that puts it on the disk.
    pub fn sync(&mut self) -> impl FnOnce() -> Result<(), Error> + Send + 'static {
        let (written, file, path) = (self.write(), Arc::clone(&self.file), self.path.clone());
        move || written.and_then(|()| file.sync_data()).map_err(|error| failure(&path, &error))
    }

    /// Puts a new file's name on the disk.
    pub fn sync_folder(&self) -> Result<(), Error> {
        let folder = self.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let synced = if cfg!(unix) { File::open(folder).and_then(|folder| folder.sync_all()) } else { Ok(()) };
        synced.map_err(|error| self.failure(&error))
    }

    pub fn failure(&self, cause: &dyn std::fmt::Display) -> Error {
        failure(&self.path, cause)
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        // Closing is not enough: a sync under way shares the lock, and so does a process that another thread is starting.
        let _ = self.file.unlock();
    }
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

fn failure(path: &Path, cause: &dyn std::fmt::Display) -> Error {
    Error::Journal(text::printable(&format!("journal {}: {cause}", path.display())))
}
