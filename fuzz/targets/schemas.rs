//! A schema, and then any lines, from which the mutator takes pieces.
#![no_main]

// The judge of the providers' documented rules, which shares no code with the library.
#[path = "../../tests/schemas/judge.rs"]
mod judge;

use serde_json::Value;
use tool_core::Dialect::*;
use tool_core::Toolset;
use tool_core_fuzz::echo;

tool_core_fuzz::target!(check);

fn check(first: &str, _: &str) -> Option<()> {
    let tools = Toolset::new().with(echo("echo", serde_json::from_str(first).ok()?)?).unwrap();
    for dialect in [Anthropic, OpenAiChat, OpenAiResponses, Gemini, Bedrock, Mcp] {
        let list = tools.definitions(dialect);
        let json = list.as_json();
        serde_json::from_str::<serde::de::IgnoredAny>(json).expect("a tool list is JSON");
        let value: Value = serde_json::from_str(json).ok()?;
        assert_eq!(judge::broken_rules(dialect, &value), [""; 0], "{dialect:?}: {json}");
        let schema = judge::entries(dialect, &value).remove(0).schema;
        if let Err(error) = jsonschema::draft202012::meta::validate(&schema) {
            panic!("{dialect:?}: {error}: {json}");
        }
    }
    Some(())
}
