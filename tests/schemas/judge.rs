//! What each provider documents that it refuses in a tool list. It shares no code with the library.

use std::collections::BTreeSet;

use serde_json::{Map, Value};
use tool_core::Dialect::{self, *};

/// One entry of a list, whatever the provider's wrapping.
pub struct Entry {
    pub name: String,
    pub schema: Value,
    pub strict: bool,
    pub fields: Value,
}

/// The client-side tools in a request's `tools` value.
pub fn entries(dialect: Dialect, list: &Value) -> Vec<Entry> {
    let (inner, schema) = match dialect {
        Anthropic => ("", "/input_schema"),
        OpenAiChat => ("/function", "/parameters"),
        OpenAiResponses => ("", "/parameters"),
        Gemini => ("", "/parametersJsonSchema"),
        Bedrock => ("/toolSpec", "/inputSchema/json"),
        _ => ("", "/inputSchema"),
    };
    let all = items(list).iter();
    let tools: Vec<&Value> = match dialect {
        Gemini => all.flat_map(|group| items(&group["functionDeclarations"])).collect(),
        Anthropic => all.filter(|tool| tool.get("type").is_none_or(|kind| kind == "custom")).collect(),
        OpenAiChat | OpenAiResponses => all.filter(|tool| tool["type"] == "function").collect(),
        _ => all.collect(),
    };
    let entry = |tool: &Value| Entry {
        name: tool["name"].as_str().unwrap_or_default().to_owned(),
        schema: tool.pointer(schema).cloned().unwrap_or_default(),
        strict: tool["strict"].as_bool().unwrap_or(dialect == OpenAiResponses),
        fields: tool.clone(),
    };
    tools.into_iter().filter_map(|tool| tool.pointer(inner)).map(entry).collect()
}

/// Every rule that a request's `tools` value breaks.
pub fn broken_rules(dialect: Dialect, list: &Value) -> Vec<String> {
    let entries = entries(dialect, list);
    let mut judge = Judge { dialect, broken: Vec::new(), optional: 0, unions: 0 };
    let mut names = BTreeSet::new();
    for entry in &entries {
        judge.rule(names.insert(&entry.name), &entry.name, "names are unique");
        judge.entry(entry);
    }
    let most = match dialect {
        OpenAiChat => 128,
        Gemini => 512,
        _ => usize::MAX,
    };
    judge.rule(entries.len() <= most, "list", "too many tools");
    if matches!(dialect, Anthropic | Bedrock) {
        judge.rule(entries.iter().filter(|entry| entry.strict).count() <= 20, "list", "too many strict tools");
        judge.rule(judge.optional <= 24, "list", "too many optional parameters");
        judge.rule(judge.unions <= 16, "list", "too many parameters with union types");
    }
    judge.broken
}

const FORMATS: &str = "date-time time date duration email hostname ipv4 ipv6 uuid";
const EVERYWHERE: &str =
    "type properties required additionalProperties items enum anyOf $ref $defs title description format";
const CLAUDE: &str = "const allOf definitions pattern minItems default";
const OPENAI: &str = "const definitions pattern minItems maxItems minLength maxLength minimum maximum \
                      exclusiveMinimum exclusiveMaximum multipleOf $schema";
const GEMINI: &str = "oneOf minimum maximum minItems maxItems prefixItems propertyOrdering";

struct Judge {
    dialect: Dialect,
    broken: Vec<String>,
    optional: usize,
    unions: usize,
}

impl Judge {
    fn rule(&mut self, holds: bool, at: &str, rule: &str) {
        if !holds {
            self.broken.push(format!("{at}: {rule}"));
        }
    }

