//! An error that ends the run.

use std::error::Error;
use std::fmt;

use crate::error::BoxError;

/// A tool's error that ends the run. The call is still answered, with the wrapped error's text.
///
/// It is found wherever it stands in a chain of causes, so it works inside `anyhow::Error`,
/// `Box<dyn Error>` and your own error enum.
///
/// ```
/// use tool_core::{Fatal, tool};
///
/// /// Read the ledger.
/// #[tool]
/// fn ledger() -> Result<String, Fatal> {
///     std::fs::read_to_string("ledger.csv").map_err(Fatal::new)
/// }
/// ```
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.0)]
pub struct Fatal(#[source] FatalMark);

/// The source of every [`Fatal`]. Wrappers that hide an error's type still pass on its source.
#[derive(Debug)]
pub(super) struct FatalMark(BoxError);

impl Fatal {
    /// Marks an error, or a message, as fatal.
    pub fn new(error: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self(FatalMark(error.into()))
    }
}

impl fmt::Display for FatalMark {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("the run cannot go on")
    }
}

impl Error for FatalMark {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.source()
    }
}
