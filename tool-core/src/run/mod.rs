//! The loop: a state machine without I/O, and the async driver around it.

mod answer;
mod driver;
mod event;
mod extract;
mod listener;
pub(crate) mod machine;
mod model;
mod options;
mod pause;
pub(crate) mod recorder;
mod report;
mod runner;
#[cfg(feature = "steps")]
pub mod steps;
pub(crate) mod stored;
pub(crate) mod turn;

pub use answer::Answer;
pub use event::{Event, Retry};
pub use extract::ExtractError;
pub use model::{Model, Request, Stream};
#[cfg(feature = "journal")]
pub(crate) use options::BoxFuture;
pub use options::{Decision, Run};
#[cfg(feature = "journal")]
pub(crate) use pause::fingerprint;
pub use pause::{Pause, StalePause};
pub use report::{End, Report};
pub use runner::Runner;
