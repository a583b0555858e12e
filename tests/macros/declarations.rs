//! Mistakes that the compiler cannot judge, found when a toolset is built.

use tool_core::{Toolset, tool, tools};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Code(String);

#[test]
#[should_panic(expected = "tool `find`: parameter `code`: the pattern `[a-` cannot be used")]
fn a_bad_pattern_panics() {
    /// Find.
    #[tool]
    fn find(#[arg(pattern = "[a-")] code: String) -> String {
        code
    }
    let _ = tools![find];
}

#[test]
#[should_panic(expected = "tool `find`: parameter `code`: `min` does not suit its type")]
fn a_limit_that_does_not_suit_a_newtype_panics() {
    /// Find.
    #[tool]
    fn find(#[arg(min = 1)] code: Code) -> String {
        code.0
    }
    let _ = tools![find];
}

#[test]
#[should_panic(expected = "tool `find`: parameter `page`: its limits cross each other")]
fn constant_limits_that_cross_panic() {
    /// Find.
    #[tool]
    fn find(#[arg(min = u8::MAX, max = 1)] page: u8) -> u8 {
        page
    }
    let _ = tools![find];
}

#[test]
#[should_panic(expected = "tool `find`: parameter `code`: its default breaks its limits")]
fn a_default_that_its_own_limits_refuse_panics() {
    /// Find.
    #[tool]
    fn find(#[arg(default = "abc", max_len = 2)] code: String) -> String {
        code
    }
    let _ = tools![find];
}

#[test]
#[should_panic(expected = "tool `find`: two parameters are named `a`")]
fn parameters_under_cfg_that_share_a_name_panic() {
    /// Find.
    #[tool]
    fn find(
        a: u8,
        #[cfg(test)]
        #[arg(rename = "a")]
        b: u8,
    ) -> u8 {
        a + b
    }
    let _ = tools![find];
}

#[test]
#[should_panic(expected = "tool `find`: parameter `call`: the context is not in the schema")]
fn an_option_on_the_context_under_an_alias_panics() {
    type Call = tool_core::Context;
    /// Find.
    #[tool]
    fn find(#[arg(default)] call: &Call) -> String {
        call.id().into()
    }
    let _ = tools![find];
}

#[test]
#[should_panic(expected = "tool `find`: its description is blank")]
fn a_blank_constant_description_panics() {
    const BLANK: &str = " ";
    #[tool(description = BLANK)]
    fn find() {}
    let _ = tools![find];
}

#[test]
fn a_methods_mistake_is_an_error_from_with() {
    struct Shop;
    #[tool]
    impl Shop {
        /// Find.
        #[tool]
        fn find(&self, #[arg(max = f64::NAN)] price: f64) -> f64 {
            price
        }
    }
    let error = Toolset::new().with(Shop).unwrap_err();
    assert_eq!(error.to_string(), "tool `find`: parameter `price`: `max` is NaN, which is not a finite number");
}

#[test]
fn a_limit_that_crosses_its_types_own_is_an_error() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Percent(#[schemars(range(max = 100))] u8);

    macro_rules! refused {
        ($type:ty, $($limit:tt)*) => {{
            struct Shop;
            #[tool]
            impl Shop {
                /// Find.
                #[tool]
                fn find(#[arg($($limit)*)] _value: $type) {}
            }
            let error = Toolset::new().with(Shop).unwrap_err().to_string();
            assert!(error.ends_with("`_value`: its limits cross each other, or those of its type"), "{error}");
        }};
    }
    assert_eq!(Percent(1).0, 1);
    refused!(u8, min = u16::MAX);
    refused!(Option<Percent>, min = 101);
    refused!(std::num::NonZeroU8, max = 0);
    refused!([u8; 2], min_len = 3);
    refused!(Option<String>, min_len = usize::MAX, max_len = 1);
}
