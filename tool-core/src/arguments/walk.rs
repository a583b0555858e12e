//! One pass over JSON text beside the schema, collecting edits and faults.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::cursor::{Cursor, Halt, path_to};
use super::edit::{Edit, Replacement, apply};
use super::faults::{self, Faults};
use super::unions::UnionCache;
use crate::json;
use crate::schema::{Kind, Node, Schema, Types};

pub(super) type WalkResult = Result<(), Halt>;

/// How many times JSON inside a string may itself hold JSON inside a string.
const MAX_QUOTING: u8 = 2;

/// How many unions may be open at once. Each takes stack, and a schema can put dozens on one level.
pub(super) const MAX_UNIONS: usize = 400;

/// The work allowed for any text, and for each of its bytes. Reading a byte with a usual pattern counts 4.
const WORK: (usize, usize) = (100_000_000, 20);

/// Skipping this many bytes unchecked is one unit of work.
pub(super) const SKIPPED_PER_UNIT: usize = 8;

pub(super) static ANY: Node =
    Node { kind: Kind::Any, nullable: false, description: String::new(), default: None, hints: Vec::new() };

pub(super) struct Walk<'s, 't> {
    pub schema: &'s Schema,
    pub cursor: Cursor<'t>,
    /// In the order of the text, and never overlapping.
    pub edits: Vec<Edit>,
    pub faults: Faults,
    /// For each object being walked, where its properties' values are. The root's are kept after the walk.
    pub values: Vec<Range<usize>>,
    /// Whether a union's branch is being tried, so that the first fault ends the walk unrecorded.
    pub is_speculative: bool,
    pub union_cache: UnionCache,
    /// Where the value at an offset ends, if it is valid under a key pattern's node. Without it, nested keys that
    /// match several patterns take exponential time.
    pub valid: FxHashMap<(*const Node, usize), usize>,
    /// How many values have been visited.
    pub visits: usize,
    path: &'t str,
    levels_left: usize,
    unions_left: usize,
    work_left: usize,
    quoting: u8,
}

impl<'s, 't> Walk<'s, 't> {
    pub fn new(schema: &'s Schema, text: &'t str, path: &'t str, max_depth: usize) -> Self {
        Self {
            schema,
            cursor: Cursor { text, at: 0 },
            edits: Vec::new(),
            faults: Faults::default(),
            values: Vec::with_capacity(32),
            is_speculative: false,
            union_cache: UnionCache::default(),
            valid: FxHashMap::default(),
            visits: 0,
            path,
            levels_left: max_depth,
            unions_left: MAX_UNIONS,
            work_left: text.len().saturating_mul(WORK.1).saturating_add(WORK.0),
            quoting: 0,
        }
    }

    pub fn is_clean(&self) -> bool {
        self.edits.is_empty() && self.faults.is_empty()
    }

    /// Walks text that is one value and nothing more.
    pub fn document(&mut self, node: &'s Node) -> WalkResult {
        self.value(node)?;
        if self.cursor.peek().is_none() { Ok(()) } else { Err(Halt::Syntax) }
    }

    /// Walks the next value.
    #[inline(always)]
    pub fn value(&mut self, node: &'s Node) -> WalkResult {
        self.visits += 1;
        match (&node.kind, self.cursor.peek().ok_or(Halt::Syntax)?) {
            (Kind::Text(text), b'"') if text.is_free() => self.cursor.skip_string().map(drop),
            (Kind::Number(number), b'-' | b'0'..=b'9') if self.eat_number(number) => Ok(()),
            (Kind::Boolean, _) if self.cursor.eat_word("true") || self.cursor.eat_word("false") => Ok(()),
            (Kind::Enum(choices), b'"') if self.eat_choice(choices) => Ok(()),
            (Kind::Object(object), b'{') => self.nested(|walk| walk.object(object)),
            (Kind::Array(array), b'[') => self.nested(|walk| walk.array(array)),
            (_, first) => self.value_slow(node, first),
        }
    }

