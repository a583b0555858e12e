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
    let (mut cursor, mut is_first, mut unsent) = (Cursor { text, at: 1 }, true, 0);
    if !text.starts_with('{') {
        return None;
    }
    while cursor.more(b'}', std::mem::take(&mut is_first)).ok()? {
        let index = listed_key(&mut cursor, &object.properties, values, &mut unsent)?;
        cursor.peek();
        let start = cursor.at;
        cursor.scalar().ok()?;
        values[index] = start..cursor.at;
    }
    (cursor.at == text.len()).then_some(values)
}
