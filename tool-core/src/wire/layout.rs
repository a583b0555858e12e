//! Where a call or a result keeps its id, its tool's name and its arguments.

use std::borrow::Cow;

use crate::json::{self, Fragment, Object};

#[derive(Clone, Copy)]
pub(crate) struct Layout {
    /// The member that holds the fields, unless the block itself does.
    pub wrapper: Option<&'static str>,
    /// Whether the id stands beside the wrapper and not inside it.
    pub is_id_outside: bool,
    /// The keys of the id and the arguments. The name's is always `name`.
    pub id: &'static str,
    pub arguments: &'static str,
    pub encoding: Encoding,
}

/// How a call holds its arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encoding {
    Object,
    /// A string that holds a JSON object.
    JsonText,
    /// A string of any text, as OpenAI's custom tools take.
    FreeText,
}

impl Layout {
    pub(super) const fn new(id: &'static str, arguments: &'static str, encoding: Encoding) -> Self {
        Self { wrapper: None, is_id_outside: false, id, arguments, encoding }
    }

    pub fn get<'a>(&self, block: &Object<'a>, key: &str) -> Option<Fragment<'a>> {
        match self.wrapper_of(key) {
            Some(wrapper) => block.object(wrapper).fragment(key).cloned(),
            None => block.fragment(key).cloned(),
        }
    }

    /// Sets a field, or with `None` removes it.
    pub fn set<'a>(&self, block: &mut Object<'a>, key: &'static str, value: Option<Fragment<'a>>) {
        match (self.wrapper_of(key), value) {
            (Some(wrapper), value) => {
                let mut inner = block.object(wrapper);
                Self { wrapper: None, ..*self }.set(&mut inner, key, value);
                block.set(wrapper, inner);
            }
            (None, Some(value)) => block.set(key, value),
            (None, None) => block.remove(key),
        }
    }

    /// The JSON for arguments that are this text.
    pub fn encode<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let is_inline = self.encoding == Encoding::Object && !text.starts_with('"') && json::validate(text).is_ok();
        if is_inline { text.trim().into() } else { json::quote(text).into() }
    }

    fn wrapper_of(&self, key: &str) -> Option<&'static str> {
        self.wrapper.filter(|_| !(self.is_id_outside && key == self.id))
    }
}
