//! Reading arrays and objects, each with its strict form where it needs another.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use serde_json::{Map, Value};

use super::{Origin, ReadMode, Reader};
use crate::schema::parts::{Parts, Subschema, list};
use crate::schema::{ArraySchema, Kind, Node, ObjectSchema, Property, Size, Text, keywords};
use crate::text;

static STRING: std::sync::LazyLock<Value> = std::sync::LazyLock::new(|| serde_json::json!({ "type": "string" }));

impl<'a> Reader<'a> {
    pub(super) fn array(&mut self, parts: &Parts<'a>) -> Result<Kind, String> {
        let layouts = parts.list.iter().map(layout).collect::<Result<Vec<_>, _>>()?;
        let count = layouts.iter().map(|(positions, _)| positions.len()).max().unwrap_or(0);
        let unevaluated = self.unevaluated(parts, "unevaluatedItems", ["prefixItems", "items", "additionalItems"])?;
        let mut at = |index: usize| {
            let schemas = layouts.iter().filter_map(|(positions, rest)| positions.get(index).or(*rest));
            let mut schemas: Vec<_> = schemas.collect();
            if schemas.is_empty() {
                schemas.extend(&unevaluated);
            }
            self.node(schemas).map(Arc::new)
        };
        let positions = (0..count).map(&mut at).collect::<Result<Vec<_>, _>>()?;
        let mut items = at(count)?;
        let mut size = keywords::size(parts, "minItems", "maxItems")?;
        if items.is_impossible() {
            size.max = Some(size.max.map_or(count, |max| max.min(count)));
            items = Arc::default();
        }
        let unique = parts.all("uniqueItems").any(|flag| flag == true);
        let is_tuple = count > 0 && size == Size { min: count, max: Some(count) };
        let named = positions.iter().enumerate().map(|(index, node)| (index.to_string(), node.clone()));
        let strict_form = is_tuple.then(|| Node::record(named));
        Ok(Kind::Array(Box::new(ArraySchema { positions, items, size, unique, strict_form })))
    }

    pub(super) fn object(&mut self, parts: &Parts<'a>) -> Result<Kind, String> {
        let mut object =
            ObjectSchema { size: keywords::size(parts, "minProperties", "maxProperties")?, ..ObjectSchema::default() };
        let mut patterns = BTreeMap::<&str, Vec<&Value>>::new();
        for (source, schema) in members(parts, "patternProperties")? {
            patterns.entry(source).or_default().push(schema);
        }
        self.has_key_patterns |= !patterns.is_empty();
        self.note_crossed_patterns(parts, &patterns.keys().copied().collect::<Vec<_>>())?;
        for (source, schemas) in patterns {
            self.weight = self.weight.saturating_add(source.len());
            let pattern = self.pattern(source)?;
            // Nothing tells which keys meet a pattern that cannot be run, so they may hold anything.
            let node = if pattern.can_run() { self.node(schemas)? } else { Node::default() };
            object.patterns.push((pattern, Arc::new(node)));
        }
        let evaluating = ["properties", "patternProperties", "additionalProperties"];
        let unevaluated = self.unevaluated(parts, "unevaluatedProperties", evaluating)?;

        let mut required = Vec::new();
        for names in parts.all("required") {
            for name in list("required", names)? {
                required.push(name.as_str().ok_or("`required` must list strings")?);
            }
        }
        let listed: BTreeSet<&str> = members(parts, "properties")?.map(|(name, _)| name.as_str()).collect();
        let mut seen = HashSet::new();
        for (index, name) in required.iter().chain(&listed).enumerate() {
            if seen.insert(name) {
                let property = self.property(name, index < required.len(), parts, &object, &unevaluated)?;
                object.properties.push(property);
            }
        }
        if object.properties.iter().any(|property| property.required && property.node.is_impossible()) {
            return Ok(Kind::Never);
        }
        if self.mode != ReadMode::Literal {
            give_aliases(&mut object.properties);
        }

        let mut others: Vec<_> = parts.all("additionalProperties").collect();
        if others.is_empty() {
            others.extend(unevaluated);
        }
        object.drops_others = self.schema.origin == Origin::Rust && others.is_empty();
        // An object that lists properties and is silent about the rest is taken to have no more.
        let is_closed = !listed.is_empty()
            && self.mode != ReadMode::Literal
            && !self.may_have_unlisted(parts, &seen.into_iter().copied().collect());
        if !others.is_empty() || !is_closed {
            object.others = Some(Arc::new(self.node(others)?)).filter(|node| !node.is_impossible());
        }
        if parts.all("propertyNames").any(|names| *names != *STRING) {
            object.keys = Some(self.node(parts.all("propertyNames").chain([&*STRING]))?);
        }
        object.strict_form = as_pairs(&object);
        Ok(Kind::Object(Box::new(object)))
    }

