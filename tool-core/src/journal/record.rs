//! The records that a journal has besides its runs' transitions. A change to either needs a new version.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Api;

/// The version that is written. Each earlier one is read too, also in the same file.
pub(super) const VERSION: u32 = 3;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Record<'a> {
    /// The conversation that the journal starts from.
    Start {
        api: Api,
        #[serde(borrow)]
        messages: &'a RawValue,
    },
    /// A run begins with this message. `input` is a hash that tells the same input from another.
    User { key: String, input: String, message: &'a RawValue },
    /// The caller knows that the last run has finished.
    Acknowledged {},
}
