//! How a tool may fail, and who gets to read what.

use std::error::Error;
use std::rc::Rc;
use std::{fmt, io};

use anyhow::anyhow;
use tool_core::{Fatal, Outcome};

use crate::results::returning;

macro_rules! failing {
    ($type:ty, $error:expr) => {
        returning!(Result<u8, $type>, Err($error))
    };
}

#[derive(Debug)]
enum ShopError {
    Database(io::Error),
    Stop(Fatal),
}

impl fmt::Display for ShopError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("the shop is closed")
    }
}

impl Error for ShopError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Database(error) => Some(error),
            Self::Stop(fatal) => Some(fatal),
        }
    }
}

fn database() -> ShopError {
    ShopError::Database(io::Error::other("secret"))
}

/// Whether it is fatal, its text, and its causes.
#[track_caller]
fn read(outcome: &Outcome) -> (bool, &str, Vec<&str>) {
    assert!(outcome.is_error(), "{outcome:?}");
    (outcome.is_fatal(), outcome.text(), outcome.causes().iter().map(String::as_str).collect())
}

#[tokio::test]
async fn any_error_that_is_display_gives_its_text() {
    type Found = Result<u8, String>;
    for outcome in [
        returning!(Found, Err("404".into())),
        failing!(&'static str, "404"),
        failing!(io::Error, io::Error::other("404")),
        failing!(anyhow::Error, anyhow!("404")),
        failing!(Box<dyn Error>, "404".into()),
        failing!(u16, 404),
        failing!(Rc<str>, "404".into()),
        failing!(impl fmt::Display, 404),
    ] {
        assert_eq!(read(&outcome), (false, "404", vec![]));
    }
}

#[tokio::test]
async fn causes_go_to_the_application_only() {
    for outcome in [
        failing!(ShopError, database()),
        failing!(anyhow::Error, anyhow!("secret").context("the shop is closed")),
        failing!(Box<dyn Error>, database().into()),
        failing!(Box<dyn Error + Send>, Box::new(database())),
        failing!(Box<dyn Error + Send + Sync>, database().into()),
    ] {
        assert_eq!(read(&outcome), (false, "the shop is closed", vec!["secret"]));
    }
}

#[tokio::test]
async fn a_panics_text_goes_to_the_application_only() {
    let outcome = returning!(u8, panic!("secret {}", 1));
    assert_eq!(
        read(&outcome),
        (false, "The tool failed unexpectedly. It may have done part of its work.", vec!["secret 1"])
    );
}

#[tokio::test]
async fn an_empty_error_gets_a_text() {
    assert_eq!(read(&failing!(String, String::new())).1, "The tool failed without a message.");
}

#[tokio::test]
async fn fatal_is_found_bare_in_anyhow_and_in_a_box() {
    for outcome in [
        failing!(Fatal, Fatal::new(database())),
        failing!(anyhow::Error, Fatal::new(database()).into()),
        failing!(Box<dyn Error>, Fatal::new(database()).into()),
        failing!(Box<dyn Error + Send>, Box::new(Fatal::new(database()))),
        failing!(Box<dyn Error + Send + Sync>, Fatal::new(database()).into()),
    ] {
        assert_eq!(read(&outcome), (true, "the shop is closed", vec!["secret"]));
    }
}

#[tokio::test]
async fn fatal_is_found_under_context_and_in_an_error_enum() {
    for outcome in [
        failing!(anyhow::Error, anyhow::Error::new(Fatal::new("no disk")).context("the shop is closed")),
        failing!(ShopError, ShopError::Stop(Fatal::new("no disk"))),
    ] {
        assert_eq!(read(&outcome), (true, "the shop is closed", vec!["no disk"]));
    }
}

/// Give this text as an error or as a result.
#[tool_core::tool]
async fn quote(text: String, fails: bool) -> Result<String, String> {
    if fails { Err(text) } else { Ok(text) }
}

async fn quoted(text: &str, fails: bool) -> Outcome {
    tool_core::tools![quote].call("quote", &serde_json::json!({ "text": text, "fails": fails }).to_string()).await
}

#[tokio::test]
async fn secrets_in_urls_are_masked_in_errors_and_kept_in_causes() {
    let names = "key APPID app_id apiKey APIKEY x-api-key accesstoken ToKeN client_secret Password sig \
        X-Amz-Signature X-Amz-Credential auth authorization keyId api%5Fkey auth[token] key2";
    let queries = names.split(' ').map(|name| format!("GET /x?page=2&{name}=@@&q=a failed"));
    let others = [
        "error sending request for url (https://u:@@@host/x?appid=@@): timed out",
        "redis://:@@@host:6379, then postgres://me@corp:@@@[::1]/db.",
        r#"{"url":"https:\/\/u:@@@host\/x?a=1\u0026sig=@@"}"#,
        "see <https://h/?a=1&amp;token=@@> or [https://h/#access_token=@@]",
        "https://h/?next=https://i/?key=@@",
        r#"Url { query: Some("appid=@@"), fragment: None }"#,
    ];
    for text in queries.chain(others.map(String::from)) {
        for secret in ["hunter2", "aB/9+é=="] {
            let full = text.replace("@@", secret);
            let outcome = quoted(&full, true).await;
            assert_eq!(
                (outcome.text(), outcome.causes()),
                (&*text.replace("@@", "[hidden]"), std::slice::from_ref(&full))
            );
            assert_eq!(quoted(&full, false).await.text(), full);
        }
    }
}

#[tokio::test]
async fn a_password_that_is_not_escaped_is_masked_whole() {
    assert_eq!(quoted("postgres://app:p@ss/w#rd@db/shop", true).await.text(), "postgres://app:[hidden]@db/shop");
}

#[tokio::test]
async fn harmless_text_is_not_masked() {
    for text in [
        "https://h/?page=2&keyword=x&author=ana&design=flat&monkey=1&max_tokens=5&signal=9&key=",
        "http://localhost:3000/@ana?email=a@b.example and ssh://git@host:22/x and http://[::1]:80/@a",
        "expected key=value, and DEBUG=1",
        "if a &&key==b",
        "https://h/?key=[hidden]",
    ] {
        assert_eq!(quoted(text, true).await, Outcome::error(text));
    }
}

#[tokio::test]
async fn a_secret_is_masked_before_the_error_is_cut() {
    let outcome = quoted(&format!("https://u:{}@host", "hunter2".repeat(2_000)), true).await;
    assert_eq!(outcome.text(), "https://u:[hidden]@host");
}
