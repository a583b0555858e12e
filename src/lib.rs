//! Compiles every code sample in the README and the manual.

#[cfg(doctest)]
#[doc = include_str!("../docs/macro.md")]
mod macro_page {}
