//! Finding out whether serde kept what was sent.
//!
//! A key's value is replaced by [`POISON`], which no type accepts. If serde reads that key, the decoding fails or
//! swallows one more error. If nothing changes, serde ignores the key.

use std::collections::HashSet;

use rustc_hash::FxHashSet;

use super::DecodeError;
use super::copies::{Attempt, Copies, Location};
use super::observe::POISON;
use super::predict::Prediction;
use super::spelling::Spelling;
use crate::arguments::Tree;
use crate::schema::{Kind, Node, ObjectSchema, Property, Types};
use crate::{json, text};

const OTHER_FORM: &str = "the tool would read this value as another of its forms, so it cannot be sent this way";

/// Which of the listed keys serde may have dropped.
pub(super) enum KeysToProbe {
    None,
    /// The optional keys of objects that lack one of these fields, which some flattened `Option` needs.
    NextToMissing(Vec<&'static str>),
    /// Every optional key, and every key within an untagged enum.
    All,
}

pub(super) struct Prober<'a> {
    copies: Copies<'a>,
    keys_to_probe: KeysToProbe,
    /// The objects that have passed under [`KeysToProbe::NextToMissing`], where only their keys matter.
    passed: FxHashSet<(*const ObjectSchema, Vec<&'a str>)>,
}

impl<'a> Prober<'a> {
    pub fn new(copies: Copies<'a>, keys_to_probe: KeysToProbe) -> Self {
        Self { copies, keys_to_probe, passed: FxHashSet::default() }
    }

    /// Checks a value and all that it holds.
    pub fn visit(
        &mut self,
        parent: Option<&Location<'_, 'a>>,
        node: &'a Node,
        value: &'a Tree,
        is_in_untagged: bool,
    ) -> Result<(), DecodeError> {
        let (node, choices) = self.copies.prediction.resolve(node, value);
        let (location, is_in_untagged) = (Location::new(parent, node, value), is_in_untagged || !choices.is_empty());
        let is_all = matches!(self.keys_to_probe, KeysToProbe::All);
        // What is meant as any JSON value may have been read as an earlier variant's struct.
        let may_be_struct = matches!(node.kind, Kind::Any) && is_in_untagged && is_all;
        match (&node.kind, value.types()) {
            (Kind::Object(object), Types::OBJECT) => {
                self.listed_keys(&location, object, is_in_untagged)?;
                self.unlisted_keys(&location, object)?;
            }
            (_, Types::OBJECT) if may_be_struct => self.unlisted_keys(&location, &ObjectSchema::open())?,
            (Kind::Array(array), _) if array.unique => {
                self.distinct(&location, &value.children.iter().collect::<Vec<_>>())?
            }
            _ => {}
        }
        for (index, child) in value.children.iter().enumerate() {
            if let Some(node) = child.node_in(node, index).or(may_be_struct.then_some(node)) {
                self.visit(Some(&location), node, child, is_in_untagged)?;
            }
        }
        let other_may_match =
            choices.iter().any(|choice| choice.earlier_may_match || (choice.later_may_match && is_all));
        if other_may_match || choices.iter().any(|choice| choice.is_by_name) {
            // Too few errors mean that serde took an earlier variant. Too many may mean that it took a later one.
            let excess = self.excess_errors(&location)?;
            if excess < 0 || (excess > 0 && other_may_match) {
                return Err(self.copies.refusal(value, OTHER_FORM));
            }
        }
        Ok(())
    }

    /// How many more errors serde makes in decoding a value than it would on the way to the variant that is meant.
    fn excess_errors(&mut self, location: &Location<'_, 'a>) -> Result<isize, DecodeError> {
        let is_cut = self.copies.original(location, location.value.text)?.is_cut;
        let mut excess = |json: &str| {
            let copy = self.copies.surround(location, json.into(), is_cut);
            let prediction =
                Prediction::new(self.copies.prediction.schema, &Tree::parse(&copy).ok_or(DecodeError::TooCostly)?)?;
            Ok(self.copies.decode(&copy, is_cut)?.others as isize - prediction.forecast.errors.others as isize)
        };
        // The value's neighbours may add errors of their own. A copy with poison in its place shows how many.
        Ok(excess(location.value.text)? - excess(POISON)?)
    }

