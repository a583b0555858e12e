//! The journal as a user sees it, judged by side effects counted in a file of their own and by the requests.

mod approvals;
mod cuts;
mod damage;
mod disk;
mod endings;
mod file;
mod fixture;
#[path = "../runs/judge.rs"]
mod judge;
mod kills;
#[path = "../runs/pool.rs"]
mod pool;
mod reports;
mod resuming;
mod story;
mod support;
mod syncs;
mod team;
