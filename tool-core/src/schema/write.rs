//! From the model to a JSON Schema that keeps to a provider's rules.

mod containers;
mod unions;

use std::cell::Cell;
use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::{Choice, Cost, Decimal, Kind, Node, Recursion, Rules, Schema, Size, Text, Types, WRAPPER, join};
use crate::json::{self, Object, quote};

/// The work that comparing branches and trying patterns on defaults may take, in all. One look-up counts 1.
const MAX_WORK: usize = 3_000_000;

pub(crate) struct Written {
    pub json: String,
    pub cost: Cost,
}

/// Writes a schema, or says why strict rules cannot express it. Under other rules it never fails.
pub(crate) fn write(schema: &Schema, rules: Rules) -> Result<Written, String> {
    let mut writer = Writer {
        schema,
        rules,
        cost: Cost::default(),
        path: Vec::new(),
        depth: 0,
        named: Vec::new(),
        met: HashSet::new(),
        in_definition: false,
        cycles: 0,
        strict_forms: 0,
        null_fillers: 0,
        null_values: 0,
        references: 0,
        deferred_error: Ok(()),
        work: Cell::new(0),
    };
    let root = if schema.is_wrapped() {
        &Node::record([(WRAPPER.into(), Arc::new(schema.root.clone()))])
    } else {
        schema.resolve(&schema.root)
    };
    if matches!(&root.kind, Kind::Object(object) if object.strict_form.is_some()) {
        writer.fail_if_strict("is a map")?;
    }
    let mut fragment = writer.fragment(root)?;
    if !schema.is_wrapped() && matches!(schema.root.kind, Kind::Ref(_)) {
        fragment.description = join(&schema.root.description, &fragment.description);
    }
    let mut root = writer.render(fragment);
    let mut definitions = Object::new();
    writer.in_definition = true;
    while let Some(&index) = writer.named.get(definitions.len()) {
        let definition = &schema.definitions[index];
        writer.cost.characters += definition.name.len();
        writer.path = vec![definition.name.clone()];
        definitions.push(&definition.name, writer.node(&definition.node)?);
    }
    if writer.strict_forms > 0 || (writer.null_fillers > 0 && writer.null_values > 0) {
        writer.deferred_error?;
    }
    if !writer.named.is_empty() {
        root.push("$defs", definitions.finish());
    }
    Ok(Written { json: root.finish(), cost: writer.cost })
}

struct Writer<'a> {
    schema: &'a Schema,
    rules: Rules,
    cost: Cost,
    path: Vec<String>,
    depth: usize,
    /// The definitions that go under `$defs`, in the order they were first met.
    named: Vec<usize>,
    met: HashSet<usize>,
    in_definition: bool,
    /// How many references back into a cycle, and how many maps and tuples in their strict form, so far.
    cycles: usize,
    strict_forms: usize,
    /// How many properties so far where null stands for absence, and how many where it is a value.
    null_fillers: usize,
    null_values: usize,
    /// How many `$ref`s so far. What they lead to is written last, so it is not in the counts above.
    references: usize,
    /// The error for a union whose `$ref` branches may overlap. It is raised only if the schema uses an ambiguous form.
    deferred_error: Result<(), String>,
    work: Cell<usize>,
}

/// A schema whose nullability and description can still change.
#[derive(Default)]
struct SchemaFragment {
    shape: Shape,
    keywords: Object<'static>,
    nullable: bool,
    description: String,
    /// What the description says in place of keywords.
    described: Vec<String>,
}

