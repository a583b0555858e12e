//! Tool lists and argument checking, as a user of the library sees them.

mod arguments;
mod budget;
mod closed;
mod constraints;
mod faithful;
mod fields;
mod flattened;
mod hostile;
mod judge;
mod lists;
mod lossless;
mod mutation;
mod real;
mod run_time;
mod shapes;
mod shortcut;
mod spelling;
mod support;
mod types;
mod untagged;
mod work;
mod zoo;
