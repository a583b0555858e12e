//! Writing the defaults of a type's fields into its JSON, so that whoever judges a call sees them.

use std::collections::HashSet;

use serde_json::Value;

use super::observe::observe;
use super::predict::Prediction;
use super::{Decoder, Refusal, Source};
use crate::arguments::{self, Tree};
use crate::json;
use crate::schema::{self, Kind, Node, Object, Property, Schema, Types};

/// How many defaults may turn out to belong to a flattened `Option` that is `None`.
const MAX_WITHDRAWN: usize = 64;

/// JSON with its defaults written out.
pub(crate) struct Filled {
    pub json: String,
    /// A field that is left out, and whose default cannot be written as JSON.
    pub unseen: Option<String>,
}

/// A field's node and name, with the keys of the object that leaves it out.
type Gap<'a> = (*const Node, &'a str, Vec<&'a str>);

struct Writer<'a> {
    prediction: &'a Prediction<'a>,
    defaults: Defaults<'a>,
    /// The fields for lack of which serde gave something up.
    missed: Vec<&'static str>,
    withdrawn: HashSet<Gap<'a>>,
    /// Where each default starts in the output.
    written: Vec<(usize, Gap<'a>)>,
    filled: Filled,
}

/// The defaults of a type. schemars evaluates them all whenever it makes the type's schema.
struct Defaults<'a> {
    schema: &'a Schema,
    source: &'a Source,
    /// `None` until the first is needed. Then each field's latest default, if it changes and has not been used.
    latest: Option<Vec<Change>>,
}

#[derive(Clone)]
enum Change {
    None,
    Unused(Value),
    Used,
}

impl Decoder {
    /// Adds the default of each field that `json` leaves out. Where `earlier` has the field, its value is taken.
    pub fn with_defaults(&self, json: &str, earlier: Option<&Tree>) -> Option<Filled> {
        let (schema, source, tree) = (self.schema.as_ref()?, self.source.as_ref()?, Tree::parse(json)?);
        let prediction = Prediction::new(schema, &tree).ok()?;
        let missed = observe(false, || (source.decode)(json)).1.errors.missing.into_keys().collect();
        let mut writer = Writer {
            prediction: &prediction,
            defaults: Defaults { schema, source, latest: None },
            missed,
            withdrawn: HashSet::new(),
            written: Vec::new(),
            filled: Filled { json: String::new(), unseen: None },
        };
        loop {
            writer.value(&schema.root, &tree, earlier);
            // The schema does not show which fields belong to a flattened `Option`, but decoding does.
            let is_doubtful = !writer.written.is_empty() && (!writer.missed.is_empty() || self.has_untagged);
            let refused = match is_doubtful.then(|| self.vouch(&writer.filled.json, &source.decode)) {
                None | Some(Ok(())) => return Some(writer.filled),
                Some(Err(Refusal::At(offset, _))) => writer.written.iter().position(|(start, _)| *start == offset),
                Some(Err(_)) => None,
            };
            let (_, gap) = writer.written.swap_remove(refused.unwrap_or(0));
            if refused.is_none() || writer.withdrawn.len() == MAX_WITHDRAWN {
                return Some(Filled { json: json.into(), unseen: Some(gap.1.into()) });
            }
            writer.withdrawn.insert(gap);
            writer.written.clear();
            writer.filled.json.clear();
        }
    }
}

