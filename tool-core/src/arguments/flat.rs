//! The one shortcut: for parameters whose own decoding enforces all of their schema, finding the values is enough.

use std::ops::Range;

use super::containers::listed_key;
use super::cursor::Cursor;
use crate::schema::{Kind, Schema};

/// Where each property's value is, if `text` is an object of up to eight known, distinct keys with scalar values.
#[inline]
pub(crate) fn locate<'v>(schema: &Schema, text: &str, values: &'v mut [Range<usize>; 8]) -> Option<&'v [Range<usize>]> {
    let Kind::Object(object) = &schema.root.kind else { return None };
    let values = values.get_mut(..object.properties.len())?;
    let (mut cursor, mut sent) = (Cursor { text, at: 0 }, 0);
    (text.starts_with('{') && text.ends_with('}')).then(|| cursor.at += 1)?;
    while cursor.more(b'}', sent == 0).ok()? {
        let index = listed_key(&mut cursor, object, sent)?;
        cursor.expect(b':').ok()?;
        cursor.peek();
        let start = cursor.at;
        cursor.scalar().ok()?;
        std::mem::replace(&mut values[index], start..cursor.at).is_empty().then(|| sent += 1)?;
    }
    (cursor.at == text.len()).then_some(values)
}
