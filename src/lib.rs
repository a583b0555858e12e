//! Compiles every code sample in the README and the manual.
