//! serde takes the first variant of an untagged enum that decodes. No key is lost to that.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::support::{decode, faults};

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Either<A, B> {
    First(A),
    Second(B),
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Small {
    id: u8,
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

const LARGE: &str = r#"{"id":1,"dry_run":true}"#;
const SHADOWED: &str = "the tool cannot take this form";

#[test]
fn a_value_that_an_earlier_variant_would_cut_short_is_refused() {
    let quoted = serde_json::to_string(LARGE).unwrap();
    for sent in [LARGE, r#"{"dry_run":"true","id":1}"#, &quoted] {
        assert!(faults(decode::<Either<Small, Large>>(sent)).starts_with(&format!("value: {SHADOWED}")), "{sent}");
    }
    assert!(faults(decode::<Either<Vec<Small>, Vec<Large>>>(&format!("[{LARGE}]"))).contains(SHADOWED));
    assert!(faults(decode::<Vec<Either<Small, Large>>>(&format!("[{LARGE}]"))).starts_with("value[0]: the tool"));
}

#[test]
fn a_value_that_serde_reads_whole_is_taken() {
    let large = || Large { id: 1, dry_run: true };
    assert_eq!(decode::<Either<Small, Large>>(r#"{"id":1}"#), Ok(Either::First(Small { id: 1 })));
    assert_eq!(decode::<Either<Large, Small>>(LARGE), Ok(Either::First(large())));
    assert_eq!(decode::<Either<Closed, Large>>(LARGE), Ok(Either::Second(large())));
    let named = decode::<Either<Small, Large<String>>>(r#"{"id":"a","dry_run":true}"#);
    assert_eq!(named, Ok(Either::Second(Large { id: "a".into(), dry_run: true })));
}

#[test]
fn a_key_that_no_variant_has_is_still_unknown() {
    assert!(faults(decode::<Either<Small, Large>>(r#"{"id":1,"force":true}"#)).starts_with("value.force: unknown key"));
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Holder<T> {
    id: T,
}

#[test]
fn an_earlier_variant_is_read_as_serde_does_through_other_enums() {
    #[derive(Debug, Deserialize, JsonSchema)]
    #[serde(tag = "op")]
    enum Operation {
        Keep,
        Delete,
    }

    #[derive(Debug, Deserialize, JsonSchema)]
    #[expect(dead_code)]
    struct Rehearsal {
        op: String,
        dry_run: bool,
    }

    let nested = decode::<Either<Holder<Either<String, Small>>, Holder<Large>>>(&format!(r#"{{"id":{LARGE}}}"#));
    assert!(faults(nested).contains(SHADOWED));
    assert!(faults(decode::<Either<Operation, Rehearsal>>(r#"{"op":"Delete","dry_run":true}"#)).contains(SHADOWED));
}

#[test]
fn text_in_a_format_that_only_serde_can_judge_is_left_to_serde() {
    let sent = r#"{"id":"example.com","dry_run":true}"#;
    let named = decode::<Either<Holder<std::net::IpAddr>, Large<String>>>(sent);
    assert_eq!(named, Ok(Either::Second(Large { id: "example.com".into(), dry_run: true })));
    let sent = r#"{"id":"10.0.0.1","dry_run":true}"#;
    assert!(faults(decode::<Either<Holder<std::net::IpAddr>, Large<std::net::IpAddr>>>(sent)).contains(SHADOWED));
}
