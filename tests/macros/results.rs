//! What a tool may return.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};
use tool_core::{Content, Part};

/// The outcome of a tool that returns this type and value. A sync and an async one must agree.
macro_rules! returning {
    ($type:ty, $value:expr) => {{
        /// Return at once.
        #[tool_core::tool]
        fn now() -> $type {
            $value
        }
        /// Return later.
        #[tool_core::tool]
        async fn later() -> $type {
            tokio::task::yield_now().await;
            $value
        }
        let tools = tool_core::tools![now, later];
        let outcome = tools.call("now", "{}").await;
        assert_eq!(outcome, tools.call("later", "{}").await);
        outcome
    }};
}
pub(crate) use returning;

#[tokio::test]
async fn text_is_sent_as_it_is() {
    type Name = String;
    const TEXT: &str = "a \"b\"";
    assert_eq!(returning!(Name, TEXT.into()).text(), TEXT);
    assert_eq!(returning!(&'static str, TEXT).text(), TEXT);
    assert_eq!(returning!(Cow<'static, str>, TEXT.into()).text(), TEXT);
    assert_eq!(returning!(Arc<str>, TEXT.into()).text(), TEXT);
    assert_eq!(returning!(std::io::Result<Box<str>>, Ok(TEXT.into())).text(), TEXT);
}

#[tokio::test]
async fn other_values_are_json_with_non_ascii_unescaped() {
    #[derive(serde::Serialize)]
    struct Order {
        city: &'static str,
    }
    assert_eq!(returning!(Order, Order { city: "São Paulo" }).text(), r#"{"city":"São Paulo"}"#);
    assert_eq!(returning!(Value, json!([1, null])).text(), "[1,null]");
    assert_eq!(returning!(Option<u8>, None).text(), "null");
    assert_eq!(returning!(impl serde::Serialize, [1, 2]).text(), "[1,2]");
}

#[tokio::test]
async fn nothing_becomes_a_short_text() {
    assert_eq!(returning!(anyhow::Result<()>, Ok(())).text(), "Done.");
    assert_eq!(returning!(String, String::new()).text(), "(no output)");
}

#[tokio::test]
async fn only_the_outermost_result_marks_failure() {
    let outcome = returning!(Result<Result<u8, String>, String>, Ok(Err("inner".into())));
    assert_eq!((outcome.is_error(), outcome.text()), (false, r#"{"Err":"inner"}"#));
}

#[tokio::test]
async fn a_value_that_json_cannot_hold_is_an_error_that_says_the_tool_ran() {
    let outcome = returning!(BTreeMap<(u8, u8), u8>, [((1, 2), 3)].into());
    assert!(outcome.is_error() && outcome.text().starts_with("The tool ran"));
}

#[tokio::test]
async fn images_and_documents_are_sent_alone_or_among_text() {
    let image = Part::Media { media_type: "image/png", base64: "AQID" };
    let alone = returning!(Content, Content::media("image/png", [1, 2, 3]));
    assert_eq!(Vec::from_iter(alone.content().parts()), [image]);

    let document = Part::Media { media_type: "application/pdf", base64: "JVBERg==" };
    let mixed =
        returning!(anyhow::Result<Content>, Ok(Content::text("See:").and(Content::media("application/pdf", "%PDF"))));
    assert_eq!(Vec::from_iter(mixed.content().parts()), [Part::Text("See:"), document]);
}

#[tokio::test]
async fn a_run_time_tool_sends_the_same_types_as_text() {
    static TEXT: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| "a\nb".into());
    let handler = |_| async { Ok::<&String, String>(&TEXT) };
    let tool = tool_core::Tool::from_schema("say", "Say it.", json!({}), handler).unwrap();
    assert_eq!(tool_core::Toolset::new().with(tool).unwrap().call("say", "{}").await.text(), "a\nb");
}

#[tokio::test]
async fn nan_and_the_infinities_are_named_at_any_depth() {
    #[derive(serde::Serialize)]
    struct Celsius(f32);
    #[derive(serde::Serialize)]
    enum Reading {
        One(Celsius),
        Two(f64, Option<f64>),
        Range {
            #[serde(flatten)]
            ends: BTreeMap<&'static str, Option<f64>>,
        },
    }
    fn readings() -> Vec<Reading> {
        let ends = [("low", Some(f64::NEG_INFINITY)), ("high", None)].into();
        vec![Reading::One(Celsius(f32::INFINITY)), Reading::Two(0.1, Some(f64::NAN)), Reading::Range { ends }]
    }
    let expected = r#"[{"One":"Infinity"},{"Two":[0.1,"NaN"]},{"Range":{"high":null,"low":"-Infinity"}}]"#;
    assert_eq!(returning!(Vec<Reading>, readings()).text(), expected);
    assert_eq!(returning!(f64, f64::NAN).text(), r#""NaN""#);
    assert_eq!(returning!((f32, u128), (0.1, u128::MAX)).text(), format!("[0.1,{}]", u128::MAX));
}
