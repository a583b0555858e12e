//! Compiles every code sample in the README and the manual.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages! {
    readme: "../README.md",
    temporal: "../docs/temporal.md",
    arguments: "../docs/arguments.md",
    conversations: "../docs/conversations.md",
    providers: "../docs/providers.md",
    testing: "../docs/testing.md",
    history: "../docs/tool-use-ids-were-found-without-tool-result-blocks.md",
    mcp: "../docs/mcp.md",
    macro_page: "../docs/macro.md",
    schemas: "../docs/schemas.md",
    runs: "../docs/runs.md",
    agents: "../docs/agents.md",
    approvals: "../docs/approvals.md",
    journal: "../docs/journal.md",
}
