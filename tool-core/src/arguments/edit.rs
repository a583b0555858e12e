//! Changes to JSON text.

use std::ops::Range;
use std::rc::Rc;

#[derive(Clone)]
pub(super) struct Edit {
    pub range: Range<usize>,
    pub change: Replacement,
    /// Whether it corrects a mistake. Any other edit converts a valid value to the form that serde reads.
    pub is_correction: bool,
}

#[derive(Clone)]
pub(super) enum Replacement {
    Text(String),
    /// Edits within the range.
    Group(Rc<Vec<Edit>>),
}

/// Merges the edits in a range into one, which is cheap to clone however many they are.
pub(super) fn group(range: Range<usize>, edits: &mut Vec<Edit>) {
    if !edits.is_empty() {
        let is_correction = edits.iter().any(|edit| edit.is_correction);
        *edits = vec![Edit { range, change: Replacement::Group(Rc::new(std::mem::take(edits))), is_correction }];
    }
}

/// A range of the text with these edits, which are in order and do not overlap.
pub(super) fn apply(text: &str, range: Range<usize>, edits: &[Edit]) -> String {
    let mut result = String::with_capacity(range.len());
    write(text, range, edits, &mut result);
    result
}

fn write(text: &str, range: Range<usize>, edits: &[Edit], result: &mut String) {
    let mut at = range.start;
    for edit in edits {
        result.push_str(&text[at..edit.range.start]);
        match &edit.change {
            Replacement::Text(new) => result.push_str(new),
            Replacement::Group(edits) => write(text, edit.range.clone(), edits, result),
        }
        at = edit.range.end;
    }
    result.push_str(&text[at..range.end]);
}