    fn listed_keys(
        &mut self,
        location: &Location<'_, 'a>,
        object: &'a ObjectSchema,
        is_in_untagged: bool,
    ) -> Result<(), DecodeError> {
        let value = location.value;
        // Nothing is lost with a null that stands for no value.
        let counts = |member: &Tree| {
            let is_absent = |property: &Property| property.null_is_absent && !property.required;
            member.text != "null" || !object.property(&member.name()).is_some_and(is_absent)
        };
        let keys = || value.children.iter().filter(|member| counts(member)).map(|member| member.key).collect();
        let (members, with_required): (Vec<_>, _) = match &self.keys_to_probe {
            KeysToProbe::All => (value.children.iter().zip(value.entries()).collect(), is_in_untagged),
            KeysToProbe::NextToMissing(fields)
                if fields.iter().any(|field| object.find(field).is_some() && value.get(field).is_none())
                    && self.passed.insert((object, keys())) =>
            {
                (self.copies.needed(location).to_vec(), false)
            }
            _ => return Ok(()),
        };
        let (members, entries): (Vec<_>, Vec<_>) = members.into_iter().unzip();
        let needs_probe = |(_, member): &(usize, &Tree)| {
            counts(member)
                && object.property(&member.name()).is_some_and(|property| with_required || !property.required)
        };
        let probed: Vec<_> = members.into_iter().enumerate().filter(needs_probe).collect();
        if probed.is_empty() {
            return Ok(());
        }
        let original = self.copies.original(location, &value.with_entries(&entries))?;
        for (index, member) in probed {
            let (before, own, after) = (&entries[..index], &entries[index..=index], &entries[index + 1..]);
            let mut try_with = |entries: &[&[String]]| self.copies.changed(location, &entries.concat(), &original);

            // A struct refuses a field that comes twice, and says which of its fields the key is.
            let (repeated, duplicate) = (try_with(&[&entries, own])?, format!("duplicate field `{}`", member.name()));
            let is_alias = |error: &String| error.starts_with("duplicate field") && !error.starts_with(&duplicate);
            if repeated.errors_beyond(&original).any(is_alias) {
                return Err(self.copies.refusal(value, OTHER_FORM));
            }
            if repeated.is_worse_than(&original) && repeated.says(&duplicate) {
                continue;
            }
            // A map or an enum has no such error, but it refuses a value that it cannot read.
            let poisoned = try_with(&[before, &[member.entry(POISON)], after])?;
            if poisoned.has_failed || (object.is_closed() && poisoned.is_worse_than(&original)) {
                continue;
            }
            // A flattened `Option` of an enum swallows that too, but it misses the key of its variant.
            let removed = try_with(&[before, after])?;
            if !(removed.is_worse_than(&original) && removed.says("no variant of enum")) {
                return Err(self.ignored(member, &original, &poisoned));
            }
        }
        Ok(())
    }

    /// Checks that the keys which the schema does not list go into a map, each as a key of its own.
    fn unlisted_keys(&mut self, location: &Location<'_, 'a>, object: &ObjectSchema) -> Result<(), DecodeError> {
        let unlisted: Vec<_> =
            location.value.children.iter().filter(|member| object.find(&member.name()).is_none()).collect();
        let Some(last) = unlisted.last() else { return Ok(()) };
        let entries = |members: &[&Tree]| members.iter().map(|member| member.entry(member.text)).collect::<Vec<_>>();
        let twice = |members: &[&Tree]| [location.value.entries(), entries(members)].concat();
        let may_be_struct = object.is_bare() || matches!(self.keys_to_probe, KeysToProbe::All);
        if !may_be_struct && self.copies.is_clean(location, &twice(&unlisted))? {
            return self.distinct(location, &unlisted);
        }

        let original = self.copies.original(location, location.value.text)?;
        if may_be_struct {
            // A struct passes over one more key, whatever it holds.
            let with_poison = [location.value.entries(), vec![format!(r#""\u0000":{POISON}"#)]].concat();
            let poisoned = self.copies.changed(location, &with_poison, &original)?;
            if !poisoned.is_worse_than(&original) {
                return Err(self.ignored(last, &original, &poisoned));
            }
        }
        // A map takes a key twice. A field that the schema hides, or that has the key as its alias, does not.
        let mut has_field = |members: &[&Tree]| {
            let repeated = self.copies.changed(location, &twice(members), &original)?;
            Ok::<_, DecodeError>(repeated.is_worse_than(&original) && repeated.says("duplicate field"))
        };
        if has_field(&unlisted)? {
            let counts: Vec<_> = (1..unlisted.len()).collect();
            let index = counts.partition_point(|count| !has_field(&unlisted[..*count]).unwrap_or(true));
            return Err(self.copies.refusal(unlisted[index], "the tool cannot take this key here"));
        }
        self.distinct(location, &unlisted)
    }

    /// Checks that no two of a map's keys, or of a set's items, are spellings of one value.
    fn distinct(&mut self, location: &Location<'_, 'a>, children: &[&'a Tree]) -> Result<(), DecodeError> {
        for spelling in Spelling::ALL.into_iter().filter(|_| children.len() > 1) {
            let mut seen = HashSet::new();
            let is_repeat = |child: &&&'a Tree| {
                let text = json::unquote(if child.key.is_empty() { child.text } else { child.key });
                text.is_some_and(|text| !seen.insert(spelling.normal(text)))
            };
            let Some(repeat) = children.iter().find(is_repeat) else { continue };
            // The type that refuses one more key or item says what it expected.
            let poison = if repeat.key.is_empty() { POISON.into() } else { format!("{POISON}:{}", repeat.text) };
            let original = self.copies.original(location, location.value.text)?;
            let poisoned =
                self.copies.changed(location, &[location.value.entries(), vec![poison]].concat(), &original)?;
            if spelling.is_read_by(poisoned.errors_beyond(&original)) {
                return Err(self.copies.refusal(repeat, "another spelling of one that came before it"));
            }
        }
        Ok(())
    }

    /// The error for a member that serde drops. Its likely cause is the error that poisoning the member removes.
    fn ignored(&self, member: &Tree, original: &Attempt, poisoned: &Attempt) -> DecodeError {
        let mut others = original.errors.iter().filter(|error| !error.starts_with("missing field"));
        let cause = original.errors_beyond(poisoned).next_back().or_else(|| others.next_back());
        let cause = cause.map(|cause| format!(" ({})", text::excerpt(cause, 300))).unwrap_or_default();
        self.copies.refusal(member, format!("the tool would ignore this{cause}"))
    }
}
