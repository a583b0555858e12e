//! The loop as a user sees it, judged by counted side effects and by the requests as sent.

mod agents;
mod approvals;
mod basics;
mod cancellation;
mod defaults;
mod endings;
mod events;
mod example;
mod failures;
mod hooks;
mod judge;
mod limits;
mod pool;
mod results;
mod runtimes;
mod scheduling;
mod simulation;
mod spans;
mod stored;
mod support;
