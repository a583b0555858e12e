//! The functions and parameters that are accepted.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tool_core::{Dialect, tool, tools};

use crate::{answer, refusal, schema};

/// Add two numbers.
///
/// Use it for:
///   - sums
#[tool]
fn add(
    /// The first,
    /// or left.
    b: i32,
    a: i32,
) -> i32 {
    a + b
}

#[derive(Debug, Deserialize, JsonSchema)]
struct Point {
    x: i32,
    #[serde(default, rename = "Y")]
    y: i32,
}

#[tokio::test]
async fn a_sync_function_is_a_tool_and_still_a_function() {
    assert_eq!(answer(&tools![add], "add", json!({ "a": 1, "b": 2 })).await, "3");
    assert_eq!(add(1, 2), 3);
}

#[test]
fn doc_comments_become_descriptions() {
    let tools = tools![add];
    assert_eq!(tools.get("add").unwrap().description(), "Add two numbers.\n\nUse it for:\n  - sums");
    assert_eq!(schema(&tools)["properties"]["b"]["description"], "The first,\nor left.");
}

#[test]
fn parameters_are_listed_in_declaration_order() {
    let list = tools![add].definitions(Dialect::Anthropic);
    assert!(list.as_json().find(r#""b":"#).unwrap() < list.as_json().find(r#""a":"#).unwrap());
}

#[tokio::test]
async fn a_tool_may_have_no_parameters() {
    /// Ping.
    #[tool]
    const fn ping() -> &'static str {
        "pong"
    }
    assert_eq!(tools![ping].call("ping", "").await.text(), "pong");
    assert_eq!(schema(&tools![ping])["properties"], json!({}));
}

#[tokio::test]
async fn borrowed_text_may_hold_escapes_cross_an_await_and_be_returned() {
    /// Pick the longer.
    #[tool]
    async fn longer<'a>(a: &'a str, b: &'a str) -> &'a str {
        tokio::task::yield_now().await;
        if a.len() > b.len() { a } else { b }
    }
    assert_eq!(answer(&tools![longer], "longer", json!({ "a": "\"é\"\n!", "b": "" })).await, "\"é\"\n!");
}

#[tokio::test]
async fn slices_paths_and_structs_are_lent() {
    /// Show.
    #[tool]
    async fn show(ids: &[u32], tags: &[&str], words: Vec<&str>, path: &Path, at: &Point, cow: Cow<'_, str>) -> String {
        tokio::task::yield_now().await;
        format!("{ids:?} {tags:?} {words:?} {} {} {cow}", path.display(), at.x)
    }
    let arguments = json!({ "ids": [1], "tags": ["a"], "words": ["b"], "path": "c/d", "at": { "x": 2 }, "cow": "e" });
    assert_eq!(answer(&tools![show], "show", arguments).await, r#"[1] ["a"] ["b"] c/d 2 e"#);
}

#[tokio::test]
async fn optional_references_may_be_given_null_or_left_out() {
    /// Show.
    #[tool]
    async fn show(text: Option<&str>, ids: Option<&[u8]>, at: Option<&Point>, tags: Option<&[&str]>) -> String {
        tokio::task::yield_now().await;
        format!("{text:?} {ids:?} {:?} {tags:?}", at.map(|at| at.x))
    }
    let (tools, all) = (tools![show], json!({ "text": "a", "ids": [1], "at": { "x": 2 }, "tags": ["b"] }));
    assert_eq!(answer(&tools, "show", all).await, r#"Some("a") Some([1]) Some(2) Some(["b"])"#);
    assert_eq!(answer(&tools, "show", json!({ "text": null })).await, "None None None None");
}

#[tokio::test]
async fn an_optional_vector_may_hold_references() {
    /// Join.
    #[tool]
    fn join(words: Option<Vec<&str>>) -> Option<String> {
        words.map(|words| words.concat())
    }
    assert_eq!(answer(&tools![join], "join", json!({ "words": ["a", "b"] })).await, r#""ab""#);
}

#[tokio::test]
async fn an_option_under_an_alias_may_be_left_out() {
    type Page = Option<u32>;
    /// List.
    #[tool]
    fn list(page: Page, sizes: BTreeMap<String, u8>) -> String {
        format!("{page:?} {sizes:?}")
    }
    assert_eq!(schema(&tools![list])["required"], json!(["sizes"]));
    assert_eq!(answer(&tools![list], "list", json!({ "sizes": { "s": 1 } })).await, r#"None {"s": 1}"#);
}

#[tokio::test]
async fn raw_identifiers_lose_their_prefix_and_mut_is_kept() {
    /// Match.
    #[tool]
    fn r#match(mut r#type: String) -> String {
        r#type.push('!');
        r#type
    }
    assert_eq!(answer(&tools![r#match], "match", json!({ "type": "a" })).await, "a!");
}

#[tokio::test]
async fn thirty_parameters_arrive_in_their_places() {
    macro_rules! wide {
        ($($name:ident)*) => {
            /// List.
            #[tool]
            #[allow(clippy::too_many_arguments)]
            fn wide($($name: usize),*) -> Vec<usize> {
                vec![$($name),*]
            }
            let names = [$(stringify!($name)),*];
            let arguments = names.iter().zip(0..).map(|(name, place)| (*name, place)).collect();
            let text = answer(&tools![wide], "wide", arguments).await;
            assert_eq!(text, json!(Vec::from_iter(0..30)).to_string());
        };
    }
    wide!(z y x w v u t s r q p o n m l k j i h g f e d c b a aa bb cc dd);
}

#[tokio::test]
async fn a_struct_serves_as_the_whole_argument_object() {
    /// Move.
    #[tool]
    fn go(#[arg(flatten)] Point { x, y }: Point) -> i32 {
        x + y
    }
    let tools = tools![go];
    assert_eq!(schema(&tools)["required"], json!(["x"]));
    assert_eq!(answer(&tools, "go", json!({ "x": 1, "Y": 2 })).await, "3");
    assert!(refusal(&tools, "go", json!({ "Y": 2 })).await.contains('x'));
}

#[tokio::test]
async fn a_renamed_parameter_may_be_a_pattern() {
    /// Add.
    #[tool]
    fn sum(#[arg(rename = "pair")] (a, b): (u8, u8)) -> u8 {
        a + b
    }
    assert_eq!(answer(&tools![sum], "sum", json!({ "pair": [1, 2] })).await, "3");
}

#[tokio::test]
async fn every_parameter_that_serde_refuses_is_named() {
    /// Compare.
    #[tool]
    fn same(left: url::Url, right: url::Url) -> bool {
        left == right
    }
    let text = refusal(&tools![same], "same", json!({ "left": "a", "right": "b" })).await;
    assert!(text.contains("left") && text.contains("right"), "{text}");
}
