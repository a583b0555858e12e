//! Compiling a pattern with the smallest engine that can run it.

use regex_lite::RegexBuilder;

use super::Reader;
use crate::schema::pattern::{Engine, Pattern, for_regex_lite};
use crate::text;

/// The memory that a compiled pattern may take, with the work for it: first for a usual one, last for any.
const SIZES: [(usize, usize); 3] = [(1 << 13, 500), (1 << 17, 5_000), (1 << 21, 50_000)];
/// Matching may visit all of a compiled pattern for each byte of text. Visiting this much of it is one unit of work.
const VISITED: usize = 1 << 11;

impl Reader<'_> {
    pub(super) fn pattern(&mut self, source: &str) -> Result<Pattern, String> {
        let what = || format!("the pattern `{}`", text::excerpt(source, 200));
        let (engine, memory) = match self.compile_lite(source)? {
            Ok(compiled) => compiled,
            Err(reason) => self.compile_full(source, &what(), &reason)?,
        };
        Ok(Pattern { source: source.into(), engine, work: memory / VISITED })
    }

    /// The engine and the memory that it may take. The inner error says why `regex-lite` cannot run the pattern.
    fn compile_lite(&mut self, source: &str) -> Result<Result<(Engine, usize), String>, String> {
        self.spend(source.len())?;
        let written = match for_regex_lite(source, self.schema.origin) {
            Ok(written) => written,
            Err(reason) => return Ok(Err(reason.into())),
        };
        for (memory, work) in SIZES {
            self.spend(work + written.len())?;
            match RegexBuilder::new(&written).size_limit(memory).build() {
                Ok(regex) => return Ok(Ok((Engine::Lite(regex), memory))),
                Err(error) if error.to_string().contains("size limit") => {}
                Err(error) => return Ok(Err(error.to_string())),
            }
        }
        Ok(Err("it is too large".into()))
    }

    #[cfg(feature = "jsonschema")]
    fn compile_full(&mut self, source: &str, what: &str, reason: &str) -> Result<(Engine, usize), String> {
        let [_, (medium, _), (large, work)] = SIZES;
        self.spend(work)?;
        let Some((validator, backtracks)) = crate::schema::validator::for_pattern(source) else {
            let reason = format!("{reason}, and the `jsonschema` crate cannot compile it either");
            return self.gap(what, Some(reason)).map(|()| (Engine::None, 0));
        };
        self.backtracks |= backtracks;
        Ok((Engine::Full(validator.into()), if backtracks { large } else { medium }))
    }

    #[cfg(not(feature = "jsonschema"))]
    fn compile_full(&mut self, _: &str, what: &str, reason: &str) -> Result<(Engine, usize), String> {
        let reason = format!("{reason}. If it is valid, it needs the `jsonschema` feature of tool-core");
        self.gap(what, Some(reason)).map(|()| (Engine::None, 0))
    }
}
