//! serde takes the first variant of an untagged enum that decodes. A tool gets the one that the schema means, or none.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{decode, faults, unbuildable};

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Either<A, B> {
    First(A),
    Second(B),
}
use Either::{First, Second};

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Small<Id = u8> {
    id: Id,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Closed {
    id: u8,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Large<Id = u8> {
    id: Id,
    dry_run: bool,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Range {
    from: u32,
    to: u32,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Petty {
    #[schemars(range(max = 100))]
    cents: u32,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(tag = "op")]
enum Operation {
    Keep,
    Delete,
}

const LARGE: &str = r#"{"id":1,"dry_run":true}"#;
const OTHER_FORM: &str = "value: the tool would read this value as another of its forms, so it cannot be sent this way";

#[test]
fn a_variant_that_an_earlier_one_would_cut_short_is_an_error_for_the_programmer() {
    assert_eq!(
        unbuildable::<Either<Small, Large>>(),
        "tool `take`: parameter `value`: serde would read variant 2 of `Either` as variant 1, and drop `dry_run`. \
         Put variant 2 first, give the enum a tag, or make variant 1 refuse such values, as \
         `#[serde(deny_unknown_fields)]` does with keys"
    );
    assert!(unbuildable::<Either<Vec<Small>, Vec<Large>>>().contains("drop `dry_run`"));
    assert!(unbuildable::<BTreeMap<String, Vec<Either<Small, Large>>>>().contains("drop `dry_run`"));
    assert!(unbuildable::<Either<Small<Either<String, Small>>, Small<Large>>>().contains("drop `dry_run`"));
    assert!(unbuildable::<Either<Small<IpAddr>, Large<IpAddr>>>().contains("drop `dry_run`"));
}

#[test]
fn a_variant_without_fields_cannot_stand_before_one_with_fields() {
    #[derive(Debug, Deserialize, JsonSchema)]
    #[serde(untagged)]
    #[expect(dead_code)]
    enum Target {
        All {},
        One { id: u32 },
    }
    assert!(unbuildable::<Target>().contains("variant 2 of `Target` as variant 1, and drop `id`"));
}

#[test]
fn a_value_past_a_limit_never_runs_as_the_limited_variant() {
    #[derive(Debug, Deserialize, JsonSchema)]
    #[expect(dead_code)]
    struct Signed {
        cents: u32,
        manager: String,
    }
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    struct Any {
        cents: u64,
    }
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    struct Code(#[schemars(length(equal = 2))] String);

    assert!(unbuildable::<Either<Petty, Signed>>().contains("let a value past its `maximum` of 100"));
    assert_eq!(decode::<Either<Petty, Any>>(r#"{"cents":50}"#), Ok(First(Petty { cents: 50 })));
    assert_eq!(faults(decode::<Either<Petty, Any>>(r#"{"cents":5000}"#)), OTHER_FORM);
    assert_eq!(decode::<Either<Petty, Any>>(r#"{"cents":5000000000}"#), Ok(Second(Any { cents: 5_000_000_000 })));
    assert!(decode::<Either<Petty, Value>>(r#"{"cents":5000}"#).is_err());
    assert_eq!(faults(decode::<Either<Code, String>>(r#""long""#)), OTHER_FORM);
    assert_eq!(faults(decode::<Either<BTreeSet<u8>, Vec<u8>>>("[1,1]")), OTHER_FORM);
    // The address fits the schema, and only serde finds that it is none.
    assert_eq!(faults(decode::<Either<Ipv4Addr, Code>>(r#""long""#)), OTHER_FORM);
    // One variant too few here, and one too many there, do not cancel out.
    assert!(decode::<(Either<Ipv4Addr, String>, Either<Code, String>)>(r#"["host","long"]"#).is_err());
}

#[test]
fn a_limit_that_the_type_enforces_leads_on_to_the_next_variant() {
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    #[serde(try_from = "u8")]
    #[schemars(extend("maximum" = 100))]
    struct Percent(u8);

    impl TryFrom<u8> for Percent {
        type Error = &'static str;

        fn try_from(number: u8) -> Result<Self, Self::Error> {
            if number <= 100 { Ok(Self(number)) } else { Err("over 100") }
        }
    }
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    #[serde(tag = "kind")]
    enum Volume {
        Off,
        Set { to: Either<Percent, u8>, host: Either<Ipv4Addr, String> },
    }

    assert_eq!(decode::<Vec<Either<Percent, u8>>>("[5,200]"), Ok(vec![First(Percent(5)), Second(200)]));
    let set = decode::<Volume>(r#"{"kind":"Set","to":200,"host":"a"}"#);
    assert_eq!(set, Ok(Volume::Set { to: Second(200), host: Second("a".into()) }));
    assert_eq!(decode::<Either<u8, u32>>("300"), Ok(Second(300)));
    assert_eq!(decode::<Either<char, String>>(r#""ab""#), Ok(Second("ab".into())));
    assert_eq!(decode::<Either<[u8; 2], [u8; 3]>>("[1,2,3]"), Ok(Second([1, 2, 3])));
}

#[test]
fn a_list_never_runs_as_a_struct() {
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    #[serde(untagged)]
    enum Rows {
        Range { from: u32, to: u32 },
        Ids(Vec<u32>),
    }
    assert_eq!(faults(decode::<Either<Range, Vec<u32>>>("[3,9]")), OTHER_FORM);
    assert_eq!(faults(decode::<Either<Operation, Vec<String>>>(r#"["Delete"]"#)), OTHER_FORM);
    assert_eq!(decode::<Either<Range, Vec<u32>>>("[3,9,27]"), Ok(Second(vec![3, 9, 27])));
    assert_eq!(decode::<Either<Vec<u32>, Range>>("[3,9]"), Ok(First(vec![3, 9])));
    assert_eq!(decode::<Rows>("[3,9]"), Ok(Rows::Ids(vec![3, 9])));
}

#[test]
fn an_integer_is_not_rounded_by_an_earlier_float() {
    assert_eq!(faults(decode::<Either<f64, u64>>("9007199254740993")), OTHER_FORM);
    assert_eq!(faults(decode::<Either<f32, u32>>("16777217")), OTHER_FORM);
    assert_eq!(decode::<Either<f64, u64>>("5"), Ok(First(5.0)));
    assert_eq!(decode::<Either<u64, f64>>("9007199254740993"), Ok(First(9_007_199_254_740_993)));
    assert!(decode::<Either<u128, f64>>("9007199254740993").is_err());
}

#[test]
fn a_value_that_serde_reads_whole_is_taken() {
    let large = || Large { id: 1, dry_run: true };
    assert_eq!(decode::<Either<String, Vec<String>>>(r#"["a"]"#), Ok(Second(vec!["a".into()])));
    assert_eq!(decode::<Either<Large, Small>>(r#"{"id":1}"#), Ok(Second(Small { id: 1 })));
    assert_eq!(decode::<Either<Large, Small>>(LARGE), Ok(First(large())));
    assert_eq!(decode::<Either<Closed, Large>>(LARGE), Ok(Second(large())));
    let named = decode::<Either<Small, Large<String>>>(r#"{"id":"a","dry_run":true}"#);
    assert_eq!(named, Ok(Second(Large { id: "a".into(), dry_run: true })));
}

#[test]
fn a_key_that_no_variant_has_is_still_unknown() {
    assert!(faults(decode::<Either<Large, Small>>(r#"{"id":1,"force":true}"#)).contains("value.force: unknown key"));
}

#[test]
fn a_key_that_an_earlier_variant_would_drop_is_refused() {
    #[derive(Debug, Deserialize, JsonSchema)]
    #[expect(dead_code)]
    struct Rehearsal {
        op: String,
        dry_run: bool,
    }
    let ignored = "value.dry_run: the tool would ignore this";
    assert_eq!(faults(decode::<Either<Operation, Rehearsal>>(r#"{"op":"Delete","dry_run":true}"#)), ignored);
    assert!(decode::<Either<Operation, Rehearsal>>(r#"{"op":"Move","dry_run":true}"#).is_ok());
    assert_eq!(faults(decode::<Either<Small, Large<u32>>>(LARGE)), ignored);
    assert!(decode::<Either<Small, Value>>(LARGE).is_err());
    assert_eq!(decode::<Either<Small, Value>>(r#"{"name":1}"#), Ok(Second(json!({ "name": 1 }))));
}

#[test]
fn a_key_is_not_read_as_the_alias_of_an_earlier_variant() {
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    struct Account {
        #[serde(alias = "id")]
        account: u8,
    }
    assert_eq!(faults(decode::<Either<Account, Small>>(r#"{"id":1}"#)), OTHER_FORM);
    assert!(decode::<Either<Account, BTreeMap<String, u8>>>(r#"{"id":1}"#).is_err());
    assert_eq!(decode::<Either<Account, Small>>(r#"{"account":1}"#), Ok(First(Account { account: 1 })));
}

#[test]
fn text_in_a_format_that_only_serde_can_judge_is_left_to_serde() {
    type Host = Either<Small<IpAddr>, Large<String>>;
    let named = decode::<Host>(r#"{"id":"example.com","dry_run":true}"#);
    assert_eq!(named, Ok(Second(Large { id: "example.com".into(), dry_run: true })));
    assert!(decode::<Host>(r#"{"id":"10.0.0.1","dry_run":true}"#).is_err());
    assert_eq!(decode::<Either<IpAddr, String>>(r#""example.com""#), Ok(Second("example.com".into())));
}

#[test]
fn a_value_that_fails_in_its_own_variant_does_not_fall_to_a_smaller_one() {
    let fault = faults(decode::<Either<Large<Ipv4Addr>, Small<String>>>(r#"{"id":"1.2.3","dry_run":true}"#));
    assert_eq!(fault, "value.dry_run: the tool would ignore this (invalid IPv4 address syntax)");
}

#[test]
fn nesting_that_would_keep_serde_busy_is_refused_before_it_starts() {
    #[derive(Debug, Deserialize, JsonSchema)]
    #[serde(untagged)]
    #[expect(dead_code)]
    enum Sum {
        Num(u8),
        Add { left: Box<Sum>, plus: Box<Sum> },
        Mul { left: Box<Sum>, times: Box<Sum> },
    }
    let product = |depth| (0..depth).fold("1".to_owned(), |left, _| format!(r#"{{"left":{left},"times":2}}"#));
    assert!(decode::<Sum>(&product(8)).is_ok());
    // The last of these would take serde thousands of years.
    for depth in [22, 60] {
        let fault = faults(decode::<Sum>(&product(depth)));
        assert_eq!(fault, "value: too much work to check against this schema; send less at once");
    }
}

#[test]
fn deep_nesting_that_serde_reads_once_is_taken() {
    #[derive(Debug, Deserialize, JsonSchema)]
    #[serde(untagged)]
    #[expect(dead_code)]
    enum Kind {
        Heading { title: String },
        Picture { url: String },
        Table { rows: u8 },
    }
    #[derive(Debug, Deserialize, JsonSchema)]
    #[expect(dead_code)]
    struct Outline {
        parts: Vec<Outline>,
        #[serde(flatten)]
        kind: Kind,
    }
    let outline = (0..30).fold(String::new(), |inner, _| format!(r#"{{"parts":[{inner}],"rows":1}}"#));
    assert!(decode::<Outline>(&outline).is_ok());
    let nest = (0..60).fold("1".to_owned(), |inner, _| format!("[2,{inner}]"));
    assert!(decode::<crate::types::Nest>(&nest).is_ok());
}

#[test]
fn a_name_that_the_schema_lacks_does_not_run_as_an_earlier_variant() {
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    enum Role {
        #[serde(alias = "visitor")]
        Guest,
        #[schemars(skip)]
        Admin,
    }
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    enum Mode {
        Fast,
        #[serde(other)]
        Unknown,
    }
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    enum Model {
        /// The small one.
        Small,
        Sized(u8),
        #[serde(untagged)]
        Named(String),
    }
    assert_eq!(faults(decode::<Either<Role, String>>(r#""Admin""#)), OTHER_FORM);
    assert_eq!(faults(decode::<Either<Role, String>>(r#""visitor""#)), OTHER_FORM);
    assert_eq!(faults(decode::<Either<Mode, String>>(r#""slow""#)), OTHER_FORM);
    assert_eq!(decode::<Either<Role, String>>(r#""cook""#), Ok(Second("cook".into())));
    assert_eq!(decode::<Vec<Model>>(r#"["Small",{"Sized":1},"huge"]"#).unwrap()[2], Model::Named("huge".into()));
    // The error that the second makes does not stand in for the one that the first does not.
    type Pair = (Either<Small<Mode>, Large<String>>, Either<IpAddr, String>);
    assert!(decode::<Pair>(r#"[{"id":"wipe","dry_run":true},"bob"]"#).is_err());
}
