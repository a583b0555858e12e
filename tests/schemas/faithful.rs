//! If a tool ran, its value serializes back to what was sent: for types that serde decodes out of the checker's sight.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use fastrand::Rng;
use proptest::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::closed::normal;
use crate::judge::{items, members};
use crate::mutation::{mutate, mutations};
use crate::support::{Parameter, Typed, for_all};
use crate::types::{Colour, External, Op};

macro_rules! types {
    ($($item:item)*) => { $(#[derive(Debug, Serialize, Deserialize, JsonSchema)] $item)* };
}

types! {
    #[serde(untagged)]
    enum Or<A, B> { A(A), B(B) }
    struct Id<T = u8> { id: T }
    struct Run<T = u8> { id: T, dry_run: bool }
    struct Petty { #[schemars(range(max = 100))] id: u8 }
    struct Range<T = u8> { from: T, to: u8, open: Option<bool> }
    struct Page { page: u8, #[serde(default)] size: u8 }
    struct Maybe<T> { table: String, limit: Option<u8>, #[serde(flatten)] rest: Option<T> }
    struct Only<T> { #[serde(flatten)] rest: Option<T> }
    struct Both<A, B> { #[serde(flatten)] a: A, #[serde(flatten)] b: B }
    struct Aliased { #[serde(default, alias = "a", alias = "id")] #[schemars(range(max = 100))] cents: u8 }
    struct Hidden { #[serde(default, rename = "extra", skip_serializing)] #[schemars(skip)] _admin: Option<Value> }
    struct Skipped { name: String, #[serde(skip)] _b: u8 }
    #[serde(rename_all = "lowercase")]
    enum By { Id(u8), Host(Ipv4Addr) }
    #[serde(tag = "kind")]
    enum Tagged<T> { Nothing, Holds { inner: T }, #[serde(untagged)] Count(u8) }
    #[serde(tag = "t", content = "c")]
    enum Adjacent<T> { Nothing, Holds(T) }
    #[serde(untagged)]
    enum Scalar { Nothing, Flag(bool), Whole(i64), Text(String), List(Vec<Scalar>) }
    #[serde(untagged)]
    enum Sum { Num(u8), Add { left: Box<Sum>, plus: u8 }, Mul { left: Box<Sum>, times: u8 } }
}

type Dictionary<T = Value> = BTreeMap<String, T>;

/// A row is a type, and whether it takes all that its schema and serde both take whole.
macro_rules! zoo {
    ($($name:ident: $type:ty, $reach:ident;)*) => {$(
        #[test]
        fn $name() {
            check::<$type>(Reach::$reach);
        }
    )*};
}

#[derive(PartialEq)]
enum Reach {
    All,
    /// serde cannot tell some of its values from those of another variant or field.
    Some,
}

zoo! {
    text_or_list: Or<String, Vec<String>>, All;
    larger_first: Or<Run, Id>, All;
    wider_later: Or<Id, Run<u32>>, All;
    address_or_smaller: Or<Run<Ipv4Addr>, Id<String>>, All;
    address_or_larger: Or<Id<Ipv4Addr>, Run<String>>, All;
    address_or_name: Vec<Or<Ipv4Addr, String>>, All;
    limited_or_wider: Or<Petty, Id<u32>>, Some;
    struct_or_list: Or<Page, Vec<u8>>, All;
    struct_or_anything: Or<Id, Value>, All;
    option_or_anything: Or<Id<Maybe<Range>>, Value>, All;
    option_or_map: Or<Both<Id, Only<Range>>, Dictionary<Or<u8, String>>>, All;
    struct_or_map: Or<Id, Dictionary<u8>>, All;
    alias_or_struct: Or<Both<Aliased, Id<bool>>, Range>, All;
    tagged_or_struct: Or<Op, Run>, All;
    external_or_map: Or<External, Dictionary<bool>>, All;
    unit_enum_or_map: Or<Colour, Dictionary<Option<u8>>>, All;
    scalars: Dictionary<Scalar>, All;
    recursive: Sum, All;
    option: Maybe<Range>, All;
    option_with_default: Dictionary<Maybe<Page>>, All;
    option_with_address: Vec<Maybe<Range<Vec<Ipv4Addr>>>>, All;
    option_with_number_keys: Maybe<Range<BTreeMap<u8, bool>>>, All;
    option_with_wide_integer: Maybe<Range<Option<u128>>>, All;
    option_with_untagged: Maybe<Range<Or<u8, Vec<String>>>>, All;
    option_of_enum: Vec<Maybe<By>>, All;
    option_of_enum_alone: Only<By>, All;
    option_of_tagged: Maybe<Op>, All;
    option_of_untagged: Maybe<Or<Run, Page>>, All;
    option_of_map: Maybe<Dictionary<Ipv4Addr>>, All;
    option_in_option: Maybe<Range<Maybe<Page>>>, Some;
    two_options: Both<Maybe<Range>, Only<Page>>, All;
    option_beside_map: Both<Maybe<Range<Ipv4Addr>>, Dictionary>, Some;
    option_in_untagged: Vec<Or<Maybe<Range>, Vec<Maybe<Page>>>>, All;
    option_before_smaller: Or<Both<Run, Only<Range<Ipv4Addr>>>, Id>, All;
    option_in_tagged: Vec<Tagged<Maybe<Range>>>, All;
    option_in_adjacent: Adjacent<(Maybe<Range>, Or<Run<Ipv4Addr>, Id<String>>)>, All;
    untagged_in_untagged: Or<Run<Or<Id<Ipv4Addr>, String>>, Id<Or<Run<String>, bool>>>, All;
    flattened_untagged: Vec<Both<Skipped, Or<Run<Ipv4Addr>, Id<String>>>>, All;
    alias_beside_map: Vec<Both<Aliased, Dictionary>>, All;
    hidden_field: Dictionary<Hidden>, All;
    hidden_beside_map: Tagged<Both<Hidden, Dictionary<u8>>>, All;
    enum_keys_in_untagged: Vec<Or<BTreeMap<Colour, Ipv4Addr>, Dictionary<String>>>, All;
    paths: Tagged<(BTreeMap<PathBuf, u8>, BTreeSet<PathBuf>)>, All;
}

fn check<T: Parameter + Serialize + Debug>(reach: Reach) {
    let mut generator = schemars::SchemaGenerator::default();
    let root = generator.subschema_for::<T>().to_value();
    let schema = json!({ "allOf": [root], "$defs": generator.take_definitions(false) });
    let (tool, ran) = (Typed::<T>::new(), AtomicUsize::new(0));
    for_all(300, (any::<u64>(), mutations()), |(seed, mutations)| {
        let valid = json!({ "value": example(&root, &schema, &mut Rng::with_seed(seed), 0) });
        let mutated = mutate(valid.clone(), &mutations);
        for sent in [&valid, &mutated] {
            if let Ok(received) = tool.send(sent) {
                assert!(is_same(&sent["value"], &json!(received)), "{sent} ran as {received:?}");
                ran.fetch_add(1, Ordering::Relaxed);
            }
        }
        // serde alone shows which values can arrive whole.
        let whole = serde_json::from_str::<T>(&valid["value"].to_string()).ok();
        if reach == Reach::All && whole.is_some_and(|whole| holds(&valid["value"], &json!(whole))) {
            tool.send(&valid).unwrap_or_else(|refusal| panic!("{valid}: {refusal}"));
        }
    });
    assert!(ran.into_inner() > 60, "the tool hardly ever ran");
}

/// A value that the schema allows.
fn example(node: &Value, schema: &Value, rng: &mut Rng, depth: usize) -> Value {
    let next = |node: &Value, rng: &mut Rng| example(node, schema, rng, depth + 1);
    let mut parts: Vec<_> = items(&node["allOf"]).iter().map(|part| next(part, rng)).collect();
    for alternatives in [items(&node["anyOf"]), items(&node["oneOf"])] {
        let choice = rng.choice(if depth > 12 { alternatives.get(..1).unwrap_or_default() } else { alternatives });
        parts.extend(choice.map(|choice| next(choice, rng)));
    }
    parts.extend(node["$ref"].as_str().map(|name| next(schema.pointer(&name[1..]).unwrap(), rng)));
    let texts = ["a", "a/b", "a//b", "7", "1.2.3.4", "1.2.3.4", "10.0.0.1"];
    let own = match rng.choice(items(&node["type"])).unwrap_or(&node["type"]).as_str() {
        _ if node.get("const").is_some() => node["const"].clone(),
        _ if node.get("enum").is_some() => rng.choice(items(&node["enum"])).unwrap().clone(),
        Some("null") => Value::Null,
        Some("boolean") => rng.bool().into(),
        Some("integer") => rng.choice([0, 7, 200, 999]).unwrap().min(node["maximum"].as_u64().unwrap_or(999)).into(),
        Some("string") => rng.choice(texts).unwrap().into(),
        Some("array") if node.get("prefixItems").is_some() => {
            items(&node["prefixItems"]).iter().map(|item| next(item, rng)).collect()
        }
        Some("array") => {
            let mut list: Vec<_> = (0..rng.usize(..3)).map(|_| next(&node["items"], rng)).collect();
            list.dedup();
            list.into()
        }
        Some("object") => object(node, rng, &next).into(),
        _ if node == true => {
            let any = json!([1, "a", { "id": 1, "b": 2 }, { "id": { "table": "t", "from": "a" } }]);
            any[rng.usize(..4)].clone()
        }
        _ if parts.len() == 1 => return parts.remove(0),
        _ => json!({}),
    };
    parts.into_iter().fold(own, |mut whole, part| {
        whole.as_object_mut().unwrap().extend(members(&part).map(|(key, value)| (key.clone(), value.clone())));
        whole
    })
}

fn object(node: &Value, rng: &mut Rng, next: &dyn Fn(&Value, &mut Rng) -> Value) -> Map<String, Value> {
    let mut object = Map::new();
    for (name, field) in members(&node["properties"]) {
        if items(&node["required"]).contains(&json!(name)) || rng.bool() {
            object.insert(name.clone(), next(field, rng));
        }
    }
    let others = ["additionalProperties", "unevaluatedProperties"].into_iter().find_map(|keyword| node.get(keyword));
    for key in ["a", "b", "a/b", "a//b", "extra", "7", "id", "from"] {
        let numbered = members(&node["patternProperties"]).next().filter(|_| key == "7").map(|(_, value)| value);
        if let Some(value) = numbered
            .or(others)
            .filter(|value| **value != false && node["properties"].get(key).is_none() && rng.u8(..3) == 0)
        {
            object.entry(key).or_insert_with(|| next(value, rng));
        }
    }
    object
}

/// Whether `back` holds all of `sent` to the letter, and besides that only defaults.
fn holds(sent: &Value, back: &Value) -> bool {
    compare(sent, back, &|sent, back| sent == back)
}

/// The same, but for the coercions that the manual lists.
fn is_same(sent: &Value, back: &Value) -> bool {
    let unquoted = sent.as_str().filter(|_| !back.is_string()).and_then(|text| serde_json::from_str(text).ok());
    if let Some(inner) = unquoted {
        return is_same(&inner, back);
    }
    compare(sent, back, &|sent, back| match (sent, back) {
        (Value::Null, back) => is_default(back),
        (Value::String(_), back) if !back.is_string() && is_json(sent) => is_same(sent, back),
        (Value::String(word), Value::Bool(flag)) => word.eq_ignore_ascii_case(&flag.to_string()),
        (Value::Number(number), Value::String(text)) => number.to_string() == *text,
        // An enum's value in another letter case.
        (Value::String(sent), Value::String(back)) if sent.chars().all(|c| !c.is_lowercase()) => {
            sent.eq_ignore_ascii_case(back)
        }
        // A map as a list of no pairs.
        (Value::Array(pairs), Value::Object(map)) => pairs.is_empty() && map.is_empty(),
        _ => normal(sent) == normal(back),
    })
}

fn is_json(text: &Value) -> bool {
    text.as_str().is_some_and(|text| serde_json::from_str::<Value>(text).is_ok())
}

fn is_default(value: &Value) -> bool {
    value.is_null() || value == 0
}

fn compare(sent: &Value, back: &Value, same_leaf: &dyn Fn(&Value, &Value) -> bool) -> bool {
    match (sent, back) {
        (Value::Object(ours), Value::Object(theirs)) => {
            ours.iter().all(|(key, value)| compare(value, &back[key], same_leaf))
                && theirs.iter().all(|(key, value)| ours.contains_key(key) || is_default(value))
        }
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            // A set of paths comes back in its own order.
            let is_set = ours.iter().all(|item| theirs.iter().any(|path| path.is_string() && same_leaf(item, path)));
            is_set || ours.iter().zip(theirs).all(|(item, other)| compare(item, other, same_leaf))
        }
        _ => same_leaf(sent, back),
    }
}
