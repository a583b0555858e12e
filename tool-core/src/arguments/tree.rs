//! Checked JSON text as a tree, for the rare work that needs more than one pass over it.

use std::borrow::Cow;

use super::cursor::{Cursor, Halt};
use crate::json;
use crate::schema::{Kind, Node, Types};

/// More than the checker lets through.
const MAX_DEPTH: usize = 200;

/// A value. It keeps its spelling, and its members keep their order.
pub(crate) struct Tree<'t> {
    pub text: &'t str,
    /// Its key as JSON, with the quotes. It is empty for an array's item and for the root.
    pub key: &'t str,
    pub children: Box<[Tree<'t>]>,
    /// How many values it holds, itself included.
    pub size: usize,
}

impl<'t> Tree<'t> {
    /// Reads valid JSON, unless it is nested too deep.
    pub fn parse(text: &'t str) -> Option<Self> {
        Self::read(&mut Cursor { text, at: 0 }, "", MAX_DEPTH).ok()
    }

    fn read(cursor: &mut Cursor<'t>, key: &'t str, levels_left: usize) -> Result<Self, Halt> {
        let levels_left = levels_left.checked_sub(1).ok_or(Halt::TooDeep)?;
        let (first, mut children) = (cursor.peek(), Vec::new());
        let start = cursor.at;
        if cursor.eat(b'[') {
            while cursor.more(b']', children.is_empty())? {
                children.push(Self::read(cursor, "", levels_left)?);
            }
        } else if first == Some(b'{') {
            cursor.at += 1;
            while cursor.more(b'}', children.is_empty())? {
                let key = cursor.string()?;
                cursor.expect(b':')?;
                children.push(Self::read(cursor, key, levels_left)?);
            }
        } else {
            cursor.scalar()?;
        }
        let size = 1 + children.iter().map(|child| child.size).sum::<usize>();
        Ok(Self { text: cursor.since(start), key, children: children.into(), size })
    }

    pub fn types(&self) -> Types {
        Types::of(self.text)
    }

    /// The text of its key.
    pub fn name(&self) -> Cow<'t, str> {
        json::unquote(self.key).unwrap_or_default()
    }

    pub fn get(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.name() == name)
    }

    /// Its child that corresponds to `other`, which is the child at `index` in another version of this value.
    pub fn counterpart(&self, index: usize, other: &Tree) -> Option<&Self> {
        let same_place = self.children.get(index).filter(|child| child.key == other.key);
        same_place.or_else(|| self.get(&other.name()).filter(|_| !other.key.is_empty()))
    }

    /// Its key, if it has one, followed by `json` in place of its value.
    pub fn entry(&self, json: &str) -> String {
        if self.key.is_empty() { json.into() } else { format!("{}:{json}", self.key) }
    }

    /// Each child's entry, as it is.
    pub fn entries(&self) -> Vec<String> {
        self.children.iter().map(|child| child.entry(child.text)).collect()
    }

    /// Its node, as the child at `index` of a value whose node is `parent`.
    pub fn node_in<'s>(&self, parent: &'s Node, index: usize) -> Option<&'s Node> {
        match &parent.kind {
            Kind::Array(array) => Some(array.item(index)),
            Kind::Object(object) => object.member(&self.name()),
            _ => None,
        }
    }

    /// An array or object like this one, with these entries.
    pub fn with_entries(&self, entries: &[String]) -> String {
        if self.types() == Types::ARRAY { json::array(entries) } else { format!("{{{}}}", entries.join(",")) }
    }
}
