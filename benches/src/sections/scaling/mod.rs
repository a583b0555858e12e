//! Everything else, at a usual size and at about ten times that.

mod agents;
mod arguments;
mod definitions;
pub mod history;
pub mod mcp;
mod runs;
mod streams;

use anyhow::Result;

use crate::report;
use crate::timing::{Case, race};

/// How much faster than its input a time may grow before it is flagged. Caches alone explain some.
const SLACK: f64 = 1.5;

pub fn run() -> Result<()> {
    let note = format!(
        "Ours alone. A time is flagged when it grows over {SLACK} times as much as its input. \
         A turn's input is the whole conversation, so read its ratio too: 1 means that a turn does not slow down."
    );
    report::heading("Scaling", &note);
    report::columns(&["Sizes", "Usual", "Large", "Ratio", "Growth"]);
    definitions::rows()?;
    arguments::rows();
    streams::rows();
    runs::rows()?;
    agents::rows();
    mcp::rows()?;
    history::rows()
}

/// Times the case at both sizes, prints the row and returns the times.
fn compare<'a>(label: &str, sizes: [usize; 2], unit: &str, case: impl Fn(usize) -> Case<'a>) -> [f64; 2] {
    let times = race(sizes.map(case));
    row(label, sizes, unit, times);
    times
}

fn row(label: &str, [few, many]: [usize; 2], unit: &str, [usual, large]: [f64; 2]) {
    let ratio = large / usual;
    let growth = if ratio > SLACK * many as f64 / few as f64 { "FASTER THAN INPUT" } else { "in step" };
    let sizes = format!("{few} and {many} {unit}");
    report::row(label, [sizes, report::time(usual), report::time(large), format!("{ratio:.1}"), growth.into()]);
}
