//! How large a history may be, and how large it is.

use std::fmt;
use std::sync::Arc;

use crate::{Api, wire};

/// How large a history may be.
#[derive(Clone)]
pub struct Budget {
    pub(crate) limit: usize,
    unit: Unit,
}

#[derive(Clone)]
enum Unit {
    Messages,
    Bytes,
    Measured(Arc<dyn Fn(&str) -> usize + Send + Sync>),
}

/// The bytes around a list of messages, and those between two of them.
#[derive(Clone, Copy)]
pub(super) struct Framing {
    pub around: usize,
    pub between: usize,
}

/// A budget, applied to one API's messages as they are written.
pub(super) struct Meter<'b> {
    unit: &'b Unit,
    pub api: Api,
    framing: Framing,
}

impl Framing {
    pub const COMPACT: Self = Self { around: 2, between: 1 };
}

impl Budget {
    /// At most this many messages.
    pub fn messages(limit: usize) -> Self {
        Self { limit, unit: Unit::Messages }
    }

    /// At most this many bytes, for the list of messages as it is written.
    pub fn bytes(limit: usize) -> Self {
        Self { limit, unit: Unit::Bytes }
    }

    /// At most `limit` by a measure of your own, such as tokens. It is given one message's JSON at a time.
    ///
    /// Providers count a file by its pixels or pages. So in that JSON, a file's base64 is replaced by
    /// filler: four bytes, which a tokenizer takes as one token, for each token that the file costs.
    pub fn measured(limit: usize, measure: impl Fn(&str) -> usize + Send + Sync + 'static) -> Self {
        Self { limit, unit: Unit::Measured(Arc::new(measure)) }
    }

    /// What one more message adds to a compact list.
    pub(crate) fn cost(&self, api: Api, json: &str) -> usize {
        self.meter(api, Framing::COMPACT).cost(json)
    }

    pub(super) fn meter(&self, api: Api, framing: Framing) -> Meter<'_> {
        Meter { unit: &self.unit, api, framing }
    }

    pub(super) fn unit(&self) -> &'static str {
        match self.unit {
            Unit::Messages => "message",
            Unit::Bytes => "byte",
            Unit::Measured(_) => "unit",
        }
    }
}

impl Meter<'_> {
    /// What one more message adds to a list.
    pub fn cost(&self, json: &str) -> usize {
        match self.unit {
            Unit::Messages => 1,
            Unit::Bytes => json.len() + self.framing.between,
            Unit::Measured(measure) => measure(&wire::with_files_as_tokens(self.api, json)),
        }
    }

    /// The size of a list whose messages have these costs.
    pub fn total(&self, costs: impl Iterator<Item = usize>) -> usize {
        let (sum, Framing { around, between }) = (costs.fold(0, usize::saturating_add), self.framing);
        if matches!(self.unit, Unit::Bytes) { sum.saturating_sub(between) + around } else { sum }
    }

    pub fn size(&self, messages: &[impl AsRef<str>]) -> usize {
        self.total(messages.iter().map(|json| self.cost(json.as_ref())))
    }
}

impl fmt::Debug for Budget {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Budget({})", crate::text::count(self.limit, self.unit()))
    }
}