    /// Walks a value that none of the fast cases in [`value`](Self::value) took.
    fn value_slow(&mut self, node: &'s Node, first: u8) -> WalkResult {
        match (&node.kind, first) {
            (_, b'n') if self.schema.types(node).meets(Types::NULL) => {
                if self.cursor.value()? == "null" {
                    Ok(())
                } else {
                    Err(Halt::Syntax)
                }
            }
            (Kind::Ref(_), _) => self.value(self.schema.resolve(node)),
            (Kind::Union(union), _) => {
                self.unions_left = self.unions_left.checked_sub(1).ok_or(Halt::TooManyUnions)?;
                let result = self.union(node, union);
                self.unions_left += 1;
                result
            }
            (Kind::Any, b'{' | b'[') => self.nested(|walk| walk.any_container(first)),
            (Kind::Object(object), b'[') if object.strict_form.is_some() => self.pairs(object),
            (Kind::Array(array), b'{') if array.strict_form.is_some() => self.positions(array),
            (Kind::Object(_) | Kind::Array(_), b'"') => self.quoted(node),
            _ => self.scalar(node),
        }
    }

    #[inline]
    fn nested(&mut self, walk: impl FnOnce(&mut Self) -> WalkResult) -> WalkResult {
        self.levels_left = self.levels_left.checked_sub(1).ok_or(Halt::TooDeep)?;
        let result = walk(self);
        self.levels_left += 1;
        result
    }

    /// Walks an array or object that was sent as a string of JSON.
    fn quoted(&mut self, node: &'s Node) -> WalkResult {
        let start = self.cursor.at;
        let is_container = |text: &str| text.trim_ascii_start().starts_with(['[', '{']) && json::validate(text).is_ok();
        let inner = json::unquote(self.cursor.string()?);
        let Some(inner) = inner.filter(|text| self.quoting < MAX_QUOTING && is_container(text)) else {
            return self.mismatch(start, |walk| faults::expected(walk.schema, node));
        };
        let inner = inner.trim_ascii();
        let mut walk = self.inside(inner, "");
        let result = walk.document(node);
        self.visits += walk.visits + inner.len();
        self.work_left = walk.work_left;
        if !walk.faults.is_empty() {
            // Finding the path takes a pass over the text, so it is done only for a fault.
            let path = self.path_to(start);
            let mut walk = self.inside(inner, &path);
            walk.faults = std::mem::take(&mut self.faults);
            let result = walk.document(node);
            self.faults = walk.faults;
            return result;
        }
        // Another branch may take the string as it is, however deep the JSON inside it.
        result.map_err(|halt| if self.is_speculative && halt != Halt::TooCostly { Halt::Faults } else { halt })?;
        self.replace(start, walk.rewritten(0..inner.len(), 0), true);
        Ok(())
    }

    /// A walk over JSON that was found in a string, within what is left of this one's limits.
    fn inside<'i>(&self, text: &'i str, path: &'i str) -> Walk<'s, 'i> {
        let Self { is_speculative, unions_left, work_left, quoting, .. } = *self;
        Walk {
            is_speculative,
            unions_left,
            work_left,
            quoting: quoting + 1,
            ..Walk::new(self.schema, text, path, self.levels_left)
        }
    }

    /// Counts work against the limit. Only work that grows with both the schema and the text is counted.
    pub fn spend(&mut self, work: usize) -> WalkResult {
        self.work_left = self.work_left.checked_sub(work).ok_or(Halt::TooCostly)?;
        Ok(())
    }

    /// Replaces the text from `start` to the cursor.
    pub fn replace(&mut self, start: usize, text: String, is_correction: bool) {
        self.edits.push(Edit { range: start..self.cursor.at, change: Replacement::Text(text), is_correction });
    }

    /// A range of the text with the edits from number `first` on applied.
    pub fn rewritten(&self, range: Range<usize>, first: usize) -> String {
        apply(self.cursor.text, range, &self.edits[first..])
    }

    pub fn path_to(&self, offset: usize) -> String {
        path_to(self.cursor.text, offset, self.path)
    }

    /// Records a fault in the key or value at `offset`.
    #[cold]
    pub fn fault(&mut self, offset: usize, words: impl FnOnce(&Self) -> String) -> WalkResult {
        self.fault_at(|walk| (walk.path_to(offset), words(walk)))
    }

    /// Records a fault from its path and its words.
    #[cold]
    pub fn fault_at(&mut self, fault: impl FnOnce(&Self) -> (String, String)) -> WalkResult {
        if !self.is_speculative {
            let (path, words) = fault(self);
            self.faults.add(&path, &words);
        }
        if self.is_speculative || self.faults.is_full() { Err(Halt::Faults) } else { Ok(()) }
    }

    /// Records that the value from `start` to the cursor is not what was expected.
    #[cold]
    pub fn mismatch(&mut self, start: usize, expected: impl FnOnce(&Self) -> String) -> WalkResult {
        self.fault(start, |walk| faults::mismatch(&expected(walk), walk.cursor.since(start)))
    }
}
