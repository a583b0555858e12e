//! The macros of `tool-core`. Depend on that crate, which re-exports them.

mod expand;
mod function;
mod item;
mod limits;
mod list;
mod options;
mod parameter;
mod spans;
mod types;

use proc_macro::TokenStream;

/// Makes a tool of a function, or of the `#[tool]` methods of an `impl` block.
///
/// The doc comments of the function and its parameters are what the model reads. The function
/// stays an ordinary function.
///
/// | In `#[tool(...)]` | |
/// |---|---|
/// | `name = "..."` | The tool's name, in place of the function's |
/// | `description = ...` | A `&str` constant, in place of the doc comment |
/// | `read_only` | It changes nothing, so its calls may overlap |
/// | `idempotent` | Calling it twice has the effect of calling it once |
/// | `polled` | It is meant to be called again and again, so the guard against repeats leaves it alone |
/// | `confirm` | Each call needs an approval |
/// | `timeout = "10s"` | The time for one call |
/// | `strict`, `strict = false` | First claim on the strict budget, or none |
/// | `crate = path` | Where `tool_core` is, if it was renamed or re-exported |
///
/// | In `#[arg(...)]` on a parameter | |
/// |---|---|
/// | `default = expression`, `default` | Its value when it is left out |
/// | `rename = "..."` | Its name in the schema |
/// | `min`, `max` | The range of a number |
/// | `min_len`, `max_len` | The length of a string, list or map |
/// | `pattern = "..."` | A regular expression that a string must match |
/// | `flatten` | Its type is the whole argument object |
#[proc_macro_attribute]
pub fn tool(options: TokenStream, item: TokenStream) -> TokenStream {
    item::expand(options.into(), item.into()).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn list(input: TokenStream) -> TokenStream {
    syn::parse_macro_input!(input as list::List).expand().into()
}
