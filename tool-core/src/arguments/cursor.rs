//! A position in JSON text. It can be moved back, to try another branch of a union.
//!
//! It finds where values start and end. serde validates what is inside a string.

use std::borrow::Cow;

use crate::{json, text};

/// Why a walk cannot go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Halt {
    Syntax,
    TooDeep,
    TooManyUnions,
    TooCostly,
    /// The union branch being tried does not fit, or the list of faults is full.
    Faults,
}

pub(super) struct Cursor<'a> {
    pub text: &'a str,
    pub at: usize,
}

impl<'a> Cursor<'a> {
    /// Moves past white space, to the byte that it returns.
    #[inline]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                byte @ b'!'.. => return Some(byte),
                b' ' | b'\n' | b'\t' | b'\r' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    #[inline]
    pub fn expect(&mut self, byte: u8) -> Result<(), Halt> {
        if self.eat(byte) { Ok(()) } else { Err(Halt::Syntax) }
    }

    /// Moves to the next entry of an array or object that `close` ends, or past its end.
    #[inline]
    pub fn more(&mut self, close: u8, first: bool) -> Result<bool, Halt> {
        match self.peek() {
            Some(byte) if byte == close => self.at += 1,
            Some(b',') if !first => {
                self.at += 1;
                return self.peek().map(|_| true).ok_or(Halt::Syntax);
            }
            Some(_) if first => return Ok(true),
            _ => return Err(Halt::Syntax),
        }
        Ok(false)
    }

    /// Moves past the string that starts here, and returns it with its quotes.
    #[inline]
    pub fn string(&mut self) -> Result<&'a str, Halt> {
        let start = self.at;
        self.skip_string().map(|_| self.since(start))
    }

    /// Moves past the key that starts here, and returns its text.
    #[inline]
    pub fn key(&mut self) -> Result<Cow<'a, str>, Halt> {
        let start = self.at;
        let key = if self.skip_string()? {
            json::unquote(self.since(start))
        } else {
            self.text.get(start + 1..self.at - 1).map(Cow::from)
        };
        key.ok_or(Halt::Syntax)
    }

    /// Moves past the key that starts here if it is `name`, which must need no escapes.
    #[inline]
    pub fn eat_key(&mut self, name: &str) -> bool {
        let quoted = self.rest().get(..name.len() + 2);
        let found = matches!(quoted, Some([b'"', key @ .., b'"']) if key == name.as_bytes());
        self.at += if found { name.len() + 2 } else { 0 };
        found
    }

    /// Moves past `word`, if the text goes on with it.
    #[inline]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.rest().starts_with(word.as_bytes());
        self.at += if found { word.len() } else { 0 };
        found
    }

    /// Returns whether the string has an escape.
    #[inline]
    pub fn skip_string(&mut self) -> Result<bool, Halt> {
        let mut has_escape = false;
        self.expect(b'"')?;
        loop {
            let rest = self.rest();
            let found = quote_or_escape(rest).ok_or(Halt::Syntax)?;
            self.at += found + 1;
            if rest[found] == b'"' {
                return Ok(has_escape);
            }
            (self.at, has_escape) = (self.at + 1, true);
        }
    }

    /// Moves past the number, `true`, `false` or `null` that starts here.
    #[inline]
    pub fn word(&mut self) -> Result<(), Halt> {
        // Digits are the most common, and take one comparison.
        let in_word = |byte: &&u8| byte.is_ascii_digit() || !matches!(byte, 0..=b' ' | b',' | b']' | b'}');
        let length = self.rest().iter().take_while(in_word).count();
        self.at += length;
        if length > 0 { Ok(()) } else { Err(Halt::Syntax) }
    }

    /// Moves past the value that starts here, if it is neither an array nor an object.
    #[inline]
    pub fn scalar(&mut self) -> Result<(), Halt> {
        if self.peek() == Some(b'"') { self.skip_string().map(drop) } else { self.word() }
    }

    /// Moves past the value that starts here, and returns its text.
    pub fn value(&mut self) -> Result<&'a str, Halt> {
        let (start, mut open) = (self.at, 0_usize);
        loop {
            match self.peek().ok_or(Halt::Syntax)? {
                b'[' | b'{' => (open, self.at) = (open + 1, self.at + 1),
                b']' | b'}' if open > 0 => (open, self.at) = (open - 1, self.at + 1),
                b',' | b':' if open > 0 => self.at += 1,
                _ => self.scalar()?,
            }
            if open == 0 {
                return Ok(self.since(start));
            }
        }
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    #[inline]
    pub fn since(&self, start: usize) -> &'a str {
        self.text.get(start..self.at).unwrap_or_default()
    }
}

