//! Arrays and objects, in their plain and their strict spellings.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use super::cursor::Halt;
use super::faults;
use super::walk::{Step, Walk};
use crate::json;
use crate::schema::{Array, Node, Object, Size, Types, canonical};

static ANY_ARRAY: LazyLock<Array> = LazyLock::new(Array::default);
static ANY_OBJECT: LazyLock<Object> = LazyLock::new(Object::open);

/// `serde_json` decodes an object with such a key as some other value, which would not have been checked.
const RESERVED: &str = "$serde_json::private::";

/// Marks a property that was sent as null and is taken as left out.
const DROPPED: std::ops::Range<usize> = 1..1;

impl<'s> Walk<'s, '_> {
    pub(super) fn any_container(&mut self, first: u8) -> Step {
        if first == b'{' { self.object(&ANY_OBJECT) } else { self.array(&ANY_ARRAY) }
    }

    pub(super) fn array(&mut self, array: &'s Array) -> Step {
        let start = self.cursor.at;
        self.cursor.at += 1;
        let mut seen = array.unique.then(HashSet::new);
        let mut count = 0;
        while self.cursor.more(b']', count == 0)? {
            self.cursor.peek();
            let (item, edits, faults) = (self.cursor.at, self.edits.len(), self.faults.0.len());
            self.value(array.positions.get(count).unwrap_or(&array.items))?;
            count += 1;
            // Parts of an item with a fault were skipped, so its depth is not known to be bounded.
            if let Some(seen) = &mut seen
                && self.faults.0.len() == faults
                && !seen.insert(canonical(&self.rewritten(item..self.cursor.at, edits)))
            {
                self.mismatch(item, |_| "an item that is not already in the array".into())?;
            }
        }
        self.size(start, array.size, count, "item")
    }

    pub(super) fn object(&mut self, object: &'s Object) -> Step {
        let (start, base) = (self.cursor.at, self.values.len());
        self.values.resize(base + object.properties.len(), 0..0);
        self.cursor.at += 1;
        let mut others = None;
        let (mut sent, mut kept, mut previous_end) = (0, 0, start);
        while self.cursor.more(b'}', sent == 0)? {
            self.cursor.peek();
            let key_start = self.cursor.at;
            let key = json::unquote(self.cursor.string()?).ok_or(Halt::Syntax)?;
            let key_end = self.cursor.at;
            self.cursor.expect(b':')?;
            let is_null = self.cursor.peek() == Some(b'n');
            let value_start = self.cursor.at;
            let index = find(object, &key, sent);
            sent += 1;

            let repeated = match index {
                Some(index) => self.values[base + index].start != 0,
                None => !others.get_or_insert_with(HashSet::new).insert(key.clone()),
            };
            let unlisted = || object.matching(&key).next();
            let property = index.map(|index| &object.properties[index]);
            let node = property.map(|property| &property.node).or_else(unlisted).or(object.others.as_ref());
            let Some(node) = node.filter(|_| !repeated && !key.starts_with(RESERVED)) else {
                self.fault(key_start, |_| if repeated { "repeated key".into() } else { unknown(object, &key) })?;
                self.cursor.value()?;
                continue;
            };

            if let Some(index) = index
                && is_null
                && !object.properties[index].required
                && !self.schema.types(node).meets(Types::NULL)
            {
                self.drop_member(if kept == 0 { key_start } else { previous_end }, kept == 0)?;
                self.values[base + index] = DROPPED;
            } else {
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
                if index.is_none() && object.patterns.len() > 1 && unlisted().is_some() {
                    self.each(object.matching(&key))?;
                } else {
                    self.value(node)?;
                }
                self.values.truncate(base + object.properties.len());
                if let Some(index) = index {
                    self.values[base + index] = value_start..self.cursor.at;
                }
                kept += 1;
            }
            previous_end = self.cursor.at;
        }
        self.missing(object, start, base)?;
        self.size(start, object.size, kept, "key")?;
        if start > 0 {
            self.values.truncate(base);
        }
        Ok(())
    }

    /// Walks the next value beside each node, until one finds a fault or an edit. Edited text is walked again anyway.
    fn each(&mut self, nodes: impl Iterator<Item = &'s Arc<Node>>) -> Step {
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
    fn drop_member(&mut self, start: usize, first: bool) -> Step {
        self.cursor.value()?;
        let end = self.cursor.at;
        if first && !self.cursor.eat(b',') {
            self.cursor.at = end;
        }
        self.replace(start, String::new(), false);
        self.cursor.at = end;
        Ok(())
    }

    fn missing(&mut self, object: &'s Object, start: usize, base: usize) -> Step {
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

    fn size(&mut self, start: usize, size: Size, count: usize, unit: &str) -> Step {
        size.fault(count, unit)
            .map_or(Ok(()), |expected| self.fault(start, |_| format!("expected {expected}, got {count}")))
    }

    /// Turns a list of `{key, value}` back into a map.
    pub(super) fn pairs(&mut self, map: &'s Object) -> Step {
        self.respelled(map.respelled.as_ref(), |list| {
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
    pub(super) fn positions(&mut self, tuple: &'s Array) -> Step {
        self.respelled(tuple.respelled.as_ref(), |object| {
            let object = json::object(object);
            let mut members: Vec<_> = object.members().collect();
            members.sort_by_key(|(position, _)| (position.len(), *position));
            Ok(json::array(&members.into_iter().map(|(_, item)| item).collect::<Vec<_>>()))
        })
    }

    fn respelled(&mut self, spelling: Option<&'s Node>, undo: impl FnOnce(&str) -> Result<String, String>) -> Step {
        let (start, edits, faults) = (self.cursor.at, self.edits.len(), self.faults.0.len());
        self.value(spelling.ok_or(Halt::Syntax)?)?;
        if self.faults.0.len() > faults {
            return Ok(());
        }
        let plain = undo(&self.rewritten(start..self.cursor.at, edits));
        let slip = self.edits.drain(edits..).any(|edit| edit.slip);
        match plain {
            Ok(text) => self.replace(start, text, slip),
            Err(words) => self.fault(start, |_| words)?,
        }
        Ok(())
    }
}

/// The index of the property with this name or alias. Keys mostly come in order, so `guess` is tried first.
#[inline]
fn find(object: &Object, key: &str, guess: usize) -> Option<usize> {
    if object.properties.get(guess).is_some_and(|property| property.name == key) {
        return Some(guess);
    }
    object.find(key)
}

fn unknown(object: &Object, key: &str) -> String {
    let patterns = object.patterns.iter().map(|(pattern, _)| &*pattern.source).collect::<Vec<_>>().join(" or ");
    let names: Vec<_> = object.properties.iter().map(|property| &*property.name).collect();
    match &*patterns {
        _ if key.starts_with(RESERVED) => "reserved key".into(),
        "" => faults::unknown_key(key, &names),
        _ if names.is_empty() => format!("expected a key matching {patterns}"),
        _ => format!("expected one of the keys {}, or one matching {patterns}", faults::listing(names.into_iter())),
    }
}