    fn property(
        &mut self,
        name: &'a str,
        required: bool,
        parts: &Parts<'a>,
        object: &ObjectSchema,
        unevaluated: &[&'a Value],
    ) -> Result<Property, String> {
        self.spend(name.len() + 1)?;
        // Each part tries each pattern on the name.
        self.spend(object.work_to_match((name.len() + 1).saturating_mul(parts.list.len())))?;
        let own = |part: &Subschema<'a>| {
            let matching = object.patterns.iter().filter(|(pattern, _)| pattern.can_run() && pattern.accepts(name));
            let matching =
                matching.filter_map(|(pattern, _)| part.keywords.get("patternProperties")?.get(&pattern.source));
            let listed = part.keywords.get("properties").and_then(|properties| properties.get(name));
            listed.into_iter().chain(matching).collect::<Vec<_>>()
        };
        let knows_others =
            self.schema.origin == Origin::RunTime && object.patterns.iter().all(|(pattern, _)| pattern.can_run());
        let mut schemas = Vec::new();
        for part in &parts.list {
            match own(part) {
                // serde lets a flattened type's fields past its siblings, whatever their schemas say.
                own if own.is_empty() && knows_others => {
                    schemas.extend(part.keywords.get("additionalProperties"));
                }
                own => schemas.extend(own),
            }
        }
        if schemas.is_empty() && knows_others {
            schemas.extend(unevaluated);
        }
        self.path.push(name);
        let node = self.field(schemas)?;
        self.path.pop();
        self.weight = self.weight.saturating_add(name.len());
        let null_is_absent = self.schema.origin == Origin::Rust && node.default.as_ref().is_none_or(Value::is_null);
        Ok(Property { name: name.into(), alias: None, node, required, null_is_absent })
    }

    fn field(&mut self, schemas: Vec<&'a Value>) -> Result<Arc<Node>, String> {
        if self.mode != ReadMode::Variants {
            return self.node(schemas).map(Arc::new);
        }
        let key: Vec<_> = schemas.iter().map(|schema| std::ptr::from_ref(*schema)).collect();
        let node = match self.fields.get(&key) {
            Some(node) => Arc::clone(node),
            None => Arc::new(self.node(schemas)?),
        };
        self.fields.insert(key, Arc::clone(&node));
        Ok(node)
    }
}

/// A part's schemas for the first items of an array, and for the rest. Older drafts name them differently.
fn layout<'a>(part: &Subschema<'a>) -> Result<(&'a [Value], Option<&'a Value>), String> {
    let get = |keyword| part.keywords.get(keyword);
    Ok(match (get("prefixItems"), get("items")) {
        (_, Some(Value::Array(positions))) => (positions, get("additionalItems")),
        (Some(positions), rest) => (list("prefixItems", positions)?, rest),
        (None, rest) => (&[], rest),
    })
}

fn members<'a>(
    parts: &Parts<'a>,
    keyword: &'static str,
) -> Result<impl Iterator<Item = (&'a String, &'a Value)> + use<'a>, String> {
    let maps: Option<Vec<&Map<_, _>>> = parts.all(keyword).map(Value::as_object).collect();
    Ok(maps.ok_or_else(|| format!("`{keyword}` must be an object"))?.into_iter().flatten())
}

fn give_aliases(properties: &mut [Property]) {
    let mut taken: HashSet<String> = properties.iter().map(|property| property.name.clone()).collect();
    // No number is tried twice.
    let mut next = 0;
    for property in properties.iter_mut().filter(|property| !text::is_name(&property.name, "_.-", 64)) {
        let stem = text::to_name(&property.name, 56);
        let numbered =
            (next.max(taken.len())..).inspect(|number| next = number + 1).map(|number| format!("{stem}_{number}"));
        property.alias = [stem.clone()].into_iter().chain(numbered).find(|alias| taken.insert(alias.clone()));
    }
}

/// A list of `{key, value}` that says the same as a map whose values all have one schema.
fn as_pairs(map: &ObjectSchema) -> Option<Node> {
    let text = |patterns| Kind::Text(Box::new(Text { patterns, ..Text::default() })).into();
    let (key, value) = match (&map.properties[..], &map.patterns[..], &map.others) {
        ([], [], Some(value)) => (map.keys.clone().unwrap_or_else(|| text(Vec::new())), value),
        ([], [(pattern, value)], None) => (text(vec![pattern.clone()]), value),
        _ => return None,
    };
    let pair = Node::record([("key".into(), Arc::new(key)), ("value".into(), value.clone())]);
    let is_typed = !matches!(value.kind, Kind::Any);
    is_typed.then(|| {
        Kind::Array(Box::new(ArraySchema { items: Arc::new(pair), size: map.size, ..ArraySchema::default() })).into()
    })
}
