//! The schema for a provider's structured output.

use super::{Dialect, StrictBudget, plain_schema, strict_schema};
use crate::schema::Schema;
use crate::{Error, ToolError};

/// The schema as the provider takes it, and whether it is strict. What it needs is taken out of `budget`.
pub(crate) fn output_schema(
    dialect: Dialect,
    schema: &Schema,
    budget: &mut StrictBudget,
) -> Result<(String, bool), Error> {
    let written = strict_schema(dialect, schema);
    if !dialect.row().budgeted {
        return Ok(written.map_or_else(|_| (plain_schema(dialect, schema), false), |written| (written.json, true)));
    }
    // The providers with a budget have no structured output that is not strict.
    let within = written.and_then(|written| { *budget }.spend(budget, &written.cost).map(|()| (written.json, true)));
    within.map_err(|reason| {
        ToolError::OutputType(format!("this provider's structured output cannot hold it: {reason}")).into()
    })
}
