//! Every shape of generated code, under strict lints, with `tool-core` as the only dependency.

#![forbid(unsafe_code)]
#![deny(warnings, missing_docs, clippy::pedantic, rust_2018_idioms, unused_qualifications, unused_results)]
#![deny(missing_debug_implementations, missing_copy_implementations, unreachable_pub, trivial_casts)]

use std::collections::BTreeMap;
use std::num::ParseIntError;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tool_core::{tool, tools, Content, Context, Error, Toolset};

/// Join words.
#[tool(read_only, timeout = "100000s", strict)]
pub async fn join(
    context: &Context,
    /// The words.
    #[arg(min_len = 1)]
    words: &[&str],
    #[arg(default = " ", pattern = "^.$")] separator: &str,
    suffix: Option<&str>,
    #[arg(default = 1, min = 1, max = u8::MAX)] times: usize,
    #[arg(default)] skipped: Vec<u8>,
) -> String {
    context.progress(format!("{skipped:?}"));
    std::future::ready(words.join(separator).repeat(times) + suffix.unwrap_or_default()).await
}

/// Read a number.
///
/// # Errors
///
/// If it is not one.
#[tool]
pub fn parse(text: &str) -> Result<u32, ParseIntError> {
    text.parse()
}

/// Count the entries.
#[tool(crate = tool_core)]
fn count(#[arg(flatten)] entries: &BTreeMap<String, u8>) -> usize {
    entries.len()
}

struct Files;

#[tool]
impl Files {
    /// Make a path.
    #[tool]
    fn path(root: &Path, folders: Option<&[&str]>, names: Vec<&str>) -> Result<PathBuf, Box<dyn std::error::Error>> {
        Ok(root.join(folders.ok_or("no folders")?.iter().copied().chain(names).collect::<PathBuf>()))
    }
}

/// Do nothing.
#[tool]
fn rest() {}

// The expectation fails if the function gets no warning, and `deny(warnings)` if anything else gets one.
/// Go unused.
#[tool]
#[expect(dead_code)]
fn unused() {}

/// A value to show.
#[derive(Debug)]
pub struct Shelf<T>(pub T);

#[tool]
impl<T: ToString> Shelf<T> {
    /// Show the value.
    #[tool]
    pub async fn show(&self, #[arg(default = Some(1))] times: Option<usize>) -> Content {
        std::future::ready(self.0.to_string().repeat(times.unwrap_or(0)).into()).await
    }

    /// Count the owners.
    #[tool]
    #[must_use]
    pub fn owners(self: Arc<Self>) -> usize {
        Arc::strong_count(&self)
    }

    /// Name the kind.
    #[tool]
    #[must_use]
    #[deprecated]
    pub fn kind() -> &'static str {
        "shelf"
    }
}

/// Every tool here.
///
/// # Errors
///
/// If two share a name.
pub fn all() -> Result<Toolset, Error> {
    tools![join, parse, count, rest].with(tools![])?.with(Files)?.with(Shelf(7))
}

#[test]
fn functions_and_methods_are_called() {
    use std::future::Future;
    use std::task::{Context, Poll, Waker};

    let tools = all().unwrap();
    for (name, arguments, text) in [("join", r#"{"words":["a","b"]}"#, "a b"), ("show", "{}", "7")] {
        let call = std::pin::pin!(tools.call(name, arguments)).poll(&mut Context::from_waker(Waker::noop()));
        assert_eq!(call.map(|outcome| outcome.text().to_owned()), Poll::Ready(text.into()));
    }
}
