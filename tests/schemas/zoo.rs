//! Every kind of Rust type, through every dialect and back.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::fmt::Debug;
use std::net::{IpAddr, Ipv4Addr};
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use proptest::collection::{btree_map, btree_set, hash_map, hash_set, vec};
use proptest::option::of;
use proptest::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};
use tool_core::Dialect::{self, *};
use tool_core::{Call, Context, Hook, Verdict, async_trait};

use crate::closed::{self, assert_faithful, normal};
use crate::mutation::{mutate, mutations};
use crate::spelling::spell;
use crate::support::*;
use crate::types::*;

const BOTH: &[Dialect] = &[Anthropic, Bedrock, OpenAiChat, OpenAiResponses];
const CLAUDE: &[Dialect] = &[Anthropic, Bedrock];
const OPENAI: &[Dialect] = &[OpenAiChat, OpenAiResponses];
const NEITHER: &[Dialect] = &[];

/// A row is a type, where it is strict, and its values. `parsed` marks text whose grammar no schema holds.
macro_rules! zoo {
    ($($name:ident: $type:ty, $strict:ident $(, $parsed:ident)? => $values:expr;)*) => {$(
        mod $name {
            use super::*;

            #[test]
            fn every_value_arrives_equal_in_every_dialect() {
                round_trip::<$type>($strict, $values.boxed());
            }

            #[test]
            fn the_tool_runs_on_valid_arguments_and_no_others() {
                mutated::<$type>($values.boxed(), stringify!($($parsed)?) == "parsed");
            }
        }
    )*};
}