#[derive(Default)]
enum Shape {
    #[default]
    Any,
    Null,
    /// A type whose name can share a list with `null`.
    Scalar(&'static str),
    Typed(&'static str),
    Union(Vec<String>),
    Ref,
}

impl Writer<'_> {
    fn node(&mut self, node: &Node) -> Result<String, String> {
        self.fragment(node).map(|fragment| self.render(fragment).finish())
    }

    fn fragment(&mut self, node: &Node) -> Result<SchemaFragment, String> {
        let mut fragment = match &node.kind {
            Kind::Any => self.fail_if_strict("takes any JSON value").map(|()| SchemaFragment::default())?,
            Kind::Never if node.nullable => Shape::Null.into(),
            Kind::Never => {
                self.fail_if_strict("takes no value")?;
                let mut fragment = SchemaFragment::default();
                self.constrain(&mut fragment, "not", "{}".into(), true);
                fragment
            }
            Kind::Boolean => Shape::Scalar("boolean").into(),
            Kind::Number(number) => {
                let mut fragment = Shape::Scalar(if number.integer { "integer" } else { "number" }).into();
                for bound in number.bounds.iter().filter(|bound| bound.shown) {
                    self.constrain(&mut fragment, bound.keyword, bound.json.clone(), true);
                }
                fragment
            }
            Kind::Text(text) => self.text(text),
            Kind::Enum(choices) => self.choices(choices)?,
            Kind::Array(array) => self.nested(|writer| writer.array(array))?,
            Kind::Object(object) => self.nested(|writer| writer.object(object))?,
            Kind::Union(union) => self.union(union)?,
            Kind::Ref(index) => self.reference(*index)?,
        };
        fragment.nullable |= node.nullable;
        fragment.description = join(&node.description, &fragment.description);
        if let Some(default) = node.default.as_ref().filter(|default| !default.is_null()) {
            let is_keyword =
                !matches!(fragment.shape, Shape::Ref) && (!self.rules.strict || self.plainly_fits(default, node));
            fragment.keywords.remove("default");
            self.constrain(&mut fragment, "default", json::sorted(default), is_keyword);
        }
        for (keyword, json) in &node.hints {
            self.constrain(&mut fragment, keyword, json.clone(), false);
        }
        Ok(fragment)
    }

    fn render(&mut self, mut fragment: SchemaFragment) -> Object<'static> {
        const NULL: &str = r#"{"type":"null"}"#;
        let description = match (fragment.description, fragment.described.join(", ")) {
            (text, described) if described.is_empty() => text,
            (text, described) if text.is_empty() => described,
            (text, described) => format!("{text} ({described})"),
        };
        let typed = |name: &str| Object::new().with_string("type", name);
        let (mut schema, mut branches) = match fragment.shape {
            Shape::Any => (Object::new(), Vec::new()),
            Shape::Null => (typed("null"), Vec::new()),
            Shape::Scalar(name) if fragment.nullable => {
                self.cost.unions += 1;
                (Object::new().with("type", format!(r#"["{name}","null"]"#)), Vec::new())
            }
            Shape::Typed(name) if fragment.nullable => {
                (Object::new(), vec![typed(name).with_all(&std::mem::take(&mut fragment.keywords)).finish()])
            }
            Shape::Scalar(name) | Shape::Typed(name) => (typed(name), Vec::new()),
            // A `$ref` may have no siblings.
            Shape::Ref if fragment.nullable || !description.is_empty() => {
                (Object::new(), vec![std::mem::take(&mut fragment.keywords).finish()])
            }
            Shape::Ref => (Object::new(), Vec::new()),
            Shape::Union(branches) => (Object::new(), branches),
        };
        if !description.is_empty() {
            schema.push("description", quote(&description));
        }
        if !branches.is_empty() {
            self.cost.unions += 1;
            if fragment.nullable {
                branches.push(NULL.into());
            }
            schema.push("anyOf", json::array(&branches));
        }
        schema.with_all(&fragment.keywords)
    }

    /// Writes a constraint as a keyword where that is `possible` and allowed, and otherwise in words.
    fn constrain(&self, fragment: &mut SchemaFragment, keyword: &'static str, json: String, possible: bool) {
        if possible && self.rules.keeps(keyword) && fragment.keywords.get(keyword).is_none() {
            fragment.keywords.push(keyword, json);
        } else {
            let is_bare = matches!(keyword, "pattern" | "format");
            let words = json::unquote(&json).filter(|_| is_bare).unwrap_or((&json).into());
            fragment.described.push(format!("{keyword}: {words}"));
        }
    }

    fn size(&self, fragment: &mut SchemaFragment, size: Size, min: &'static str, max: &'static str) {
        if size.min > 0 {
            self.constrain(
                fragment,
                min,
                size.min.to_string(),
                min != "minItems" || size.min <= self.rules.max_min_items,
            );
        }
        if let Some(limit) = size.max {
            self.constrain(fragment, max, limit.to_string(), true);
        }
    }

    fn text(&self, text: &Text) -> SchemaFragment {
        let mut fragment = Shape::Scalar("string").into();
        if let Some(format) = &text.format {
            let known = self.rules.formats.is_none_or(|known| known.contains(&format.as_str()));
            self.constrain(&mut fragment, "format", quote(format), known);
        }
        self.size(&mut fragment, text.size, "minLength", "maxLength");
        for pattern in &text.patterns {
            self.constrain(&mut fragment, "pattern", quote(&pattern.source), self.rules.keeps_pattern(pattern));
        }
        fragment
    }

    fn choices(&mut self, choices: &[Choice]) -> Result<SchemaFragment, String> {
        let values: Vec<&str> = choices.iter().map(|choice| choice.json.as_str()).collect();
        let types = match Types::of(values[0]) {
            _ if values.iter().all(|value| Decimal::parse(value).is_some_and(Decimal::is_integer)) => Types::INTEGER,
            types => types,
        };
        if types.meets(Types::ARRAY.or(Types::OBJECT)) {
            self.fail_if_strict("is an enum of arrays or objects")?;
        }
        let name = Types::NAMED.iter().find(|(_, named)| *named == types).map_or("string", |(name, _)| name);
        let mut fragment = SchemaFragment::from(Shape::Typed(name));
        fragment.keywords.push("enum", json::array(&values));
        if types == Types::ARRAY {
            fragment.keywords.push("items", "{}");
        }
        let documented = choices.iter().filter(|choice| !choice.description.is_empty());
        let lines: Vec<_> = documented.map(|choice| format!("{}: {}", choice.json, choice.description)).collect();
        fragment.description = lines.join("\n");

        let characters = values.iter().map(|value| value.trim_matches('"').chars().count()).sum();
        self.cost.enum_values += values.len();
        self.cost.characters += characters;
        self.cost.has_escapes |= values.iter().any(|value| value.contains('\\'));
        if values.len() > 250 {
            self.cost.large_enum = self.cost.large_enum.max(characters);
        }
        Ok(fragment)
    }

    fn reference(&mut self, index: usize) -> Result<SchemaFragment, String> {
        let definition = &self.schema.definitions[index];
        if definition.inline {
            return self.fragment(&definition.node);
        }
        if definition.recursive {
            match self.rules.recursion {
                Recursion::Refused => self.fail_if_strict("is a recursive type")?,
                // No property stands between the definition and itself that could be made optional.
                Recursion::Optional if self.in_definition && self.path.len() == 1 => {
                    return Ok(SchemaFragment::default());
                }
                _ => self.cycles += 1,
            }
        }
        self.references += 1;
        if self.met.insert(index) {
            self.named.push(index);
        }
        let keywords = Object::new().with_string("$ref", &format!("#/$defs/{}", definition.name));
        Ok(SchemaFragment { keywords, ..Shape::Ref.into() })
    }

    /// Whether a default is certainly a value of the node as it is written.
    fn plainly_fits(&self, default: &Value, node: &Node) -> bool {
        let json = json::sorted(default);
        match &self.schema.resolve(node).kind {
            Kind::Boolean => default.is_boolean(),
            Kind::Number(number) => Decimal::parse(&json).is_some_and(|value| number.fault(value).is_none()),
            Kind::Text(text) => default.as_str().is_some_and(|value| {
                let work = super::Pattern::work(&text.patterns, json.len());
                (work == 0 || self.spend(work)) && text.fault(value).is_none()
            }),
            Kind::Enum(choices) => choices.iter().any(|choice| choice.json == json),
            Kind::Array(array) => json == "[]" && array.size.min == 0,
            _ => false,
        }
    }

    /// Counts work that is about to be done, and says whether it is within the limit.
    fn spend(&self, work: usize) -> bool {
        self.work.set(self.work.get().saturating_add(work));
        self.work.get() <= MAX_WORK
    }

    fn nested(
        &mut self,
        write: impl FnOnce(&mut Self) -> Result<SchemaFragment, String>,
    ) -> Result<SchemaFragment, String> {
        self.depth += 1;
        self.cost.depth = self.cost.depth.max(self.depth);
        let fragment = write(self);
        self.depth -= 1;
        fragment
    }

    /// Fails under strict rules. `reason` says what the value being written is or takes.
    fn fail_if_strict(&self, reason: &str) -> Result<(), String> {
        match &self.path[..] {
            _ if !self.rules.strict => Ok(()),
            [] => Err(format!("its argument object {reason}")),
            path => Err(format!("`{}` {reason}", path.join("."))),
        }
    }
}

impl From<Shape> for SchemaFragment {
    fn from(shape: Shape) -> Self {
        Self { shape, ..Self::default() }
    }
}
