//! Regular expressions, with the meaning that JSON Schema gives them: that of ECMA-262.

use regex_lite::Regex;

use super::Origin;

/// What `\s` matches, as the inside of a character class.
const SPACE: &str = r"\t-\r\x20\xA0\u1680\u2000-\u200A\u2028\u2029\u202F\u205F\u3000\uFEFF";
/// What `\S` matches, likewise.
const NOT_SPACE: &str = concat!(
    r"\x00-\x08\x0E-\x1F\x21-\x9F\xA1-\u167F\u1681-\u1FFF\u200B-\u2027\u202A-\u202E",
    r"\u2030-\u205E\u2060-\u2FFF\u3001-\uFEFE\uFF00-\x{10FFFF}"
);
/// What `.` matches.
const NOT_LINE_END: &str = r"[^\n\r\u2028\u2029]";

#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    pub source: String,
    pub engine: Engine,
    /// The most work that it may take for a byte of text.
    pub work: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum Engine {
    Lite(Regex),
    /// A validator for a schema that has this pattern and nothing else.
    #[cfg(feature = "jsonschema")]
    Full(std::sync::Arc<jsonschema::Validator>),
    /// Nothing here can run it. Only an imported tool is built with such a pattern.
    None,
}

impl Pattern {
    /// The most work that trying all of these on a text may take.
    pub fn work<'a>(patterns: impl IntoIterator<Item = &'a Self>, bytes: usize) -> usize {
        patterns.into_iter().map(|pattern| pattern.work).sum::<usize>().saturating_mul(bytes)
    }

    pub fn can_run(&self) -> bool {
        !matches!(self.engine, Engine::None)
    }

    pub fn accepts(&self, text: &str) -> bool {
        match &self.engine {
            Engine::Lite(regex) => regex.is_match(text),
            #[cfg(feature = "jsonschema")]
            Engine::Full(validator) => validator.is_valid(&text.into()),
            Engine::None => true,
        }
    }
}

/// Writes a pattern so that `regex-lite` reads it as ECMA-262 does, or says what prevents that.
///
/// In Rust source, `[[:alpha:]]`, `[]a]`, `\<` and `\>` keep the meaning that they have in Rust.
pub(super) fn for_regex_lite(source: &str, origin: Origin) -> Result<String, &'static str> {
    let is_rust = origin == Origin::Rust;
    let is_class_escape = |text: &str| matches!(text.get(..2), Some(r"\d" | r"\D" | r"\s" | r"\S" | r"\w" | r"\W"));
    let (mut written, mut rest, mut previous) = (String::new(), source, "");
    let (mut in_class, mut dot_matches_all) = (false, false);
    while !rest.is_empty() {
        let token;
        (token, rest) = rest.split_at(token_length(rest, in_class));
        match token {
            r"\s" | r"\S" => {
                let ranges = if token == r"\s" { SPACE } else { NOT_SPACE };
                written.extend(if in_class { ["", ranges, ""] } else { ["[", ranges, "]"] });
            }
            "." if !in_class && !dot_matches_all => written.push_str(NOT_LINE_END),
            // A class such as `\w` cannot be the end of a range.
            "-" if in_class && (is_class_escape(previous) || is_class_escape(rest)) => written.push_str(r"\-"),
            r"\<" | r"\>" if !is_rust => written.push_str(&token[1..]),
            "[" if in_class => written.push_str(r"\["),
            _ if token.starts_with('[') && token.ends_with(']') && !is_rust => {
                return Err("empty classes and POSIX classes are not supported");
            }
            "(" if !in_class => {
                let flags = flags(rest);
                if flags.contains('s') && !(previous.is_empty() && flags.ends_with(')') && !flags.contains('-')) {
                    return Err("the flag `s` is supported only for the whole pattern");
                }
                if flags.contains('i') && (!source.is_ascii() || source.contains(r"\u") || source.contains(r"\x")) {
                    return Err("the flag `i` is supported only for ASCII");
                }
                dot_matches_all |= flags.contains('s');
                written.push('(');
            }
            _ => {
                in_class = token != "]" && (in_class || token.starts_with('['));
                written.push_str(token);
            }
        }
        previous = token;
    }
    Ok(written)
}

/// The length of the next escape, POSIX class, opening of a class, or character.
fn token_length(rest: &str, in_class: bool) -> usize {
    let characters = |count| rest.chars().take(count).map(char::len_utf8).sum();
    match rest.as_bytes() {
        [b'\\', ..] => characters(2),
        [b'[', b':', name @ ..] if in_class => {
            let letters = name.iter().take_while(|byte| byte.is_ascii_lowercase() || **byte == b'^').count();
            if name[letters..].starts_with(b":]") { letters + 4 } else { 1 }
        }
        [b'[', b'^', b']', ..] if !in_class => 3,
        [b'[', b']', ..] if !in_class => 2,
        _ => characters(1),
    }
}

/// The flags that follow a `(`, with the `)` or `:` that ends them. Empty if it opens any other group.
fn flags(group: &str) -> &str {
    let Some(rest) = group.strip_prefix('?') else { return "" };
    let letters = rest.bytes().take_while(|byte| byte.is_ascii_alphabetic() || *byte == b'-').count();
    rest.get(..=letters).filter(|flags| flags.ends_with([')', ':'])).unwrap_or_default()
}
