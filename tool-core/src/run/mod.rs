//! The loop: a state machine without I/O, and the async driver around it.

mod answer;
mod driver;
mod event;
mod extract;
mod machine;
mod model;
mod options;
mod pause;
mod report;
mod runner;
mod turn;

pub use answer::Answer;
pub use event::{Event, Retry};
pub use extract::ExtractError;
pub use model::{Model, Request, Stream};
pub use options::{Decision, Run};
pub use pause::{Pause, StalePause};
pub use report::{End, Report};
pub use runner::Runner;
