//! Choosing the branch of a union that a value fits, or the one to report its faults against.

use std::mem::replace;

use rustc_hash::FxHashMap;

use super::cursor::{Cursor, Halt};
use super::edit::{Edit, apply, group};
use super::faults;
use super::walk::{PASSED, Step, Walk};
use crate::json;
use crate::schema::{Choice, Kind, Node, Object, Property, Types, Union};

/// What each union made of the value at an offset. Without it, nested unions take exponential time.
pub(super) type Verdicts = FxHashMap<(*const Node, usize), Verdict>;

/// A verdict that took fewer visits than this is cheaper to reach again than to keep.
const WORTH_KEEPING: usize = 64;

/// The work of trying a branch.
const TRIAL: usize = 8;

#[derive(Clone)]
pub(super) enum Verdict {
    Fits { end: usize, edits: Vec<Edit> },
    Ambiguous,
    Unfit,
}

impl<'s> Walk<'s, '_> {
    pub(super) fn union(&mut self, node: &'s Node, union: &'s Union) -> Step {
        let (start, visits) = (self.cursor.at, self.visits);
        let key = (std::ptr::from_ref(node), start);
        let mut verdict = match self.verdicts.get(&key) {
            Some(verdict) => verdict.clone(),
            None => self.try_branches(union)?,
        };
        if self.on_trial && self.visits - visits >= WORTH_KEEPING {
            if let Verdict::Fits { end, edits } = &mut verdict {
                group(start..*end, edits);
            }
            self.verdicts.insert(key, verdict.clone());
        }
        self.cursor.at = start;
        match verdict {
            Verdict::Fits { end, mut edits } => {
                self.cursor.at = end;
                self.edits.append(&mut edits);
                Ok(())
            }
            _ if self.on_trial => Err(Halt::Faults),
            Verdict::Ambiguous => {
                self.cursor.value()?;
                self.mismatch(start, |_| faults::ONE_ALTERNATIVE.into())
            }
            Verdict::Unfit => self.explain(node, union),
        }
    }

    /// The best fit wins: valid as it is, then a spelling of ours, then a slip.
    fn try_branches(&mut self, union: &'s Union) -> Result<Verdict, Halt> {
        let (start, schema, mut best) = (self.cursor.at, self.schema, (u8::MAX, Verdict::Unfit));
        // A number that the numeric branches refuse does not get past them by being mended into a string.
        let is_numeric = |place: &usize| schema.types(&union.branches[*place]).meets(Types::NUMBER);
        let only_numeric = Types::of(&self.cursor.text[start..]) == Types::NUMBER
            && (0..union.branches.len()).any(|place| is_numeric(&place));
        let guess = self.guess(union)?;
        let places = guess.into_iter().chain((0..union.branches.len()).filter(|place| Some(*place) != guess));
        for place in places.filter(|place| !only_numeric || is_numeric(place)) {
            let Some(edits) = self.try_branch(&union.branches[place], start)? else { continue };
            let end = self.cursor.at;
            let rank = edits.iter().map(|edit| 1 + u8::from(edit.slip)).max().unwrap_or(0);
            let reading = |edits| apply(self.cursor.text, start..end, edits);
            match &best {
                (known, _) if rank < *known => best = (rank, Verdict::Fits { end, edits }),
                (known, Verdict::Fits { edits: theirs, .. })
                    if rank == *known && (union.exclusive || reading(&edits) != reading(theirs)) =>
                {
                    best.1 = Verdict::Ambiguous;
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
        let (first_edit, values, outer) = (self.edits.len(), self.values.len(), replace(&mut self.on_trial, true));
        self.cursor.at = start;
        let step = self.spend(TRIAL).and_then(|()| self.value(branch));
        self.on_trial = outer;
        self.values.truncate(values);
        let edits = self.edits.split_off(first_edit);
        match step {
            Ok(()) => Ok(Some(edits)),
            Err(Halt::Faults) => Ok(None),
            Err(halt) => Err(halt),
        }
    }

    /// The branch that one of an object's keys or values marks, where the order of trying makes no difference.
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
        self.spend((cursor.at - self.cursor.at) / PASSED).map(|()| found)
    }

    /// Reports faults against the branch that was most likely meant.
    fn explain(&mut self, node: &'s Node, union: &'s Union) -> Step {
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
    fn likeness(&self, object: &'s Object, sent: &json::Object) -> Option<usize> {
        let agrees = |(property, choice): (&Property, &Choice)| match sent.get(&property.name) {
            None | Some("null") => !property.required,
            Some(tag) => tag.eq_ignore_ascii_case(&choice.json),
        };
        let shared = sent.members().filter(|(key, _)| object.find(key).is_some()).count();
        (shared > 0 && self.schema.tags(object).all(agrees)).then_some(shared)
    }
}
