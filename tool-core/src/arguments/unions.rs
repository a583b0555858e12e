//! Choosing the branch of a union that a value fits, or the one to report its faults against.

use rustc_hash::FxHashMap;

use super::cursor::Halt;
use super::edit::{Edit, apply, group};
use super::faults;
use super::walk::{Step, Walk};
use crate::json;
use crate::schema::{Choice, Kind, Node, Object, Property, Types, Union};

/// What each union made of the value at an offset. Without it, nested unions take exponential time.
pub(super) type Verdicts = FxHashMap<(*const Node, usize), Verdict>;

/// A verdict that took fewer visits than this is cheaper to reach again than to keep.
const WORTH_KEEPING: usize = 64;

/// The work of trying a branch.
const TRIAL: usize = 8;

const SHADOWED: &str = "the tool cannot take this form, as it would read it as an earlier one and lose keys \
                        (its untagged enum needs `deny_unknown_fields`, or its larger variant first)";

#[derive(Clone)]
pub(super) enum Verdict {
    Fits {
        end: usize,
        edits: Vec<Edit>,
    },
    Ambiguous,
    /// It fits a branch, but serde would take it for an earlier one and drop some of its keys.
    Shadowed,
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
                self.mismatch(start, |_| "a value that fits exactly one of the alternatives".into())
            }
            Verdict::Shadowed => {
                self.cursor.value()?;
                self.fault(start, |_| SHADOWED.into())
            }
            Verdict::Unfit => self.explain(node, union),
        }
    }

    /// The best fit wins: valid as it is, then a spelling of ours, then a slip.
    fn try_branches(&mut self, union: &'s Union) -> Result<Verdict, Halt> {
        let (start, first_edit, values) = (self.cursor.at, self.edits.len(), self.values.len());
        let outer = (std::mem::replace(&mut self.on_trial, true), self.has_dropped);
        let (mut best, mut is_shadowed) = ((u8::MAX, Verdict::Unfit), false);
        // A number that the numeric branches refuse does not get past them by being mended into a string.
        let schema = self.schema;
        let is_numeric = |node: &Node| schema.types(node).meets(Types::NUMBER);
        let only_numeric =
            Types::of(&self.cursor.text[start..]) == Types::NUMBER && union.branches.iter().any(is_numeric);
        for branch in union.branches.iter().filter(|branch| !only_numeric || is_numeric(branch)) {
            (self.cursor.at, self.has_dropped) = (start, false);
            let step = self.spend(TRIAL).and_then(|()| self.value(branch));
            let (end, edits) = (self.cursor.at, self.edits.split_off(first_edit));
            self.values.truncate(values);
            match step {
                Ok(()) if self.has_dropped => {
                    is_shadowed |= edits.is_empty();
                    continue;
                }
                // Edited text is walked again, so only text that fits as it is need be judged.
                Ok(()) if is_shadowed && edits.is_empty() => {
                    best.1 = Verdict::Shadowed;
                    break;
                }
                Ok(()) => {}
                Err(Halt::Faults) => continue,
                Err(halt) => return Err(halt),
            }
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
        (self.on_trial, self.has_dropped) = outer;
        Ok(best.1)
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
        let tags = objects.filter_map(|(_, object)| faults::tags(self.schema, object).next());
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
        (shared > 0 && faults::tags(self.schema, object).all(agrees)).then_some(shared)
    }
}
