//! One file for each part of the report.

pub mod builds;
pub mod calls;
pub mod lists;
pub mod load;
pub mod overlap;
pub mod scaling;
pub mod setting;
pub mod shapes;
pub mod turns;
