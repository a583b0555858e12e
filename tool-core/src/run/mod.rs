//! The loop: a run's state, the machine that decides what happens next, and the async driver that does it.

mod agent;
mod answer;
pub(crate) mod driver;
mod event;
mod exchange;
mod extract;
mod listener;
mod machine;
mod model;
mod next_turn;
mod options;
mod output;
mod pause;
mod plan;
mod report;
mod runner;
pub(crate) mod state;
mod steering;
#[cfg(feature = "steps")]
pub mod steps;

pub use answer::Answer;
pub use event::{Event, Retry};
pub use extract::ExtractError;
pub use model::{Model, Request, Stream};
pub use next_turn::NextTurn;
pub use options::{Decision, Run};
pub use pause::{Pause, StalePause};
pub use report::{End, Report};
pub use runner::Runner;
pub use steering::Steering;

pub(crate) type BoxFuture<'a, T> = std::pin::Pin<Box<dyn Future<Output = T> + Send + 'a>>;
