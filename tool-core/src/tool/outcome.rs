//! The answer to one call.

use std::any::Any;
use std::error::Error;
use std::fmt;

use super::Content;
use super::fatal::FatalMark;
use crate::{secrets, text};

/// The answer to one call: the text that the model reads, and causes that only the application sees.
#[derive(Clone, Debug, Eq)]
pub struct Outcome {
    pub(crate) content: Content,
    pub(crate) is_error: bool,
    pub(crate) is_fatal: bool,
    /// Whether it is a success that [ends the run](crate::Context::end_run).
    pub(crate) ends_run: bool,
    /// How many bytes of text were cut.
    pub(crate) missing: usize,
    pub(crate) causes: Vec<String>,
    /// Whether the text was serialized from a value.
    #[cfg_attr(not(feature = "mcp"), allow(dead_code))]
    pub(crate) is_json: bool,
}

impl PartialEq for Outcome {
    fn eq(&self, other: &Self) -> bool {
        // The last two cannot be seen from outside.
        let Self { content, is_error, is_fatal, missing, causes, is_json: _, ends_run: _ } = self;
        (content, is_error, is_fatal, missing, causes)
            == (&other.content, &other.is_error, &other.is_fatal, &other.missing, &other.causes)
    }
}

impl Outcome {
    /// A success. Blank content becomes a short note, since providers refuse it.
    #[inline(always)]
    pub fn success(content: impl Into<Content>) -> Self {
        let mut content = content.into();
        if content.media.is_empty() && content.text.chars().all(char::is_whitespace) {
            content.text = "(no output)".into();
        }
        Self {
            content,
            is_error: false,
            is_fatal: false,
            ends_run: false,
            missing: 0,
            causes: Vec::new(),
            is_json: false,
        }
    }

    /// An error, with the text that the model reads.
    pub fn error(text: impl Into<String>) -> Self {
        let text = text.into();
        let text = if text.trim_start().is_empty() { "The tool failed without a message.".into() } else { text };
        Self { is_error: true, ..Self::success(text) }
    }

    /// The text that the model reads.
    pub fn text(&self) -> &str {
        &self.content.text
    }

    /// The text with any images and documents.
    pub fn content(&self) -> &Content {
        &self.content
    }

    /// Whether the call failed, was refused or did not run.
    pub fn is_error(&self) -> bool {
        self.is_error
    }

    /// Whether the tool failed with [`Fatal`](crate::Fatal).
    pub fn is_fatal(&self) -> bool {
        self.is_fatal
    }

    /// Whether text was cut to fit a [limit](crate::Limits).
    pub fn is_cut(&self) -> bool {
        self.missing > 0
    }

    /// The error's causes, outermost first, or a panic's text. The model never sees them.
    ///
    /// If a secret was masked in the error's text, the first is that text in full.
    pub fn causes(&self) -> &[String] {
        &self.causes
    }

    pub(crate) fn because(mut self, cause: impl fmt::Display) -> Self {
        self.causes.push(cause.to_string());
        self
    }

    pub(crate) fn from_error(error: &dyn Error) -> Self {
        let mut outcome = Self::error(error.to_string());
        for cause in std::iter::successors(error.source(), |&cause| cause.source()).take(100) {
            if cause.is::<FatalMark>() {
                outcome.is_fatal = true;
            } else {
                outcome = outcome.because(cause);
            }
        }
        outcome
    }

    #[cold]
    pub(crate) fn from_panic(message: &str, panic: &(dyn Any + Send)) -> Self {
        let text = panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
        Self::error(message).because(text.unwrap_or("a panic without text"))
    }

    /// Masks the secrets in an error's URLs, and whatever else `hide` takes out. The full text becomes the first cause.
    #[cold]
    pub(crate) fn mask(&mut self, hide: impl FnOnce(String) -> String) {
        let masked = secrets::hide_in_urls(&hide(self.text().into()));
        if masked != self.text() {
            self.causes.insert(0, std::mem::replace(&mut self.content.text, masked));
        }
    }

    /// Cuts the text to `limit` bytes, counting the notice that it then opens with.
    #[inline]
    pub(crate) fn cut(&mut self, limit: usize) {
        if self.text().len() > limit {
            self.cut_to(limit);
        }
    }

    fn cut_to(&mut self, limit: usize) {
        let notice = |missing: usize| format!("[Cut to fit: the last {missing} bytes of this result are missing.]\n");
        let old = if self.is_cut() { notice(self.missing).len() } else { 0 };
        let body = self.text().get(old..).unwrap_or_default();
        let whole = self.missing.saturating_add(body.len());
        let kept = text::prefix(body, limit.saturating_sub(notice(whole).len()));
        let missing = whole - kept.len();
        let notice = notice(missing);
        (self.content.text, self.missing) = (format!("{notice}{kept}"), missing);
        self.is_json = false;
        for media in &mut self.content.media {
            media.at = media.at.saturating_sub(old).saturating_add(notice.len());
        }
    }
}
