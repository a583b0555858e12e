//! The limits that Anthropic sums over the strict tools of one request.

use crate::schema::Cost;

/// How much of one request may be strict, for Anthropic and for Bedrock. For other limits, change a copy of a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StrictBudget {
    /// Strict tools.
    pub tools: usize,
    /// Properties that may be left out, at any depth.
    pub optionals: usize,
    /// Values that may have one of several types.
    pub unions: usize,
}

impl StrictBudget {
    /// What every Claude model takes. This is the default.
    pub const STANDARD: Self = Self { tools: 20, optionals: 24, unions: 16 };
    /// What Opus 5.6 and Sonnet 5.6 take on the Claude API.
    pub const LARGE: Self = Self { tools: 256, optionals: usize::MAX, unions: usize::MAX };

    /// Takes one tool out of what is `left` of this budget, or says what there is too little of.
    pub(crate) fn spend(self, left: &mut Self, cost: &Cost) -> Result<(), String> {
        let take = |left: usize, cost: usize, limit: usize, what: &str| {
            left.checked_sub(cost).ok_or_else(|| format!("the request would pass its budget of {limit} {what}"))
        };
        *left = Self {
            tools: take(left.tools, 1, self.tools, "strict tools")?,
            optionals: take(left.optionals, cost.optionals, self.optionals, "optional parameters")?,
            unions: take(left.unions, cost.unions, self.unions, "union parameters")?,
        };
        Ok(())
    }
}

impl Default for StrictBudget {
    fn default() -> Self {
        Self::STANDARD
    }
}
