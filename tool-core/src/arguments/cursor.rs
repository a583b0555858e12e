//! A position in JSON text that can be moved back, which is what trying a union's branches needs.
//!
//! It finds where values start and end. What is inside a string is left for serde to judge.

use std::fmt::Write;

use crate::{json, text};

/// Why a walk cannot go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Halt {
    Syntax,
    TooDeep,
    TooManyUnions,
    /// A branch on trial does not fit, or enough faults are listed.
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
        if self.eat(close) {
            return Ok(false);
        }
        if !first {
            self.expect(b',')?;
            self.peek();
        }
        Ok(true)
    }

    /// Moves past the string that starts here, and returns it with its quotes.
    #[inline]
    pub fn string(&mut self) -> Result<&'a str, Halt> {
        let (start, bytes) = (self.at, self.text.as_bytes());
        self.expect(b'"')?;
        loop {
            let rest = bytes.get(self.at..).ok_or(Halt::Syntax)?;
            self.at += memchr::memchr2(b'"', b'\\', rest).ok_or(Halt::Syntax)? + 1;
            if bytes[self.at - 1] == b'"' {
                return Ok(self.since(start));
            }
            self.at += 1;
        }
    }

    /// Moves past the value that starts here, and returns its text.
    pub fn value(&mut self) -> Result<&'a str, Halt> {
        let (start, mut open) = (self.at, 0_usize);
        loop {
            match self.peek().ok_or(Halt::Syntax)? {
                b'"' => drop(self.string()?),
                b'[' | b'{' => (open, self.at) = (open + 1, self.at + 1),
                b']' | b'}' if open > 0 => (open, self.at) = (open - 1, self.at + 1),
                b',' | b':' if open > 0 => self.at += 1,
                _ => {
                    let in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
                    match self.text.as_bytes()[self.at..].iter().take_while(in_word).count() {
                        0 => return Err(Halt::Syntax),
                        length => self.at += length,
                    }
                }
            }
            if open == 0 {
                return Ok(self.since(start));
            }
        }
    }

    #[inline]
    pub fn since(&self, start: usize) -> &'a str {
        self.text.get(start..self.at).unwrap_or_default()
    }
}

/// Extends `path` to the key or value that starts at `offset`, as in `rows[0].qty`.
pub(crate) fn path_to(json: &str, offset: usize, path: &str) -> String {
    enum Step<'a> {
        Index(usize),
        Key(Option<&'a str>),
    }
    let mut cursor = Cursor { text: json, at: 0 };
    let mut steps = Vec::new();
    while let Some(byte) = cursor.peek().filter(|byte| cursor.at < offset || (cursor.at == offset && *byte == b'"')) {
        if byte == b'"' {
            let Ok(string) = cursor.string() else { break };
            if let Some(Step::Key(key @ None)) = steps.last_mut() {
                *key = Some(string);
            }
            continue;
        }
        cursor.at += 1;
        match (byte, steps.last_mut()) {
            (b'[', _) => steps.push(Step::Index(0)),
            (b'{', _) => steps.push(Step::Key(None)),
            (b']' | b'}', _) => drop(steps.pop()),
            (b',', Some(Step::Index(index))) => *index += 1,
            (b',', Some(Step::Key(key))) => *key = None,
            _ => {}
        }
    }
    let mut path = path.to_owned();
    for step in steps {
        let _ = match step {
            Step::Index(index) => write!(path, "[{index}]"),
            Step::Key(None) => Ok(()),
            Step::Key(Some(key)) => match json::unquote(key).filter(|name| text::is_name(name, "_-", 64)) {
                Some(name) => write!(path, "{}{name}", if path.is_empty() { "" } else { "." }),
                None => write!(path, "[{}]", text::excerpt(key, 66)),
            },
        };
    }
    path
}