zoo! {
    boolean: bool, BOTH => any::<bool>();
    byte: u8, BOTH => any::<u8>();
    short: i16, BOTH => any::<i16>();
    int: i32, BOTH => any::<i32>();
    unsigned: u32, BOTH => any::<u32>();
    long: i64, BOTH => prop_oneof![any::<i64>(), Just(i64::MIN)];
    unsigned_long: u64, BOTH => prop_oneof![any::<u64>(), Just(u64::MAX)];
    size: usize, BOTH => any::<usize>();
    non_zero: NonZeroU32, BOTH => (1..=u32::MAX).prop_map(|n| NonZeroU32::new(n).unwrap());
    float: f32, BOTH => prop_oneof![any::<f32>(), Just(f32::MAX)];
    double: f64, BOTH => prop_oneof![any::<f64>(), Just(f64::MIN)];
    character: char, BOTH => any::<char>();
    string: String, BOTH => text();
    unit: (), BOTH => Just(());
    unit_struct: Unit, BOTH => Just(Unit);
    no_fields: Empty, NEITHER => Just(Empty {});
    newtype: Metres, BOTH => any::<u16>().prop_map(Metres);
    option: Option<String>, BOTH => of(text());
    optional_enum: Option<Colour>, BOTH => of(colour());
    list: Vec<u32>, BOTH => vec(any::<u32>(), 0..4);
    list_of_options: VecDeque<Option<i8>>, BOTH => vec(any::<Option<i8>>(), 0..4).prop_map(VecDeque::from);
    grid: Vec<Vec<Point>>, BOTH => vec(vec(point(), 0..3), 0..3);
    array: [u8; 3], BOTH => any::<[u8; 3]>();
    empty_array: [u8; 0], BOTH => Just([0_u8; 0]);
    tuple: (i32, String), BOTH => (any::<i32>(), text());
    nested_tuple: (Option<u8>, (bool, Point)), BOTH => (any::<Option<u8>>(), (any::<bool>(), point()));
    set: HashSet<String>, BOTH => hash_set(text(), 0..4);
    set_of_tuples: BTreeSet<(u8, bool)>, BOTH => btree_set(any::<(u8, bool)>(), 0..4);
    map: HashMap<String, String>, BOTH => hash_map(text(), text(), 0..4);
    number_keys: BTreeMap<u32, Point>, BOTH, parsed => btree_map(any::<u32>(), point(), 0..4);
    enum_keys: BTreeMap<Colour, u8>, BOTH => btree_map(colour(), any::<u8>(), 0..3);
    nested_map: BTreeMap<String, BTreeMap<String, Option<u8>>>, BOTH =>
        btree_map(text(), btree_map(text(), any::<Option<u8>>(), 0..3), 0..3);
    optional_map: Option<BTreeMap<String, (u8, u8)>>, BOTH => of(btree_map(text(), any::<(u8, u8)>(), 0..3));
    result: Result<u8, String>, BOTH => prop::result::maybe_ok(any::<u8>(), text());
    range: std::ops::Range<u8>, BOTH => any::<(u8, u8)>().prop_map(|(start, end)| start..end);
    duration: Duration, BOTH, parsed => any::<(u32, u32)>().prop_map(|(secs, nanos)| Duration::new(secs.into(), nanos));
    ip: IpAddr, BOTH, parsed => any::<IpAddr>();
    ipv4: Ipv4Addr, BOTH, parsed => any::<Ipv4Addr>();
    instant: DateTime<Utc>, BOTH, parsed => moment();
    local_instant: NaiveDateTime, BOTH, parsed => moment().prop_map(|moment| moment.naive_utc());
    date: NaiveDate, BOTH, parsed => moment().prop_map(|moment| moment.date_naive());
    time: NaiveTime, BOTH, parsed => moment().prop_map(|moment| moment.time());
    id: uuid::Uuid, BOTH, parsed => any::<u128>().prop_map(uuid::Uuid::from_u128);
    link: url::Url, BOTH, parsed => "https://[a-z]{1,8}\\.example/[a-z0-9]{0,8}".prop_map(|url| url.parse().unwrap());
    unit_enum: Colour, BOTH => colour();
    documented_enum: Size, BOTH => prop_oneof![Just(Size::S), Just(Size::L)];
    optional_fields: Profile, BOTH =>
        (text(), any::<Option<u8>>(), of(point()), of(colour()))
            .prop_map(|(name, age, home, colour)| Profile { name, age, home, colour });
    defaults: Settings, BOTH => (any::<u8>(), vec(text(), 0..3)).prop_map(|(retries, tags)| Settings { retries, tags });
    null_is_not_the_default: Clearable, CLAUDE => any::<Option<u8>>().prop_map(|limit| Clearable { limit });
    skipped_field: Sparse, BOTH => of(text()).prop_map(|note| Sparse { note });
    bounds: Bounded, BOTH =>
        (1..=100_u32, "[a-z]{2,5}", vec(any::<bool>(), 2..=3))
            .prop_map(|(count, code, flags)| Bounded { count, code, flags });
    keyword_names: Keywords, BOTH =>
        (text(), any::<u8>(), any::<bool>(), text(), point())
            .prop_map(|(title, r#type, pattern, format, properties)| {
                Keywords { title, r#type, pattern, format, properties }
            });
    foreign_names: Vec<Foreign>, BOTH =>
        vec(any::<(u16, Option<bool>)>().prop_map(|(año, spaced)| Foreign { año, spaced }), 0..3);
    externally_tagged: External, BOTH =>
        prop_oneof![
            Just(External::Stop),
            any::<u8>().prop_map(External::Go),
            (any::<u8>(), text()).prop_map(|(a, b)| External::Pair(a, b)),
            point().prop_map(|to| External::Move { to }),
        ];
    internally_tagged: Op, BOTH => op();
    adjacently_tagged: Adjacent, BOTH =>
        prop_oneof![
            Just(Adjacent::Nothing),
            any::<i16>().prop_map(Adjacent::One),
            any::<(u8, bool)>().prop_map(|(a, b)| Adjacent::Pair(a, b)),
            btree_map(text(), any::<u8>(), 0..3).prop_map(Adjacent::Counts),
        ];
    untagged: Untagged, BOTH =>
        prop_oneof![
            any::<i32>().prop_map(Untagged::Number),
            text().prop_map(Untagged::Text),
            vec(any::<bool>(), 0..3).prop_map(Untagged::List),
            point().prop_map(Untagged::Place),
        ];
    map_or_list: Lookalike, NEITHER =>
        prop_oneof![
            btree_map(text(), any::<u8>(), 0..2).prop_map(Lookalike::Map),
            vec(any::<u8>(), 0..2).prop_map(Lookalike::List),
        ];
    flattened_enum: Parent, BOTH => (any::<u32>(), op()).prop_map(|(id, op)| Parent { id, op });
    two_flattened_enums: TwoEnums, BOTH =>
        (op(), prop_oneof![text().prop_map(Target::User), any::<u8>().prop_map(Target::Group)])
            .prop_map(|(op, target)| TwoEnums { op, target });
    flattened_struct: Labelled, BOTH => (text(), point()).prop_map(|(label, point)| Labelled { label, point });
    flattened_map: Extensible, NEITHER =>
        (any::<u8>(), btree_map("[a-c]{1,2}", any::<bool>(), 0..3)).prop_map(|(id, rest)| Extensible { id, rest });
    repeated_large_type: Journey, BOTH =>
        (address(), address(), of(address())).prop_map(|(from, to, via)| Journey { from, to, via });
    tree: Node, OPENAI =>
        Just(Node { kids: vec![] }).prop_recursive(3, 8, 3, |kid| vec(kid, 0..3).prop_map(|kids| Node { kids }));
    chain: Chain, OPENAI =>
        vec(any::<u8>(), 0..4)
            .prop_map(|links| links.into_iter().fold(Chain { link: 0, next: None }, |next, link| {
                Chain { link, next: Some(next.into()) }
            }));
    expression: Expr, OPENAI =>
        any::<i8>().prop_map(Expr::Number).prop_recursive(3, 8, 2, |part| prop_oneof![
            part.clone().prop_map(|a| Expr::Not(a.into())),
            (part.clone(), part).prop_map(|(a, b)| Expr::Add(a.into(), b.into())),
        ]);
    recursive_list: Nest, OPENAI =>
        any::<u8>().prop_map(Nest::Leaf).prop_recursive(3, 8, 3, |item| vec(item, 0..3).prop_map(Nest::List));
    recursive_map: Folder, OPENAI =>
        Just(Folder { entries: BTreeMap::new() })
            .prop_recursive(3, 8, 3, |entry| btree_map(text(), entry, 0..3).prop_map(|entries| Folder { entries }));
    any_value: Value, NEITHER => any_json();
    any_values: Vec<Value>, NEITHER => vec(any_json(), 0..3);
    map_of_any: BTreeMap<String, Value>, NEITHER => btree_map(text(), any_json(), 0..3);
}

fn text() -> impl Strategy<Value = String> {
    let odd = prop::sample::select(vec!["null", "7", "[1]", "{}", "key", "\"\\\n"]).prop_map(String::from);
    prop_oneof![vec(any::<char>(), 0..6).prop_map(String::from_iter), odd]
}

fn colour() -> impl Strategy<Value = Colour> {
    prop_oneof![Just(Colour::Red), Just(Colour::Green), Just(Colour::Blue)]
}

fn point() -> impl Strategy<Value = Point> {
    any::<(i32, i32)>().prop_map(|(x, y)| Point { x, y })
}

fn address() -> impl Strategy<Value = Address> {
    text().prop_map(|street| Address { street })
}

fn op() -> impl Strategy<Value = Op> {
    prop_oneof![Just(Op::Clear), any::<u8>().prop_map(|amount| Op::Add { amount }), point().prop_map(Op::Jump)]
}

fn moment() -> impl Strategy<Value = DateTime<Utc>> {
    any::<i64>().prop_map(DateTime::from_timestamp_nanos)
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        text().prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 8, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            btree_map(text(), inner, 0..3).prop_map(Value::from_iter)
        ]
    })
}

