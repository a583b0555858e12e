//! Checking, repairing and trimming histories.

mod bedrock;
mod check;
mod damage;
mod forms;
mod judge;
mod recordings;
mod repair;
mod runner;
mod shapes;
mod trim;
