//! Texts that differ, and that a map's key type or a set's item type would read as one value.

use std::borrow::Cow;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};

/// A way in which one value has several spellings.
#[derive(Clone, Copy)]
pub(super) enum Spelling {
    /// `a/b` and `a//b`.
    Path,
    /// Those of integers, IP addresses, UUIDs and the start of a URL.
    Parsed,
}

impl Spelling {
    pub const ALL: [Self; 2] = [Self::Path, Self::Parsed];

    /// Text that is the same for all spellings of a value.
    pub fn normal(self, text: Cow<'_, str>) -> Cow<'_, str> {
        // A short word has one spelling. From 32 letters and digits on, it may be a UUID.
        let is_word = text.starts_with(char::is_alphabetic) && text.chars().all(|c| c.is_alphanumeric() || c == '_');
        if is_word && text.len() < 32 { text } else { self.normalize(&text).into() }
    }

    fn normalize(self, text: &str) -> String {
        if let Self::Path = self {
            return Path::new(text).components().collect::<PathBuf>().to_string_lossy().into();
        }
        let hex = text.trim_start_matches("urn:uuid:").replace(['-', '{', '}'], "");
        if let Ok(number) = text.parse::<i128>() {
            number.to_string()
        } else if let Ok(address) = text.parse::<IpAddr>() {
            address.to_string()
        } else if let Ok(address) = text.parse::<SocketAddr>() {
            address.to_string()
        } else if hex.len() == 32 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            hex.to_lowercase()
        } else if let Some((scheme, rest)) = text.split_once("://") {
            let (host, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
            format!("{}://{}/{}", scheme.to_lowercase(), host.to_lowercase(), path.strip_prefix('/').unwrap_or(path))
        } else {
            text.into()
        }
    }

    /// Whether these are the errors of a type with such spellings, on being given bytes that are not text.
    pub fn is_read_by<'e>(self, errors: impl Iterator<Item = &'e String>) -> bool {
        let expected =
            errors.filter_map(|error| error.split(" at line ").next()?.split("byte array, expected ").nth(1));
        let expected: Vec<_> = expected.collect();
        let is_path = expected.contains(&"path string");
        match self {
            Self::Path => is_path,
            Self::Parsed => !is_path && !expected.iter().any(|words| ["a string", "a string key"].contains(words)),
        }
    }
}