impl<'a> Writer<'a> {
    fn value(&mut self, node: &'a Node, value: &'a Tree, earlier: Option<&Tree>) {
        let node = self.prediction.resolve(node, value).0;
        let (open, close) = match (&node.kind, value.types()) {
            (Kind::Object(_), Types::OBJECT) => ('{', '}'),
            (Kind::Array(_), Types::ARRAY) => ('[', ']'),
            _ => return self.filled.json.push_str(value.text),
        };
        self.filled.json.push(open);
        for (index, child) in value.children.iter().enumerate() {
            self.start_entry(child.key);
            let same_place = earlier.and_then(|earlier| earlier.children.get(index)).filter(|old| old.key == child.key);
            let earlier = same_place.or_else(|| earlier?.get(&child.name()).filter(|_| !child.key.is_empty()));
            match child.node_in(node, index) {
                Some(node) => self.value(node, child, earlier),
                None => self.filled.json.push_str(child.text),
            }
        }
        if let Kind::Object(object) = &node.kind {
            for field in object.properties.iter().filter(|field| value.get(&field.name).is_none()) {
                self.default(object, field, value, earlier);
            }
        }
        self.filled.json.push(close);
    }

    fn default(&mut self, object: &Object, field: &'a Property, value: &'a Tree, earlier: Option<&Tree>) {
        let schema = self.prediction.schema;
        let gap =
            (std::ptr::from_ref(&*field.node), &*field.name, value.children.iter().map(|member| member.key).collect());
        if self.withdrawn.contains(&gap) {
            return;
        }
        let json = match earlier.and_then(|earlier| earlier.get(&field.name)) {
            _ if field.node.default.is_none() => None,
            Some(old) => Some(old.text.into()),
            None => self.defaults.next(&field.node).filter(|json| arguments::fits(schema, &field.node, json)),
        };
        if let Some(json) = json {
            self.start_entry(&json::quote(&field.name));
            self.written.push((self.filled.json.len(), gap));
            return self.filled.json.push_str(&json);
        }
        let may_be_flattened = self.missed.iter().any(|name| object.find(name).is_some() && value.get(name).is_none());
        if !may_be_flattened && has_default(object, field) {
            self.filled.unseen = Some(field.name.clone());
        }
    }

    fn start_entry(&mut self, key: &str) {
        let json = &mut self.filled.json;
        let comma = if json.ends_with(['{', '[']) { "" } else { "," };
        json.extend([comma, key, if key.is_empty() { "" } else { ":" }]);
    }
}

/// Whether a field that is left out gets a value all the same. The schema shows it only for a type with `Serialize`.
pub(super) fn has_default(object: &Object, field: &Property) -> bool {
    // A map whose keys are an enum is written with a property for each.
    let may_be_map = object.is_closed() && object.properties.iter().all(|property| !property.required);
    let is_named = matches!(field.node.kind, Kind::Ref(_)) && !field.node.nullable;
    !field.required && (field.node.default.is_some() || (is_named && !may_be_map))
}

impl Defaults<'_> {
    /// A field's default as JSON. One that changes, such as a new id, is never given out twice.
    fn next(&mut self, field: &Node) -> Option<String> {
        if self.latest.as_ref().is_some_and(Vec::is_empty) {
            return field.default.as_ref().map(json::sorted);
        }
        let index = self.schema.nodes().iter().position(|node| std::ptr::eq(*node, field))?;
        if self.latest.as_ref().is_none_or(|latest| matches!(latest.get(index), Some(Change::Used))) {
            self.latest = Some(self.evaluate()?);
        }
        match self.latest.as_mut()?.get_mut(index) {
            None | Some(Change::None) => field.default.as_ref().map(json::sorted),
            Some(change) => match std::mem::replace(change, Change::Used) {
                Change::Unused(value) => Some(json::sorted(&value)),
                _ => None,
            },
        }
    }

    /// How each node's default differs from the one that the tool was built with. It is empty if none does.
    fn evaluate(&self) -> Option<Vec<Change>> {
        let document = (self.source.describe)();
        if document == self.source.document {
            return Some(Vec::new());
        }
        let now = schema::read_variants(&document).ok()?;
        let change = |(old, new): (&Node, &Node)| match &new.default {
            Some(value) if new.default != old.default => Change::Unused(value.clone()),
            _ => Change::None,
        };
        Some(self.schema.nodes().into_iter().zip(now.nodes()).map(change).collect())
    }
}
