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

/// Writes a schema, or says why strict rules cannot spell it. Other rules spell everything.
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
        respellings: 0,
        null_fillers: 0,
        null_values: 0,
        references: 0,
        doubt: Ok(()),
        work: Cell::new(0),
    };
    let root = if schema.is_wrapped() {
        &Node::record([(WRAPPER.into(), Arc::new(schema.root.clone()))])
    } else {
        schema.resolve(&schema.root)
    };
    if matches!(&root.kind, Kind::Object(object) if object.respelled.is_some()) {
        writer.refuse("is a map")?;
    }
    let mut draft = writer.draft(root)?;
    if !schema.is_wrapped() && matches!(schema.root.kind, Kind::Ref(_)) {
        draft.description = join(&schema.root.description, &draft.description);
    }
    let mut root = writer.render(draft);
    let mut definitions = Object::new();
    writer.in_definition = true;
    while let Some(&index) = writer.named.get(definitions.len()) {
        let definition = &schema.definitions[index];
        writer.cost.characters += definition.name.len();
        writer.path = vec![definition.name.clone()];
        definitions.push(&definition.name, writer.node(&definition.node)?);
    }
    if writer.respellings > 0 || (writer.null_fillers > 0 && writer.null_values > 0) {
        writer.doubt?;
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
    /// How many references back into a cycle, and how many maps and tuples respelled, so far.
    cycles: usize,
    respellings: usize,
    /// How many properties so far where null stands for absence, and how many where it is a value.
    null_fillers: usize,
    null_values: usize,
    /// How many `$ref`s so far. What they lead to is written last, so it is not in the counts above.
    references: usize,
    /// The refusal of a union with a `$ref`, which stands if the whole schema has a spelling that can be mistaken.
    doubt: Result<(), String>,
    work: Cell<usize>,
}

/// A schema whose nullability and description can still change.
#[derive(Default)]
struct Draft {
    form: Form,
    keywords: Object<'static>,
    nullable: bool,
    description: String,
    /// What the description says in place of keywords.
    moved: Vec<String>,
}

