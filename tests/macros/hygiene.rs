//! Generated code among `cfg`, other macros and the user's own names.

use serde_json::json;
use tool_core::{Toolset, tool, tools};

use crate::{answer, names, schema};

#[tokio::test]
async fn cfg_is_carried_from_functions_parameters_and_list_entries() {
    /// Off.
    #[tool]
    #[cfg(not(test))]
    fn pick(missing: Missing) {}
    /// On.
    #[tool]
    #[cfg(test)]
    fn pick(#[cfg(not(test))] n: Missing, #[cfg(test)] n: u8, #[cfg(not(test))] other: &Missing, m: u8) -> u8 {
        n - m
    }
    let tools = tools![
        #[cfg(not(test))]
        missing,
        #[cfg(not(test))]
        pick,
        #[cfg(test)]
        pick
    ];
    assert_eq!(schema(&tools)["required"], json!(["n", "m"]));
    assert_eq!(answer(&tools, "pick", json!({ "n": 3, "m": 1 })).await, "2");
}

#[tokio::test]
async fn cfg_is_carried_from_blocks_and_methods() {
    struct Shop;
    #[tool]
    #[cfg(not(test))]
    impl Missing {}
    #[tool]
    impl Shop {
        /// Off.
        #[tool]
        #[cfg(not(test))]
        fn pick(&self, missing: Missing) {}
        /// On.
        #[cfg(test)]
        #[tool]
        fn pick(&self, #[cfg(not(test))] missing: Missing) -> u8 {
            1
        }
    }
    let tools = Toolset::new().with(Shop).unwrap();
    assert_eq!((names(&tools), &*answer(&tools, "pick", json!({})).await), (vec!["pick"], "1"));
}

#[allow(dead_code, non_upper_case_globals)]
#[no_implicit_prelude]
mod shadowed {
    struct Result;
    struct Option;
    struct String;
    struct Vec;
    struct Some;
    struct None;
    struct Ok;
    struct Err;
    mod core {}
    mod std {}
    mod tool_core {}
    const item: u8 = 7;

    /// Count.
    #[::tool_core::tool(timeout = "1s")]
    pub async fn count(#[arg(default = "ab")] text: &str, tags: &[&str], #[arg(default = item)] n: u8) -> usize {
        text.len() + tags.len() + n as usize
    }

    pub struct Shop;

    #[::tool_core::tool]
    impl Shop {
        /// Measure.
        #[tool]
        fn measure(&self, text: ::std::option::Option<&str>) -> usize {
            text.map_or(0, str::len)
        }
    }

    pub fn all() -> ::tool_core::Toolset {
        ::tool_core::tools![count].with(Shop).unwrap()
    }
}

#[tokio::test]
async fn the_users_own_result_option_and_string_change_nothing() {
    assert_eq!(answer(&shadowed::all(), "count", json!({ "tags": ["a"] })).await, "10");
    assert_eq!(answer(&shadowed::all(), "measure", json!({ "text": "abc" })).await, "3");
}

#[tokio::test]
async fn a_users_own_type_named_result_is_a_value() {
    #[derive(serde::Serialize)]
    struct Result<T>(T);
    /// Score.
    #[tool]
    fn score() -> Result<u8> {
        Result(3)
    }
    assert_eq!(answer(&tools![score], "score", json!({})).await, "3");
}

#[tokio::test]
async fn the_crate_may_be_reached_through_a_re_export() {
    mod facade {
        pub use tool_core as inner;
    }
    /// Echo.
    #[facade::inner::tool(crate = facade::inner)]
    fn echo(text: &str) -> &str {
        text
    }
    assert_eq!(answer(&facade::inner::tools![echo], "echo", json!({ "text": "a" })).await, "a");
}

#[test]
fn descriptions_may_come_from_macros_constants_and_block_comments() {
    const ABOUT: &str = "From a constant.";
    #[doc = concat!("Joined ", 1, ".")]
    #[tool]
    fn joined(#[doc = concat!("A ", "flag.")] _flag: bool) {}
    #[tool]
    #[doc = include_str!("description.txt")]
    fn included() {}
    #[tool(description = ABOUT)]
    fn constant() {}
    /**
     * In a
     * block.
     */
    #[tool]
    fn block() {}
    let tools = tools![joined, included, constant, block];
    let descriptions: Vec<_> = tools.iter().map(tool_core::Tool::description).collect();
    assert_eq!(descriptions, ["Joined 1.", "Read from a file.", ABOUT, "In a\nblock."]);
    assert_eq!(schema(&tools)["properties"]["_flag"]["description"], "A flag.");
}

#[tokio::test]
async fn macro_rules_may_supply_every_part_of_a_tool() {
    macro_rules! make {
        ($visibility:vis $function:ident, $name:literal, $about:expr, $parameter:ident: $type:ty = $default:expr, $body:block) => {
            #[tool(name = $name, description = $about)]
            $visibility fn $function(#[arg(default = $default)] $parameter: $type) -> usize $body
        };
    }
    macro_rules! mark {
        ($($item:item)*) => { $(#[tool] $item)* };
    }
    macro_rules! list {
        ($($tool:path),*) => { tools![$($tool),*] };
    }
    struct Shop;
    make!(pub size, "length", "Measure.", text: &str = "abc", { text.len() });
    mark! {
        /// One.
        fn one() -> u8 { 1 }
        impl Shop {
            /// Two.
            #[tool]
            fn two(&self) -> u8 { 2 }
        }
    }
    let tools = list![size, one].with(Shop).unwrap();
    for (name, text) in [("one", "1"), ("two", "2"), ("length", "3")] {
        assert_eq!(answer(&tools, name, json!({})).await, text);
    }
}

#[tokio::test]
async fn a_tool_may_share_its_name_with_a_parameter_a_module_or_a_crate() {
    mod search {
        /// Search.
        #[tool_core::tool]
        pub fn search(search: u8) -> u8 {
            search
        }
    }
    /// Parse a URL.
    #[tool]
    fn url(text: &str) -> Result<String, ::url::ParseError> {
        ::url::Url::parse(text).map(String::from)
    }
    let tools = tools![search::search, url];
    assert_eq!(answer(&tools, "search", json!({ "search": 1 })).await, "1");
    assert_eq!(answer(&tools, "url", json!({ "text": "a:b" })).await, "a:b");
}

#[tokio::test]
async fn one_use_brings_the_function_and_its_tool() {
    use shadowed::count as tally;
    assert_eq!((names(&tools![tally]), tally("a", &[], 1).await), (vec!["count"], 2));
}

#[tokio::test]
async fn a_users_own_path_is_not_taken_for_the_standard_one() {
    #[derive(Clone, serde::Deserialize, schemars::JsonSchema)]
    struct Path {
        points: Vec<u8>,
    }
    /// Count a path's points.
    #[tool_core::tool]
    fn count(path: &Path) -> usize {
        path.points.len()
    }
    assert_eq!(tool_core::tools![count].call("count", r#"{"path":{"points":[1,2]}}"#).await.text(), "2");
}
