//! Writing the defaults of a type's fields into its JSON, so that hooks and approvers see them.

use std::collections::HashSet;

use serde_json::Value;

use super::predict::Prediction;
use super::{DecodeError, Decoder, DefaultsSource};
use crate::arguments::Tree;
use crate::json;
use crate::schema::{self, Kind, Node, NumberType, Property, Schema, Types};

/// How many defaults may turn out to belong to a flattened `Option` that is `None`.
const MAX_EXCLUDED: usize = 64;

/// JSON with its defaults written out.
#[derive(Default)]
pub(crate) struct Filled {
    /// With every default.
    pub shown: String,
    /// With only those that change from call to call. serde fills in the others itself, since a value that is
    /// written and read again need not come back the same.
    pub decoded: String,
    /// An argument that is left out, and whose default cannot be written as JSON.
    pub unknown_default: Option<String>,
}

/// A field's node, with the keys of the object that leaves it out.
type OmittedField<'a> = (*const Node, Vec<&'a str>);

struct DefaultsWriter<'a> {
    prediction: &'a Prediction<'a>,
    source: &'a DefaultsSource,
    /// `None` until a default is needed.
    changes: Option<ChangedDefaults>,
    excluded: HashSet<OmittedField<'a>>,
    /// Where each default starts in the text that is shown.
    written: Vec<(usize, OmittedField<'a>)>,
    /// Whether an object lacks a field that a flattened `Option` might need.
    may_lack_option: bool,
    filled: Filled,
}

/// Each default that is not what it was when the tool was built, with its new value until that is used.
type ChangedDefaults = Vec<(*const Node, Option<String>)>;

impl Decoder {
    /// Adds the default of each field that `json` leaves out. Where `earlier` has the field, its value is taken.
    pub fn with_defaults(&self, json: &str, earlier: Option<&Tree>) -> Option<Filled> {
        let (schema, source, tree) = (self.schema.as_ref()?, self.source.as_ref()?, Tree::parse(json)?);
        let mut writer = DefaultsWriter {
            prediction: &Prediction::new(schema, &tree).ok()?,
            source,
            changes: None,
            excluded: HashSet::new(),
            written: Vec::new(),
            may_lack_option: false,
            filled: Filled::default(),
        };
        loop {
            writer.value(&schema.root, &tree, earlier);
            // A flattened `Option` that is `None` has no defaults. Only decoding shows which fields are its own.
            let needs_check = writer.may_lack_option && writer.excluded.len() < MAX_EXCLUDED;
            let refusal =
                needs_check.then(|| self.decode_lossless(&writer.filled.shown, &source.decode).err()).flatten();
            let is_refused = |(start, _): &(usize, _)| matches!(refusal, Some(DecodeError::At(at, _)) if at == *start);
            let Some((_, omitted)) = writer.written.drain(..).find(is_refused) else { return Some(writer.filled) };
            writer.excluded.insert(omitted);
            writer.filled = Filled::default();
        }
    }
}

impl Filled {
    fn push(&mut self, json: &str) {
        self.shown.push_str(json);
        self.decoded.push_str(json);
    }
}

/// Starts an item, or the member with this key, at the end of `json`.
fn start_entry(json: &mut String, key: &str) {
    let comma = if json.ends_with(['{', '[']) { "" } else { "," };
    json.extend([comma, key, if key.is_empty() { "" } else { ":" }]);
}

impl<'a> DefaultsWriter<'a> {
    fn value(&mut self, node: &'a Node, value: &'a Tree, earlier: Option<&Tree>) {
        let node = self.prediction.resolve(node, value).0;
        let (open, close, fields) = match (&node.kind, value.types()) {
            (Kind::Object(object), Types::OBJECT) => ("{", "}", &object.properties[..]),
            (Kind::Array(_), Types::ARRAY) => ("[", "]", &[][..]),
            _ => return self.filled.push(value.text),
        };
        self.filled.push(open);
        for (index, child) in value.children.iter().enumerate() {
            start_entry(&mut self.filled.shown, child.key);
            start_entry(&mut self.filled.decoded, child.key);
            match child.node_in(node, index) {
                Some(node) => self.value(node, child, earlier.and_then(|earlier| earlier.counterpart(index, child))),
                None => self.filled.push(child.text),
            }
        }
        for field in fields.iter().filter(|field| value.get(&field.name).is_none()) {
            self.default(field, value, earlier.and_then(|earlier| earlier.get(&field.name)));
        }
        self.filled.push(close);
    }

