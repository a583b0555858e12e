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
