//! The tools that read and change files, inside one folder.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use tool_core::{Context, tool};

use crate::screen::shorten;

/// The most that `read_file` gives, which is what fits in one result.
const MAX_READ_BYTES: u64 = 100_000;
const MAX_FILE_BYTES: u64 = 10_000_000;
const MAX_MATCHES: usize = 200;
const BOM: &str = "\u{feff}";

/// Both paths are canonical.
pub struct Folder {
    pub root: PathBuf,
    pub journal: Option<PathBuf>,
}

#[tool]
impl Folder {
    /// Read a text file.
    #[tool(read_only)]
    fn read_file(&self, path: &str) -> Result<String> {
        Ok(TextFile::load(&self.resolve(path)?, MAX_READ_BYTES)?.text)
    }

    /// Find the lines that match a regular expression, in a file or folder. Hidden and ignored files are left out.
    #[tool(read_only)]
    fn search(&self, context: &Context, pattern: &str, #[arg(default = ".")] path: &str) -> Result<String> {
        let (pattern, start) = (regex::Regex::new(pattern)?, self.resolve(path)?);
        ensure!(start.exists(), "There is no such file or folder.");
        let (mut found, mut skipped) = (String::new(), 0);
        let mut room = MAX_MATCHES;
        // The walk follows no symbolic links.
        for entry in ignore::WalkBuilder::new(start).require_git(false).sort_by_file_name(Ord::cmp).build() {
            ensure!(!context.is_cancelled(), "The search was stopped. Try a smaller folder.");
            let path = match entry.map(ignore::DirEntry::into_path) {
                Ok(path) if path.is_dir() || path.is_symlink() || self.journal.as_ref() == Some(&path) => continue,
                path => path.unwrap_or_default(),
            };
            let Ok(file) = TextFile::load(&path, MAX_FILE_BYTES) else {
                skipped += 1;
                continue;
            };
            for (line, number) in file.text.lines().zip(1..).filter(|(line, _)| pattern.is_match(line)) {
                if room == 0 {
                    return Ok(found + "There are more matches. Narrow the search.");
                }
                found += &format!("{}:{number}: {}\n", path.strip_prefix(&self.root)?.display(), shorten(line));
                room -= 1;
            }
        }
        if found.is_empty() {
            found += "No line matches.\n";
        }
        if skipped > 0 {
            found += &format!("Files skipped as unreadable, too large or not UTF-8 text: {skipped}");
        }
        Ok(found)
    }

    /// Replace the text `old`, which must occur exactly once in the file, with `new`.
    #[tool(confirm)]
    fn edit_file(&self, path: &str, #[arg(min_len = 1)] old: &str, new: &str) -> Result<()> {
        let path = self.resolve(path)?;
        let mut file = TextFile::load(&path, MAX_FILE_BYTES)?;
        let (old, new) = (file.normalize(old), file.normalize(new));
        let Some(start) = file.text.find(&old) else {
            bail!("`old` is not in the file. Copy it exactly, with its spaces and line endings.");
        };
        ensure!(
            file.text.rfind(&old) == Some(start),
            "`old` occurs more than once. Include more of the text around it."
        );
        file.text.replace_range(start..start + old.len(), &new);
        file.save(&path)
    }

    /// Create a text file, or replace all the text of one. A file that exists keeps its kind of line ending.
    #[tool(confirm)]
    fn write_file(&self, path: &str, content: &str) -> Result<()> {
        let path = self.resolve(path)?;
        let mut file = if path.exists() { TextFile::load(&path, MAX_FILE_BYTES)? } else { TextFile::default() };
        file.text = file.normalize(content);
        file.save(&path)
    }

    /// Where `path` really leads, whether or not anything is there yet.
    fn resolve(&self, path: &str) -> Result<PathBuf> {
        let mut real = PathBuf::new();
        for part in self.root.join(path).components() {
            match part {
                Component::ParentDir => _ = real.pop(),
                part => real.push(part),
            }
            if real.symlink_metadata().is_ok() {
                real = real.canonicalize().map_err(|error| anyhow!("A link in the path is broken: {error}"))?;
            }
        }
        ensure!(real.starts_with(&self.root), "The path leads outside the folder.");
        ensure!(self.journal.as_ref() != Some(&real), "That is the agent's own journal.");
        Ok(real)
    }
}

/// A file's text, without the byte order mark and CRLF that a model would not repeat. Saving puts them back.
#[derive(Default)]
struct TextFile {
    text: String,
    has_bom: bool,
    /// Whether every line ends in CRLF. Mixed endings stay in the text.
    has_crlf: bool,
}

impl TextFile {
    fn load(path: &Path, max_bytes: u64) -> Result<Self> {
        let metadata = path.metadata()?;
        ensure!(metadata.is_file(), "It is not a regular file.");
        let size = metadata.len();
        ensure!(size <= max_bytes, "The file is too large: {size} bytes, of at most {max_bytes}. Use a command.");
        let bytes = fs::read(path)?;
        ensure!(!bytes.contains(&0), "The file is binary or UTF-16, not UTF-8 text.");
        let text = String::from_utf8(bytes).map_err(|error| anyhow!("The file is not UTF-8: {error}."))?;
        let has_crlf = text.contains('\n') && text.matches('\n').count() == text.matches("\r\n").count();
        let file = Self { text: String::new(), has_bom: text.starts_with(BOM), has_crlf };
        Ok(Self { text: file.normalize(text.strip_prefix(BOM).unwrap_or(&text)), ..file })
    }

    fn normalize(&self, text: &str) -> String {
        if self.has_crlf { text.replace("\r\n", "\n") } else { text.into() }
    }

    /// Writes a new file and renames it to `path`, so that `path` is never half written.
    fn save(self, path: &Path) -> Result<()> {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        let mut new = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        if let Ok(old) = path.metadata() {
            ensure!(!old.permissions().readonly(), "The file is read-only.");
            new.as_file().set_permissions(old.permissions())?;
        }
        if self.has_bom && !self.text.starts_with(BOM) {
            new.write_all(BOM.as_bytes())?;
        }
        new.write_all(if self.has_crlf { self.text.replace('\n', "\r\n") } else { self.text }.as_bytes())?;
        new.as_file().sync_all()?;
        new.persist(path)?;
        Ok(())
    }
}