#[derive(Default)]
enum Form {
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
        self.draft(node).map(|draft| self.render(draft).finish())
    }

    fn draft(&mut self, node: &Node) -> Result<Draft, String> {
        let mut draft = match &node.kind {
            Kind::Any => self.refuse("takes any JSON value").map(|()| Draft::default())?,
            Kind::Never if node.nullable => Form::Null.into(),
            Kind::Never => {
                self.refuse("takes no value")?;
                let mut draft = Draft::default();
                self.constrain(&mut draft, "not", "{}".into(), true);
                draft
            }
            Kind::Boolean => Form::Scalar("boolean").into(),
            Kind::Number(number) => {
                let mut draft = Form::Scalar(if number.integer { "integer" } else { "number" }).into();
                for bound in number.bounds.iter().filter(|bound| bound.shown) {
                    self.constrain(&mut draft, bound.keyword, bound.json.clone(), true);
                }
                draft
            }
            Kind::Text(text) => self.text(text),
            Kind::Enum(choices) => self.choices(choices)?,
            Kind::Array(array) => self.nested(|writer| writer.array(array))?,
            Kind::Object(object) => self.nested(|writer| writer.object(object))?,
            Kind::Union(union) => self.union(union)?,
            Kind::Ref(index) => self.reference(*index)?,
        };
        draft.nullable |= node.nullable;
        draft.description = join(&node.description, &draft.description);
        if let Some(default) = node.default.as_ref().filter(|default| !default.is_null()) {
            let is_keyword =
                !matches!(draft.form, Form::Ref) && (!self.rules.strict || self.plainly_fits(default, node));
            draft.keywords.remove("default");
            self.constrain(&mut draft, "default", json::sorted(default), is_keyword);
        }
        for (keyword, json) in &node.hints {
            self.constrain(&mut draft, keyword, json.clone(), false);
        }
        Ok(draft)
    }

    fn render(&mut self, mut draft: Draft) -> Object<'static> {
        const NULL: &str = r#"{"type":"null"}"#;
        let description = match (draft.description, draft.moved.join(", ")) {
            (text, moved) if moved.is_empty() => text,
            (text, moved) if text.is_empty() => moved,
            (text, moved) => format!("{text} ({moved})"),
        };
        let typed = |name: &str| Object::new().with_string("type", name);
        let (mut schema, mut branches) = match draft.form {
            Form::Any => (Object::new(), Vec::new()),
            Form::Null => (typed("null"), Vec::new()),
            Form::Scalar(name) if draft.nullable => {
                self.cost.unions += 1;
                (Object::new().with("type", format!(r#"["{name}","null"]"#)), Vec::new())
            }
            Form::Typed(name) if draft.nullable => {
                (Object::new(), vec![typed(name).with_all(&std::mem::take(&mut draft.keywords)).finish()])
            }
            Form::Scalar(name) | Form::Typed(name) => (typed(name), Vec::new()),
            // A `$ref` may have no siblings.
            Form::Ref if draft.nullable || !description.is_empty() => {
                (Object::new(), vec![std::mem::take(&mut draft.keywords).finish()])
            }
            Form::Ref => (Object::new(), Vec::new()),
            Form::Union(branches) => (Object::new(), branches),
        };
        if !description.is_empty() {
            schema.push("description", quote(&description));
        }
        if !branches.is_empty() {
            self.cost.unions += 1;
            branches.extend(draft.nullable.then(|| NULL.into()));
            schema.push("anyOf", json::array(&branches));
        }
        schema.with_all(&draft.keywords)
    }

    /// Writes a constraint as a keyword where that is `possible` and allowed, and otherwise in words.
    fn constrain(&self, draft: &mut Draft, keyword: &'static str, json: String, possible: bool) {
        if possible && self.rules.keeps(keyword) && draft.keywords.get(keyword).is_none() {
            draft.keywords.push(keyword, json);
        } else {
            let is_bare = matches!(keyword, "pattern" | "format");
            let words = json::unquote(&json).filter(|_| is_bare).unwrap_or((&json).into());
            draft.moved.push(format!("{keyword}: {words}"));
        }
    }

    fn size(&self, draft: &mut Draft, size: Size, min: &'static str, max: &'static str) {
        if size.min > 0 {
            self.constrain(draft, min, size.min.to_string(), min != "minItems" || size.min <= self.rules.max_min_items);
        }
        if let Some(limit) = size.max {
            self.constrain(draft, max, limit.to_string(), true);
        }
    }

    fn text(&self, text: &Text) -> Draft {
        let mut draft = Form::Scalar("string").into();
        if let Some(format) = &text.format {
            let known = self.rules.formats.is_none_or(|known| known.contains(&format.as_str()));
            self.constrain(&mut draft, "format", quote(format), known);
        }
        self.size(&mut draft, text.size, "minLength", "maxLength");
        for pattern in &text.patterns {
            self.constrain(&mut draft, "pattern", quote(&pattern.source), self.rules.keeps_pattern(pattern));
        }
        draft
    }

    fn choices(&mut self, choices: &[Choice]) -> Result<Draft, String> {
        let values: Vec<&str> = choices.iter().map(|choice| choice.json.as_str()).collect();
        let types = match Types::of(values[0]) {
            _ if values.iter().all(|value| Decimal::parse(value).is_some_and(Decimal::is_integer)) => Types::INTEGER,
            types => types,
        };
        if types.meets(Types::ARRAY.or(Types::OBJECT)) {
            self.refuse("is an enum of arrays or objects")?;
        }
        let name = Types::NAMED.iter().find(|(_, named)| *named == types).map_or("string", |(name, _)| name);
        let mut draft = Draft::from(Form::Typed(name));
        draft.keywords.push("enum", json::array(&values));
        if types == Types::ARRAY {
            draft.keywords.push("items", "{}");
        }
        let documented = choices.iter().filter(|choice| !choice.description.is_empty());
        let lines: Vec<_> = documented.map(|choice| format!("{}: {}", choice.json, choice.description)).collect();
        draft.description = lines.join("\n");

        let characters = values.iter().map(|value| value.trim_matches('"').chars().count()).sum();
        self.cost.enum_values += values.len();
        self.cost.characters += characters;
        self.cost.has_escapes |= values.iter().any(|value| value.contains('\\'));
        if values.len() > 250 {
            self.cost.large_enum = self.cost.large_enum.max(characters);
        }
        Ok(draft)
    }

    fn reference(&mut self, index: usize) -> Result<Draft, String> {
        let definition = &self.schema.definitions[index];
        if definition.inline {
            return self.draft(&definition.node);
        }
        if definition.recursive {
            match self.rules.recursion {
                Recursion::Refused => self.refuse("is a recursive type")?,
                // No property stands between the definition and itself that could be made optional.
                Recursion::Optional if self.in_definition && self.path.len() == 1 => return Ok(Draft::default()),
                _ => self.cycles += 1,
            }
        }
        self.references += 1;
        if self.met.insert(index) {
            self.named.push(index);
        }
        let keywords = Object::new().with_string("$ref", &format!("#/$defs/{}", definition.name));
        Ok(Draft { keywords, ..Form::Ref.into() })
    }

    /// Whether a default is beyond doubt a value of the node as it is written.
    fn plainly_fits(&self, default: &Value, node: &Node) -> bool {
        let json = json::sorted(default);
        match &self.schema.resolve(node).kind {
            Kind::Boolean => default.is_boolean(),
            Kind::Number(number) => Decimal::parse(&json).is_some_and(|value| number.fault(value).is_none()),
            Kind::Text(text) => default.as_str().is_some_and(|value| {
                let work = super::Pattern::work(&text.patterns, json.len());
                (work == 0 || self.affords(work)) && text.fault(value).is_none()
            }),
            Kind::Enum(choices) => choices.iter().any(|choice| choice.json == json),
            Kind::Array(array) => json == "[]" && array.size.min == 0,
            _ => false,
        }
    }

    /// Counts work that is about to be done, and says whether it is within the limit.
    fn affords(&self, work: usize) -> bool {
        self.work.set(self.work.get().saturating_add(work));
        self.work.get() <= MAX_WORK
    }

    fn nested(&mut self, write: impl FnOnce(&mut Self) -> Result<Draft, String>) -> Result<Draft, String> {
        self.depth += 1;
        self.cost.depth = self.cost.depth.max(self.depth);
        let draft = write(self);
        self.depth -= 1;
        draft
    }

    /// Fails under strict rules, because of what the value being written is.
    fn refuse(&self, reason: &str) -> Result<(), String> {
        match &self.path[..] {
            _ if !self.rules.strict => Ok(()),
            [] => Err(format!("its argument object {reason}")),
            path => Err(format!("`{}` {reason}", path.join("."))),
        }
    }
}

impl From<Form> for Draft {
    fn from(form: Form) -> Self {
        Self { form, ..Self::default() }
    }
}
