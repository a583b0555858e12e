//! Compiles every code sample in the README and the manual.

#[cfg(doctest)]
#[doc = include_str!("../docs/schemas.md")]
mod schemas_page {}

#[cfg(doctest)]
#[doc = include_str!("../docs/arguments.md")]
mod arguments_page {}
