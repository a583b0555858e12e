//! Changes to JSON text.

use std::ops::Range;
use std::rc::Rc;

#[derive(Clone)]
pub(super) struct Edit {
    pub range: Range<usize>,
    pub change: Change,
    /// Whether it mends a mistake, as against undoing a spelling that we asked for.
    pub slip: bool,
}

#[derive(Clone)]
pub(super) enum Change {
    Text(String),
    /// Edits within the range.
    Group(Rc<Vec<Edit>>),
}

/// Makes one edit of those in a range, so that a copy costs the same however many they are.
pub(super) fn group(range: Range<usize>, edits: &mut Vec<Edit>) {
    if !edits.is_empty() {
        let slip = edits.iter().any(|edit| edit.slip);
        *edits = vec![Edit { range, change: Change::Group(Rc::new(std::mem::take(edits))), slip }];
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
            Change::Text(new) => result.push_str(new),
            Change::Group(edits) => write(text, edit.range.clone(), edits, result),
        }
        at = edit.range.end;
    }
    result.push_str(&text[at..range.end]);
}
