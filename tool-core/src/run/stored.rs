//! A result as pauses and journals store it. A change to it needs a new version of both.

use serde::{Deserialize, Serialize};

use crate::tool::Media;
use crate::{Content, Outcome};

/// An outcome without its causes, which may hold secrets.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredResult {
    text: String,
    media: Vec<Media>,
    is_error: bool,
    missing: usize,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_fatal: bool,
}

impl From<&Outcome> for StoredResult {
    fn from(outcome: &Outcome) -> Self {
        let Outcome { content: Content { text, media }, is_error, missing, is_fatal, .. } = outcome.clone();
        Self { text, media, is_error, missing, is_fatal }
    }
}

impl From<StoredResult> for Outcome {
    fn from(StoredResult { text, media, is_error, missing, is_fatal }: StoredResult) -> Self {
        Self { missing, is_fatal, ..if is_error { Self::error(text) } else { Self::success(Content { text, media }) } }
    }
}
