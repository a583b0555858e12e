//! Arrays and objects, in their plain and their strict forms.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use super::cursor::{Cursor, Halt};
use super::faults;
use super::walk::{Walk, WalkResult};
use crate::json;
use crate::schema::{ArraySchema, Node, ObjectSchema, Property, SHORT, Size, Types, canonical};

static ANY_ARRAY: LazyLock<ArraySchema> = LazyLock::new(ArraySchema::default);
static ANY_OBJECT: LazyLock<ObjectSchema> = LazyLock::new(ObjectSchema::open);

/// `serde_json` decodes an object with such a key as some other value, which would not have been checked.
const RESERVED: &str = "$serde_json::private::";

/// Marks a property that was sent as null and is taken as left out.
const DROPPED: Range<usize> = 1..1;

/// What is known of the members of an object so far.
struct Members<'t> {
    /// Where its properties start in the walk's `values`.
    base: usize,
    /// The keys that name no property.
    others: Option<HashSet<Cow<'t, str>>>,
    kept: usize,
    previous_end: usize,
}

impl<'s, 't> Walk<'s, 't> {
    pub(super) fn any_container(&mut self, first: u8) -> WalkResult {
        if first == b'{' { self.object(&ANY_OBJECT) } else { self.array(&ANY_ARRAY) }
    }

    pub(super) fn array(&mut self, array: &'s ArraySchema) -> WalkResult {
        let start = self.cursor.at;
        self.cursor.at += 1;
        let mut seen = array.unique.then(HashSet::new);
        let mut count = 0;
        while self.cursor.more(b']', count == 0)? {
            let (item, edits, faults) = (self.cursor.at, self.edits.len(), self.faults.0.len());
            self.value(array.item(count))?;
            count += 1;
            // Parts of an item with a fault were skipped, so its depth is not known to be bounded.
            if let Some(seen) = seen.as_mut().filter(|_| self.faults.0.len() == faults) {
                self.spend(2 * (self.cursor.at - item))?;
                if !seen.insert(canonical(&self.rewritten(item..self.cursor.at, edits))) {
                    self.mismatch(item, |_| "an item that is not already in the array".into())?;
                }
            }
        }
        self.size(start, array.size, count, "item")
    }

    pub(super) fn object(&mut self, object: &'s ObjectSchema) -> WalkResult {
        let (start, base) = (self.cursor.at, self.values.len());
        self.spend(object.properties.len() / SHORT)?;
        self.values.extend(object.properties.iter().map(|_| 0..0));
        self.cursor.at += 1;
        let mut members = Members { base, others: None, kept: 0, previous_end: start };
        let (mut is_first, mut unsent) = (true, 0);
        while self.cursor.more(b'}', std::mem::take(&mut is_first))? {
            let key_start = self.cursor.at;
            let listed = listed_key(&mut self.cursor, &object.properties, &self.values[base..], &mut unsent);
            let is_plain = |index: &usize| self.cursor.peek() != Some(b'n') || object.properties[*index].node.nullable;
            match listed.filter(is_plain).filter(|_| object.keys.is_none()) {
                Some(index) => self.property(object, index, &mut members)?,
                None => {
                    self.cursor.at = key_start;
                    self.member(object, &mut members)?;
                }
            }
            members.previous_end = self.cursor.at;
        }
        if members.others.is_some() || members.kept < object.properties.len() {
            self.missing(object, start, base)?;
        }
        self.size(start, object.size, members.kept, "key")?;
        if start > 0 {
            self.values.truncate(base);
        }
        Ok(())
    }

    /// Walks the value of a listed property.
    #[inline(always)]
    fn property(&mut self, object: &'s ObjectSchema, index: usize, members: &mut Members) -> WalkResult {
        let start = self.cursor.at;
        self.value(&object.properties[index].node)?;
        self.values[members.base + index] = start..self.cursor.at;
        members.kept += 1;
        Ok(())
    }

    /// Walks a member whose key needs a closer look, or whose null may stand for no value.
    #[inline(never)]
    fn member(&mut self, object: &'s ObjectSchema, members: &mut Members<'t>) -> WalkResult {
        let key_start = self.cursor.at;
        let key = self.cursor.key()?;
        let key_end = self.cursor.at;
        self.cursor.expect(b':')?;
        let is_null = self.cursor.peek() == Some(b'n');
        let value_start = self.cursor.at;
        let index = object.find(&key);
        self.spend(object.work_to_match(key.len()))?;
        if index.is_none() && self.is_speculative && object.others.is_none() && object.patterns.is_empty() {
            return Err(Halt::Faults);
        }

        let repeated = match index {
            Some(index) => self.values[members.base + index].start != 0,
            None => !members.others.get_or_insert_default().insert(key.clone()),
        };
        let unlisted = || object.matching(&key).next();
        let property = index.map(|index| &object.properties[index]);
        let node = property.map(|property| &property.node).or_else(unlisted).or(object.others.as_ref());
        let Some(node) = node.filter(|_| !repeated && !key.starts_with(RESERVED)) else {
            self.fault(key_start, |_| if repeated { "repeated key".into() } else { unknown(object, &key) })?;
            return self.cursor.value().map(drop);
        };
        if let Some(index) = index
            && is_null
            && !object.properties[index].required
            && !self.schema.types(node).meets(Types::NULL)
        {
            self.values[members.base + index] = DROPPED;
            let is_first = members.kept == 0;
            return self.drop_member(if is_first { key_start } else { members.previous_end }, is_first);
        }

        self.cursor.at = key_start;
        match (property, &object.keys) {
            (Some(property), _) if property.name != key => {
                self.cursor.at = key_end;
                self.replace(key_start, json::quote(&property.name), false);
            }
            (_, Some(keys)) => self.value(keys)?,
            _ => {}
        }
        self.cursor.at = value_start;
        match index {
            Some(index) => return self.property(object, index, members),
            None if object.patterns.len() > 1 && unlisted().is_some() => self.value_under_all(object.matching(&key))?,
            None => self.value(node)?,
        }
        members.kept += 1;
        Ok(())
    }