/// Through text, since `to_value` would widen an `f32`.
fn arguments(value: &impl Serialize) -> Value {
    json!({ "value": serde_json::from_str::<Value>(&serde_json::to_string(value).unwrap()).unwrap() })
}

fn round_trip<T: Parameter + Serialize + PartialEq + Debug>(strict: &[Dialect], values: BoxedStrategy<T>) {
    let tool = Typed::<T>::new();
    for dialect in DIALECTS {
        let entry = only(&tool.tools, dialect);
        let notes = notes(&tool.tools, dialect);
        assert_eq!(entry.strict, strict.contains(&dialect), "{dialect:?}: {notes:?}");
        assert_eq!(notes.len(), usize::from(BOTH.contains(&dialect) && !entry.strict), "{dialect:?}: {notes:?}");
        let validator = jsonschema::options().should_validate_formats(true).build(&entry.schema).unwrap();
        for_all(48, &values, |value| {
            let spelt = spell(&arguments(&value), &entry.schema);
            let spelt = spelt.unwrap_or_else(|| panic!("{dialect:?} cannot say it: {}", entry.schema));
            assert!(validator.is_valid(&spelt), "{dialect:?}: {spelt} under {}", entry.schema);
            assert_eq!(tool.send(&spelt), Ok(value), "{dialect:?}: {spelt}");
        });
    }
}

