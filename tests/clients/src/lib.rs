//! Compiles the samples of the manual's page on other clients.

#[cfg(doctest)]
#[doc = include_str!("../../../docs/clients.md")]
mod page {}