    fn entry(&mut self, Entry { name, schema, strict, fields }: &Entry) {
        let legal = match self.dialect {
            Gemini => spelt(name, "_.:-", 128) && starts_as_identifier(name),
            Mcp => spelt(name, "_.-", 128),
            _ => spelt(name, "_-", 64),
        };
        self.rule(legal, name, "illegal tool name");
        self.rule(schema["type"] == "object", name, "the root must have type object");
        match self.dialect {
            Gemini | Mcp => self.rule(fields.get("strict").is_none(), name, "there is no strict flag"),
            OpenAiResponses => self.rule(fields["strict"].is_boolean(), name, "strict must be written"),
            Bedrock => self.rule(fields["description"] != "", name, "empty description"),
            _ => {}
        }
        let deferred = fields["defer_loading"] == true;
        self.rule(!deferred || fields.get("cache_control").is_none(), name, "deferred and cached");
        for example in items(&fields["input_examples"]) {
            self.rule(jsonschema::is_valid(schema, example), name, "an example fails the schema");
        }
        let claude = matches!(self.dialect, Anthropic | Bedrock);
        if claude || *strict {
            let combined = ["anyOf", "oneOf", "allOf"].iter().any(|key| schema.get(key).is_some());
            self.rule(!combined, name, "combinator at the root");
        }
        for node in subschemas(schema) {
            for key in members(&node["properties"]).map(|(key, _)| key) {
                self.rule(!claude || spelt(key, "_.-", 64), name, &format!("illegal property name {key}"));
            }
            if let Some(target) = node["$ref"].as_str() {
                self.rule(resolve(schema, target).is_some(), name, "a reference must be local and resolve");
            }
            match self.dialect {
                Gemini => self.gemini(name, schema, node),
                _ if !strict => {}
                Anthropic | Bedrock => self.claude(name, schema, node),
                _ => self.openai(name, node),
            }
        }
        if *strict && claude {
            let both = schema.get("$defs").is_some() && schema.get("definitions").is_some();
            self.rule(!both, name, "both $defs and definitions");
        } else if *strict {
            self.openai_sizes(name, schema);
        }
    }

    fn keywords(&mut self, at: &str, node: &Value, extra: &str) {
        for (key, _) in members(node) {
            self.rule(among(key, EVERYWHERE) || among(key, extra), at, &format!("{key} is not supported"));
        }
    }

    /// What both strict modes ask of a schema.
    fn strict(&mut self, at: &str, node: &Value, more_formats: &str) {
        let typed = ["type", "enum", "const", "anyOf", "allOf", "$ref"].iter().any(|key| node.get(key).is_some());
        self.rule(typed, at, "a schema that accepts any value");
        if has_type(node, "object") || node.get("properties").is_some() {
            self.rule(node["additionalProperties"] == false, at, "additionalProperties must be false");
        }
        self.rule(!has_type(node, "array") || node["items"].is_object(), at, "an array needs typed items");
        for name in items(&node["required"]).iter().filter_map(Value::as_str) {
            self.rule(node["properties"].get(name).is_some(), at, "required names an unlisted property");
        }
        if let Some(format) = node["format"].as_str() {
            self.rule(among(format, FORMATS) || among(format, more_formats), at, &format!("format {format}"));
        }
        let pattern = node["pattern"].as_str().unwrap_or_default();
        self.rule(!["(?=", "(?!", "(?<=", "(?<!"].iter().any(|look| pattern.contains(look)), at, "lookaround");
    }

    fn claude(&mut self, at: &str, root: &Value, node: &Value) {
        self.keywords(at, node, CLAUDE);
        self.strict(at, node, "uri");
        let has = |key| node.get(key).is_some();
        self.rule(!(node["type"].is_array() && has("enum")), at, "a type list beside enum");
        let mut values = items(&node["enum"]).iter().chain(node.get("const"));
        self.rule(values.all(|value| !value.is_array() && !value.is_object()), at, "enum values must be scalars");
        self.rule(!(has("anyOf") && (has("type") || has("properties"))), at, "anyOf beside type or properties");
        let all = items(&node["allOf"]);
        let nested = all.iter().any(|member| ["$ref", "anyOf", "allOf"].iter().any(|key| member.get(key).is_some()));
        self.rule(all.len() < 2 || !nested, at, "allOf with a nested combinator");
        self.rule(node["minItems"].as_u64().unwrap_or(0) <= 1, at, "minItems above 1");
        if has("$ref") {
            self.rule(members(node).all(|(key, _)| among(key, "$ref description")), at, "siblings of $ref");
            self.rule(!leads_back(root, node, false), at, "circular reference");
        }
        let pattern = node["pattern"].as_str().unwrap_or_default();
        let plain = pattern.replace(r"\\", "");
        let escaped = plain.split('\\').skip(1).any(|rest| rest.starts_with(|c| "bBk123456789".contains(c)));
        self.rule(!escaped, at, "a word boundary or backreference");
        // The documents say only "large"; a thousand is large by any reading.
        let mut counts = plain.split('{').skip(1).flat_map(|rest| rest.split('}').next().unwrap().split(','));
        self.rule(counts.all(|count| count.parse().unwrap_or(0u64) < 1000), at, "a large repetition");
        for (name, property) in members(&node["properties"]) {
            self.optional += usize::from(!requires(node, name));
            self.unions += usize::from(property["type"].is_array() || property.get("anyOf").is_some());
        }
    }