/// Keeps the checked text that the function's parameters are decoded from.
struct Witness(Arc<Mutex<String>>);

#[async_trait]
impl Hook for Witness {
    async fn before(&self, call: &mut Call, _: &Context) -> Verdict {
        *self.0.lock().unwrap() = call.arguments().into();
        Verdict::Allow
    }
}

/// Judges the type as a parameter, and then its schema as a run-time schema.
fn mutated<T: Parameter + Serialize + Debug>(values: BoxedStrategy<T>, parsed: bool) {
    let mut generator = schemars::SchemaGenerator::default();
    let mut schema = holding(generator.subschema_for::<T>().to_value());
    schema["$defs"] = generator.take_definitions(false).into();
    let run_time = (Echo::new(schema.clone()), closed::validator(&schema));
    if std::any::type_name::<T>().starts_with("core::option::Option") {
        schema["required"] = json!([]);
    }
    // A struct without fields is listed as open, but it would drop any key.
    if let Some(empty) = schema["$defs"].get_mut("Empty") {
        empty["additionalProperties"] = false.into();
    }
    let closed = closed::validator(&schema);

    let (mut tool, checked) = (Typed::<T>::new(), Arc::default());
    tool.tools = tool.tools.hook(Witness(Arc::clone(&checked)));
    let strict = only(&tool.tools, OpenAiChat).schema;
    for_all(200, (values, any::<bool>(), mutations()), |(value, respell, mutations)| {
        let plain = arguments(&value);
        let sent = mutate(if respell { spell(&plain, &strict).unwrap() } else { plain }, &mutations);
        assert_faithful(&run_time.1, &sent, &run_time.0.send(&sent));

        let received = tool.send(&sent);
        let decoded = serde_json::from_str::<T>(&normal(&sent["value"]).to_string());
        if parsed && received.is_err() && decoded.is_err() {
            return;
        }
        if let (Ok(received), Ok(decoded), true) = (&received, &decoded, closed.is_valid(&sent)) {
            assert_eq!(unordered(received), unordered(decoded), "given {sent}");
        }
        let shown = received.map(|_| serde_json::from_str(&checked.lock().unwrap()).unwrap());
        assert_faithful(&closed, &with_defaults(sent, &schema), &shown);
    });
}

/// Hooks see defaults. In the zoo, only the fields of the parameter's own type have them.
fn with_defaults(mut sent: Value, schema: &Value) -> Value {
    let own = schema["properties"]["value"]["$ref"].as_str().and_then(|name| schema.pointer(&name[1..]));
    if let Some((own, Value::Object(fields))) = own.zip(sent.get_mut("value")) {
        for (name, field) in crate::judge::members(&own["properties"]) {
            if let Some(default) = field.get("default") {
                fields.entry(name).or_insert(default.clone());
            }
        }
    }
    sent
}

/// A value as JSON, with a hash set's items in order.
fn unordered<T: Serialize>(value: &T) -> Value {
    let mut json = normal(&arguments(value));
    if let Some(items) = json["value"].as_array_mut().filter(|_| std::any::type_name::<T>().contains("HashSet")) {
        items.sort_by_key(Value::to_string);
    }
    json
}