/// Where the first `"` or `\` is.
#[inline]
fn quote_or_escape(bytes: &[u8]) -> Option<usize> {
    // Most strings end sooner than a vectorised search pays off, so the first 16 bytes are compared as one number.
    const ONES: u128 = u128::MAX / 0xFF;
    let near = bytes.first_chunk().map_or(0, |near| u128::from_le_bytes(*near));
    // The lowest bit that this sets is in the first byte that equals `byte`.
    let find = |byte: u8| {
        let differences = near ^ (ONES * u128::from(byte));
        differences.wrapping_sub(ONES) & !differences & (ONES << 7)
    };
    match find(b'"') | find(b'\\') {
        0 => memchr::memchr2(b'"', b'\\', bytes),
        found => Some(found.trailing_zeros() as usize / 8),
    }
}

/// Extends `path` to the key or value that starts at `offset`, as in `rows[0].qty`.
pub(crate) fn path_to(json: &str, offset: usize, path: &str) -> String {
    enum Segment<'a> {
        Index(usize),
        Key(Option<&'a str>),
    }
    let mut cursor = Cursor { text: json, at: 0 };
    let mut segments = Vec::new();
    while let Some(byte) = cursor.peek().filter(|byte| cursor.at < offset || (cursor.at == offset && *byte == b'"')) {
        if byte == b'"' {
            let Ok(string) = cursor.string() else { break };
            if let Some(Segment::Key(key @ None)) = segments.last_mut() {
                *key = Some(string);
            }
            continue;
        }
        cursor.at += 1;
        match (byte, segments.last_mut()) {
            (b'[', _) => segments.push(Segment::Index(0)),
            (b'{', _) => segments.push(Segment::Key(None)),
            (b']' | b'}', _) => drop(segments.pop()),
            (b',', Some(Segment::Index(index))) => *index += 1,
            (b',', Some(Segment::Key(key))) => *key = None,
            _ => {}
        }
    }
    let mut path = path.to_owned();
    for segment in segments {
        match segment {
            Segment::Index(index) => path += &format!("[{index}]"),
            Segment::Key(None) => {}
            Segment::Key(Some(key)) => path = member_path(&path, key),
        }
    }
    path
}

/// The path of an object's member. `key` is a JSON string.
pub(super) fn member_path(object: &str, key: &str) -> String {
    match json::unquote(key).filter(|name| text::is_name(name, "_-", 64)) {
        Some(name) if object.is_empty() => name.into(),
        Some(name) => format!("{object}.{name}"),
        None => format!("{object}[{}]", text::excerpt(key, 66)),
    }
}

/// The numbers in valid JSON text, as they are written.
#[cfg(any(feature = "jsonschema", feature = "mcp"))]
pub(crate) fn numbers(json: &str) -> impl Iterator<Item = &str> {
    let words = json::pieces(json).filter(|piece| !piece.starts_with('"'));
    let words = words.flat_map(|piece| piece.split(|c: char| c.is_whitespace() || "[]{}:,".contains(c)));
    words.filter(|word| word.starts_with(|c: char| c == '-' || c.is_ascii_digit()))
}
