//! The loop as a user sees it, judged by counted side effects and by the requests as sent.

mod approvals;
mod basics;
mod cancellation;
mod endings;
mod events;
mod example;
mod hooks;
mod judge;
mod limits;
mod results;
mod scheduling;
mod simulation;
mod spans;
mod stored;
mod support;
