//! Choosing the branch of a union that a value fits, or the one to report its faults against.

use std::mem::replace;

use rustc_hash::FxHashMap;

use super::cursor::{Cursor, Halt};
use super::edit::{Edit, apply, group};
use super::faults;
use super::walk::{SKIPPED_PER_UNIT, Walk, WalkResult};
use crate::json;
use crate::schema::{Choice, Kind, Node, ObjectSchema, Property, Types, Union};

/// The result of matching each union against the value at an offset. Without it, nested unions take exponential time.
pub(super) type UnionCache = FxHashMap<(*const Node, usize), UnionMatch>;

/// A result that took fewer visits than this is cheaper to compute again than to cache.
const MIN_VISITS_TO_CACHE: usize = 64;

/// The work of trying a branch.
const BRANCH_COST: usize = 8;

#[derive(Clone)]
pub(super) enum UnionMatch {
    Fits { end: usize, edits: Vec<Edit> },
    Ambiguous,
    NoMatch,
}

impl<'s> Walk<'s, '_> {
    pub(super) fn union(&mut self, node: &'s Node, union: &'s Union) -> WalkResult {
        let (start, visits) = (self.cursor.at, self.visits);
        let key = (std::ptr::from_ref(node), start);
        let mut matched = match self.union_cache.get(&key) {
            Some(matched) => matched.clone(),
            None => self.try_branches(union)?,
        };
        if self.is_speculative && self.visits - visits >= MIN_VISITS_TO_CACHE {
            if let UnionMatch::Fits { end, edits } = &mut matched {
                group(start..*end, edits);
            }
            self.union_cache.insert(key, matched.clone());
        }
        self.cursor.at = start;
        match matched {
            UnionMatch::Fits { end, mut edits } => {
                self.cursor.at = end;
                self.edits.append(&mut edits);
                Ok(())
            }
            _ if self.is_speculative => Err(Halt::Faults),
            UnionMatch::Ambiguous => {
                self.cursor.value()?;
                self.mismatch(start, |_| faults::ONE_ALTERNATIVE.into())
            }
            UnionMatch::NoMatch => self.explain(node, union),
        }
    }

    /// The best match wins: valid as it is, then valid in a strict form, then valid once a mistake is corrected.
    fn try_branches(&mut self, union: &'s Union) -> Result<UnionMatch, Halt> {
        let (start, schema, mut best) = (self.cursor.at, self.schema, (u8::MAX, UnionMatch::NoMatch));
        // A number that the numeric branches refuse must not be coerced to a string to match another branch.
        let is_numeric = |index: &usize| schema.types(&union.branches[*index]).meets(Types::NUMBER);
        let only_numeric = Types::of(&self.cursor.text[start..]) == Types::NUMBER
            && (0..union.branches.len()).any(|index| is_numeric(&index));
        let guess = self.guess(union)?;
        let indices = guess.into_iter().chain((0..union.branches.len()).filter(|index| Some(*index) != guess));
        for index in indices.filter(|index| !only_numeric || is_numeric(index)) {
            let Some(edits) = self.try_branch(&union.branches[index], start)? else { continue };
            let end = self.cursor.at;
            let rank = edits.iter().map(|edit| 1 + u8::from(edit.is_correction)).max().unwrap_or(0);
            let rewritten = |edits| apply(self.cursor.text, start..end, edits);
            match &best {
                (known, _) if rank < *known => best = (rank, UnionMatch::Fits { end, edits }),
                (known, UnionMatch::Fits { edits: theirs, .. })
                    if rank == *known && (union.exclusive || rewritten(&edits) != rewritten(theirs)) =>
                {
                    best.1 = UnionMatch::Ambiguous;
                }
                _ => {}
            }
            if rank == 0 && !union.exclusive {
                break;
            }
        }
        Ok(best.1)
    }

    /// The edits with which the value at `start` fits a branch, if it does.
    fn try_branch(&mut self, branch: &'s Node, start: usize) -> Result<Option<Vec<Edit>>, Halt> {
        let (first_edit, values, outer) =
            (self.edits.len(), self.values.len(), replace(&mut self.is_speculative, true));
        self.cursor.at = start;
        let result = self.spend(BRANCH_COST).and_then(|()| self.value(branch));
        self.is_speculative = outer;
        self.values.truncate(values);
        let edits = self.edits.split_off(first_edit);
        match result {
            Ok(()) => Ok(Some(edits)),
            Err(Halt::Faults) => Ok(None),
            Err(halt) => Err(halt),
        }
    }

    /// The branch to try first, going by the object's tag or keys. `None` where guessing would save no work.
    fn guess(&mut self, union: &Union) -> Result<Option<usize>, Halt> {
        let (mut cursor, mut is_first, mut found) = (Cursor { ..self.cursor }, true, None);
        if union.exclusive || union.branches.len() <= 2 || !cursor.eat(b'{') {
            return Ok(None);
        }
        while found.is_none() && cursor.more(b'}', std::mem::take(&mut is_first))? {
            found = union.marked(self.schema, cursor.string()?);
            cursor.expect(b':')?;
            if found.is_none() && cursor.peek().is_some() {
                let value = cursor.value()?;
                found = value.starts_with('"').then(|| union.marked(self.schema, value)).flatten();
            }
        }
        self.spend((cursor.at - self.cursor.at) / SKIPPED_PER_UNIT).map(|()| found)
    }

    /// Reports faults against the branch that was most likely meant.
    fn explain(&mut self, node: &'s Node, union: &'s Union) -> WalkResult {
        let start = self.cursor.at;
        let json = self.cursor.value()?;
        let sent = json::object(json);
        let branches = || union.branches.iter().map(|branch| self.schema.resolve(branch));
        let alike: Vec<_> = branches().filter(|branch| self.schema.types(branch).meets(Types::of(json))).collect();
        let objects = alike.iter().filter_map(|branch| match &branch.kind {
            Kind::Object(object) => Some((*branch, &**object)),
            _ => None,
        });
        let scored = objects.clone().filter_map(|(branch, object)| Some((self.likeness(object, &sent)?, branch)));
        let likeliest = match alike[..] {
            [only] => Some(only),
            _ => scored.rev().max_by_key(|(score, _)| *score).map(|(_, branch)| branch),
        };
        if let Some(branch) = likeliest {
            self.cursor.at = start;
            return self.value(branch);
        }
        let tags = objects.filter_map(|(_, object)| self.schema.tags(object).next());
        let tags: Vec<_> = tags.map(|(property, choice)| (&*property.name, choice)).collect();
        match tags.first() {
            Some((name, _)) if tags.len() == alike.len() && tags.iter().all(|(other, _)| other == name) => {
                let choices = faults::listing(tags.iter().map(|(_, choice)| choice.json.as_str()));
                let got = sent.get(name).unwrap_or("none");
                self.fault(start, |_| faults::mismatch(&format!("`{name}` to be one of {choices}"), got))
            }
            _ => self.mismatch(start, |walk| faults::expected(walk.schema, node)),
        }
    }

    /// How many of the keys sent an object has. `None` when it has none, or its tag says otherwise.
    fn likeness(&self, object: &'s ObjectSchema, sent: &json::Object) -> Option<usize> {
        let agrees = |(property, choice): (&Property, &Choice)| match sent.get(&property.name) {
            None | Some("null") => !property.required,
            Some(tag) => tag.eq_ignore_ascii_case(&choice.json),
        };
        let shared = sent.members().filter(|(key, _)| object.find(key).is_some()).count();
        (shared > 0 && self.schema.tags(object).all(agrees)).then_some(shared)
    }
}
