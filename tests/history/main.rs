//! Checking, repairing and trimming histories.

mod bedrock;
mod built_in;
mod check;
mod damage;
mod forms;
mod judge;
mod recordings;
mod repair;
mod runner;
mod shapes;
mod stored;
mod transcripts;
mod trim;
mod view;