    fn openai(&mut self, at: &str, node: &Value) {
        self.keywords(at, node, OPENAI);
        self.strict(at, node, "");
        for (name, _) in members(&node["properties"]) {
            self.rule(requires(node, name), at, &format!("{name} is missing from required"));
        }
        if let Some(target) = node["$ref"].as_str() {
            self.rule(members(node).count() == 1, at, "siblings of $ref");
            let path: Vec<_> = target.split('/').collect();
            self.rule(matches!(path[..], ["#"] | ["#", "$defs" | "definitions", _]), at, "a deep reference");
        }
    }

    fn openai_sizes(&mut self, at: &str, root: &Value) {
        let length = |value: &Value| value.as_str().map_or(0, |text| text.chars().count());
        let (mut properties, mut values, mut characters) = (0, 0, 0);
        for node in subschemas(root) {
            let choices = items(&node["enum"]);
            let text: usize = choices.iter().map(length).sum();
            self.rule(choices.len() <= 250 || text <= 15_000, at, "one enum is too long");
            let names = members(&node["properties"]).chain(members(&node["$defs"]));
            characters += text + length(&node["const"]) + names.map(|(name, _)| name.chars().count()).sum::<usize>();
            properties += members(&node["properties"]).count();
            values += choices.len();
        }
        self.rule(properties <= 5000, at, "too many properties");
        self.rule(values <= 1000, at, "too many enum values");
        self.rule(characters <= 120_000, at, "too many characters");
        for top in members(&root["$defs"]).map(|(_, definition)| definition).chain([root]) {
            self.rule(nesting(top) <= 10, at, "nested too deeply");
        }
    }

    fn gemini(&mut self, at: &str, root: &Value, node: &Value) {
        self.keywords(at, node, GEMINI);
        if node.get("$ref").is_some() {
            self.rule(members(node).all(|(key, _)| key.starts_with('$')), at, "siblings of $ref");
            self.rule(!leads_back(root, node, true), at, "recursion through required properties");
        }
    }
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flat_map(Map::iter)
}

pub fn has_type(node: &Value, name: &str) -> bool {
    node["type"] == name || items(&node["type"]).iter().any(|kind| kind == name)
}

pub fn requires(node: &Value, name: &str) -> bool {
    items(&node["required"]).iter().any(|required| required == name)
}

pub fn resolve<'a>(root: &'a Value, target: &str) -> Option<&'a Value> {
    root.pointer(target.strip_prefix('#')?)
}

/// A schema and every schema written inside it.
pub fn subschemas(node: &Value) -> Vec<&Value> {
    let defined = members(&node["$defs"]).chain(members(&node["definitions"])).map(|(_, definition)| definition);
    [node].into_iter().chain(children(node, false).into_iter().chain(defined).flat_map(subschemas)).collect()
}

fn children(node: &Value, only_required: bool) -> Vec<&Value> {
    let properties = members(&node["properties"]).filter(|(name, _)| !only_required || requires(node, name));
    let lists = ["anyOf", "oneOf", "allOf", "prefixItems"].into_iter().flat_map(|key| items(&node[key]));
    let extra = node.get("additionalProperties").filter(|extra| extra.is_object() && !only_required);
    properties.map(|(_, property)| property).chain(lists).chain(node.get("items")).chain(extra).collect()
}

fn leads_back(root: &Value, start: &Value, only_required: bool) -> bool {
    let (mut pending, mut seen) = (vec![start], BTreeSet::new());
    while let Some(node) = pending.pop() {
        let target =
            node["$ref"].as_str().filter(|target| seen.insert(*target)).and_then(|target| resolve(root, target));
        let next: Vec<_> = children(node, only_required).into_iter().chain(target).collect();
        if next.iter().any(|node| std::ptr::eq(*node, start)) {
            return true;
        }
        pending.extend(next);
    }
    false
}

fn nesting(node: &Value) -> usize {
    let own = usize::from(has_type(node, "object") || has_type(node, "array"));
    own + children(node, false).into_iter().map(nesting).max().unwrap_or(0)
}

fn among(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

fn spelt(name: &str, punctuation: &str, longest: usize) -> bool {
    (1..=longest).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn starts_as_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
}