    /// Walks the next value beside each node, until one finds a fault or an edit. Edited text is walked again anyway.
    fn value_under_all(&mut self, nodes: impl Iterator<Item = &'s Arc<Node>>) -> WalkResult {
        let (start, edits, faults) = (self.cursor.at, self.edits.len(), self.faults.0.len());
        for node in nodes {
            let key = (Arc::as_ptr(node), start);
            if let Some(end) = self.valid.get(&key) {
                self.cursor.at = *end;
                continue;
            }
            self.cursor.at = start;
            self.value(node)?;
            if self.edits.len() > edits || self.faults.0.len() > faults {
                break;
            }
            self.valid.insert(key, self.cursor.at);
        }
        Ok(())
    }

    /// Removes the member whose null value is next, with the comma before it or, for the first, after it.
    fn drop_member(&mut self, start: usize, first: bool) -> WalkResult {
        self.cursor.value()?;
        let end = self.cursor.at;
        if first && !self.cursor.eat(b',') {
            self.cursor.at = end;
        }
        self.replace(start, String::new(), false);
        self.cursor.at = end;
        Ok(())
    }

    fn missing(&mut self, object: &'s ObjectSchema, start: usize, base: usize) -> WalkResult {
        for (index, property) in object.properties.iter().enumerate() {
            if property.required && self.values[base + index].start == 0 {
                self.fault_at(|walk| {
                    let parent = walk.path_to(start);
                    let path = format!("{parent}{}{}", if parent.is_empty() { "" } else { "." }, property.name);
                    (path, format!("missing; expected {}", faults::expected(walk.schema, &property.node)))
                })?;
            }
        }
        Ok(())
    }

    #[inline]
    fn size(&mut self, start: usize, size: Size, count: usize, unit: &str) -> WalkResult {
        let Some(expected) = size.fault(count, unit) else { return Ok(()) };
        self.fault(start, |_| format!("expected {expected}, got {count}"))
    }

    /// Turns a list of `{key, value}` back into a map.
    pub(super) fn pairs(&mut self, map: &'s ObjectSchema) -> WalkResult {
        self.convert_strict_form(map.strict_form.as_ref(), |list| {
            let (mut keys, mut members) = (HashSet::new(), Vec::new());
            for pair in json::items(list).into_iter().map(json::object) {
                let key = pair.get("key").unwrap_or_default();
                if !keys.insert(canonical(key)) {
                    return Err(format!("repeated key {}", crate::text::excerpt(key, 60)));
                }
                members.push(format!("{key}:{}", pair.get("value").unwrap_or("null")));
            }
            Ok(format!("{{{}}}", members.join(",")))
        })
    }

    /// Turns an object with a property for each position back into a tuple.
    pub(super) fn positions(&mut self, tuple: &'s ArraySchema) -> WalkResult {
        self.convert_strict_form(tuple.strict_form.as_ref(), |object| {
            let object = json::object(object);
            let mut members: Vec<_> = object.members().collect();
            members.sort_by_key(|(position, _)| (position.len(), *position));
            Ok(json::array(&members.into_iter().map(|(_, item)| item).collect::<Vec<_>>()))
        })
    }

    /// Walks the next value in its strict form, and replaces it by the plain form that `undo` makes of it.
    fn convert_strict_form(
        &mut self,
        form: Option<&'s Node>,
        undo: impl FnOnce(&str) -> Result<String, String>,
    ) -> WalkResult {
        let (start, edits, faults) = (self.cursor.at, self.edits.len(), self.faults.0.len());
        self.value(form.ok_or(Halt::Syntax)?)?;
        if self.faults.0.len() > faults {
            return Ok(());
        }
        let plain = undo(&self.rewritten(start..self.cursor.at, edits));
        let is_correction = self.edits.drain(edits..).any(|edit| edit.is_correction);
        match plain {
            Ok(text) => self.replace(start, text, is_correction),
            Err(words) => self.fault(start, |_| words)?,
        }
        Ok(())
    }
}

/// Moves past the next key and its colon, if it is plainly the name of a property that has no value yet.
///
/// Keys mostly come in order, so the search stays near `first`, the first property that has no value.
#[inline(always)]
pub(super) fn listed_key(
    cursor: &mut Cursor,
    properties: &[Property],
    values: &[Range<usize>],
    first: &mut usize,
) -> Option<usize> {
    while values.get(*first)?.start != 0 {
        *first += 1;
    }
    let index = (*first..properties.len().min(values.len()).min(*first + 2 * SHORT)).find(|&index| {
        values[index].start == 0 && properties[index].alias.is_none() && cursor.eat_key(&properties[index].name)
    })?;
    cursor.eat(b':').then_some(index)
}

fn unknown(object: &ObjectSchema, key: &str) -> String {
    let patterns = object.patterns.iter().map(|(pattern, _)| &*pattern.source).collect::<Vec<_>>().join(" or ");
    let names: Vec<_> = object.properties.iter().map(|property| &*property.name).collect();
    match &*patterns {
        _ if key.starts_with(RESERVED) => "reserved key".into(),
        "" => faults::unknown_key(key, &names),
        _ if names.is_empty() => format!("expected a key matching {patterns}"),
        _ => format!("expected one of the keys {}, or one matching {patterns}", faults::listing(names.into_iter())),
    }
}
