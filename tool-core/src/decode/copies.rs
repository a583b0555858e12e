//! Decoding copies of the input in which one value is changed.

use std::cell::OnceCell;
use std::collections::HashSet;

use super::observe::observe;
use super::predict::Prediction;
use super::{Decode, DecodeError};
use crate::arguments::Tree;
use crate::schema::{Kind, Node, SHORT};
use crate::text;

/// The bytes that may be decoded for any input, and for each of its bytes.
const WORK: (usize, usize) = (20_000_000, 200);

/// The bytes above which a neighbour's text is not worth decoding again.
const LONG: usize = 256;

pub(super) struct Copies<'a> {
    pub prediction: &'a Prediction<'a>,
    root: &'a Tree<'a>,
    decode: Decode<'a>,
    work_left: usize,
}

/// A value, with a link to its parent.
pub(super) struct Location<'p, 'a> {
    parent: Option<&'p Location<'p, 'a>>,
    /// The node that it is meant as, past every reference and union.
    pub node: &'a Node,
    pub value: &'a Tree<'a>,
    /// The children that it cannot be decoded without, each cut down.
    needed: OnceCell<Vec<(&'a Tree<'a>, String)>>,
}

/// The result of decoding a copy.
pub(super) struct Attempt {
    pub has_failed: bool,
    /// Every error, swallowed or not.
    pub errors: Vec<String>,
    /// How many errors serde made that are not about a missing field.
    pub others: usize,
    /// Whether what surrounds the changed value was cut down.
    pub is_cut: bool,
}

impl<'p, 'a> Location<'p, 'a> {
    pub fn new(parent: Option<&'p Self>, node: &'a Node, value: &'a Tree<'a>) -> Self {
        Self { parent, node, value, needed: OnceCell::new() }
    }
}

impl Attempt {
    pub fn is_worse_than(&self, original: &Self) -> bool {
        self.has_failed || self.errors.len() > original.errors.len()
    }

    /// The errors that `other` does not have.
    pub fn errors_beyond<'t>(&'t self, other: &'t Self) -> impl DoubleEndedIterator<Item = &'t String> {
        let theirs: HashSet<_> = other.errors.iter().collect();
        self.errors.iter().filter(move |error| !theirs.contains(error))
    }

    pub fn says(&self, words: &str) -> bool {
        self.errors.iter().any(|error| error.contains(words))
    }
}

impl<'a> Copies<'a> {
    pub fn new(prediction: &'a Prediction<'a>, root: &'a Tree<'a>, decode: Decode<'a>) -> Self {
        Self { prediction, root, decode, work_left: WORK.0 + WORK.1 * root.text.len() }
    }

    pub fn refusal(&self, value: &Tree, words: impl Into<String>) -> DecodeError {
        DecodeError::At(text::offset(self.root.text, value.text), words.into())
    }

    /// Decodes the value at a location as `json`, with as little of the surrounding input as the type accepts.
    pub fn original(&mut self, location: &Location<'_, 'a>, json: &str) -> Result<Attempt, DecodeError> {
        let cut = self.decode(&self.surround(location, json.into(), true), true)?;
        if cut.has_failed { self.decode(self.root.text, false) } else { Ok(cut) }
    }

    /// Decodes the container at a location with other entries, surrounded as its original was.
    pub fn changed(
        &mut self,
        location: &Location<'_, 'a>,
        entries: &[String],
        original: &Attempt,
    ) -> Result<Attempt, DecodeError> {
        self.decode(&self.surround(location, location.value.with_entries(entries), original.is_cut), original.is_cut)
    }

    /// Whether the container at a location decodes with other entries, without even a swallowed error.
    pub fn is_clean(&mut self, location: &Location<'_, 'a>, entries: &[String]) -> Result<bool, DecodeError> {
        Ok(self.decode(&self.surround(location, location.value.with_entries(entries), true), true)?.errors.is_empty())
    }

    pub fn decode(&mut self, json: &str, is_cut: bool) -> Result<Attempt, DecodeError> {
        self.work_left = self.work_left.checked_sub(json.len()).ok_or(DecodeError::TooCostly)?;
        let (result, log) = observe(true, || (self.decode)(json));
        let mut errors = log.messages.unwrap_or_default();
        errors.extend(result.as_ref().err().map(ToString::to_string));
        Ok(Attempt { has_failed: result.is_err(), errors, others: log.errors.others, is_cut })
    }

    /// The whole input, with `json` as the value at a location.
    ///
    /// With `is_cut`, the lists and maps around it lose their other items, so a long list is not decoded once per item.
    pub fn surround(&self, mut location: &Location<'_, 'a>, mut json: String, is_cut: bool) -> String {
        if !is_cut {
            let (whole, start) = (self.root.text, text::offset(self.root.text, location.value.text));
            return [&whole[..start], &json, &whole[start + location.value.text.len()..]].concat();
        }
        while let Some(parent) = location.parent {
            let needed = self.needed(parent);
            let mut entries: Vec<_> = needed.iter().map(|(_, entry)| entry.clone()).collect();
            match needed.iter().position(|(child, _)| std::ptr::eq(*child, location.value)) {
                Some(index) if location.value.key.is_empty() => entries[index] = json,
                // A member goes last, so that a failure in it does not cut short the decoding of its neighbours.
                Some(index) => {
                    entries.remove(index);
                    entries.push(location.value.entry(&json));
                }
                None => entries.push(location.value.entry(&json)),
            }
            (json, location) = (parent.value.with_entries(&entries), parent);
        }
        json
    }

    /// A container's listed keys or fixed positions, each with its entry cut down.
    pub fn needed<'p>(&self, location: &'p Location<'_, 'a>) -> &'p [(&'a Tree<'a>, String)] {
        location.needed.get_or_init(|| self.cut_children(location.node, location.value, 0))
    }

    /// Keeps `extra` children besides those that are needed, since an empty list may suit another variant.
    fn cut_children(&self, node: &'a Node, value: &'a Tree, mut extra: usize) -> Vec<(&'a Tree<'a>, String)> {
        let mut kept = Vec::new();
        for (index, child) in value.children.iter().enumerate() {
            let is_needed = match &node.kind {
                Kind::Object(object) => object.find(&child.name()).is_some(),
                Kind::Array(array) => array.size.max == Some(array.size.min),
                // An earlier variant may have read it as a struct or a tuple.
                _ => value.children.len() <= SHORT,
            };
            if !is_needed && extra == 0 {
                continue;
            }
            extra -= usize::from(!is_needed);
            let json = match child.node_in(node, index).map(|node| self.prediction.resolve(node, child).0) {
                Some(node) if child.text.len() > LONG && takes_any_text(node) => r#""cut""#.into(),
                Some(node) if !child.children.is_empty() => {
                    let children = self.cut_children(node, child, 1);
                    child.with_entries(&children.into_iter().map(|(_, entry)| entry).collect::<Vec<_>>())
                }
                _ => child.text.into(),
            };
            kept.push((child, child.entry(&json)));
        }
        kept
    }
}

fn takes_any_text(node: &Node) -> bool {
    matches!(&node.kind, Kind::Any)
        || matches!(&node.kind, Kind::Text(text) if text.format.is_none() && text.patterns.is_empty())
}