    fn default(&mut self, field: &'a Property, object: &'a Tree, earlier: Option<&Tree>) {
        let takes_null = self.prediction.schema.types(&field.node).meets(Types::NULL);
        // An infinite float becomes null in a schema.
        let Some(built_with) = field.node.default.as_ref().filter(|default| takes_null || !default.is_null()) else {
            self.may_lack_option |= !takes_null;
            if !takes_null && (field.node.default.is_some() || self.source.hidden.contains(&field.name)) {
                self.filled.unknown_default = Some(field.name.clone());
            }
            return;
        };
        let omitted = (std::ptr::from_ref(&*field.node), object.children.iter().map(|member| member.key).collect());
        if self.excluded.contains(&omitted) {
            return;
        }
        let (built_with, changed) = (written(built_with, &field.node), self.changed(&field.node));
        let is_constant = changed.is_none() && earlier.is_none_or(|earlier| earlier.text == built_with);
        let json = earlier.map(|earlier| earlier.text.into()).or(changed).unwrap_or(built_with);
        if is_constant && json == "null" {
            return;
        }
        let key = json::quote(&field.name);
        start_entry(&mut self.filled.shown, &key);
        self.written.push((self.filled.shown.len(), omitted));
        self.filled.shown.push_str(&json);
        if !is_constant {
            start_entry(&mut self.filled.decoded, &key);
            self.filled.decoded.push_str(&json);
        }
    }

    /// A field's default, if it has changed since the tool was built. A value such as a new id is given out once.
    fn changed(&mut self, field: &Node) -> Option<String> {
        let is_own = |(node, _): &&mut (*const Node, Option<String>)| std::ptr::eq(*node, field);
        let is_stale =
            |changes: &mut ChangedDefaults| changes.iter_mut().find(is_own).is_some_and(|(_, json)| json.is_none());
        if self.changes.as_mut().is_none_or(is_stale) {
            self.changes = Some(evaluate(self.source, self.prediction.schema));
        }
        self.changes.as_mut()?.iter_mut().find(is_own)?.1.take()
    }
}

/// Evaluates a type's defaults, as schemars does whenever it makes the type's schema.
fn evaluate(source: &DefaultsSource, schema: &Schema) -> ChangedDefaults {
    let document = (source.describe)(Default::default());
    let now = (document != source.document).then(|| schema::read_variants(&document).ok()).flatten();
    let Some(now) = now else { return ChangedDefaults::new() };
    let changed = schema.nodes().into_iter().zip(now.nodes()).filter(|(old, new)| old.default != new.default);
    changed
        .filter_map(|(old, new)| Some((std::ptr::from_ref(old), Some(written(new.default.as_ref()?, old)))))
        .collect()
}

fn written(default: &Value, node: &Node) -> String {
    match (&node.kind, default.as_f64()) {
        // A schema holds an `f32` widened, so that 0.1 has seventeen digits.
        (Kind::Number(number), Some(float)) if number.rust_type == NumberType::F32 => format!("{:?}", float as f32),
        _ => json::sorted(default),
    }
}

/// Gathers the fields whose default the schema hides, as their type lacks `Serialize` or they are never written.
///
/// It compares a type's schemas for reading and for writing. A field with a default is optional only in the first.
pub(super) fn find_hidden(read: &Value, written: &Value, hidden: &mut HashSet<String>) {
    let requires =
        |schema: &Value, name: &str| schema["required"].as_array().is_some_and(|all| all.contains(&name.into()));
    for (name, field) in read["properties"].as_object().into_iter().flatten() {
        let has_default = !requires(read, name) && (requires(written, name) || field["writeOnly"] == true);
        if has_default && field.get("default").is_none() {
            hidden.insert(name.clone());
        }
    }
    for (key, inner) in read.as_object().into_iter().flatten() {
        find_hidden(inner, &written[key], hidden);
    }
    for (index, inner) in read.as_array().into_iter().flatten().enumerate() {
        find_hidden(inner, &written[index], hidden);
    }
}
