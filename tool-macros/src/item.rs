//! Expanding the item that `#[tool]` is on: a function or an `impl` block.
//!
//! On a mistake the item is still emitted, with a stub in place of its tool, so that there is one
//! error and the editor keeps working.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Error, ImplItem, ItemImpl, Path, Result};

use crate::expand;
use crate::function::{Function, Tool};
use crate::options::{self, Options, Setting};
use crate::parameter;

pub fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    let root = crate_path(&options);
    let options = Options::of_tool(options).and_then(|options| options.crate_path().map(|_| options));
    if let Ok(function) = syn::parse2(item.clone()) {
        return free_function(function, options, &root);
    }
    if let Some((header, body)) = split_impl(&item) {
        return impl_block(header, &body, options, &root);
    }
    let error = Error::new(Span::call_site(), "`#[tool]` goes on a function, or on an `impl` block and its methods");
    TokenStream::from_iter([error.into_compile_error(), item])
}

/// The path to `tool_core`, found even among options that have a mistake.
fn crate_path(options: &TokenStream) -> Path {
    let tokens: Vec<_> = options.clone().into_iter().collect();
    let read = |option: &[TokenTree]| Options::of_tool(option.iter().cloned().collect()).ok()?.crate_path().ok()?;
    tokens.split(|token| token.to_string() == ",").find_map(read).unwrap_or_else(|| syn::parse_quote!(::tool_core))
}

fn free_function(mut function: Function, options: Result<Options>, root: &Path) -> TokenStream {
    let private = quote!(#root::__private);
    let repeated = function.take_options().is_some();
    let item = function.without_our_attributes();
    if let Some(receiver) = function.signature.receiver() {
        let message = if function.has_body() {
            "this is a method, so its `impl` block needs `#[tool]` too"
        } else {
            "a trait only declares this method; put `#[tool]` on an `impl` of the trait, and on the method there"
        };
        return TokenStream::from_iter([Error::new_spanned(receiver, message).into_compile_error(), item]);
    }
    let tool = match options {
        Ok(_) if repeated => Err(Error::new(Span::call_site(), "`#[tool]` is given twice; put all options in one")),
        options => options.and_then(|options| function.check(&options, &private)),
    };
    TokenStream::from_iter([item, expand::function(&function, tool, &private)])
}

/// An `impl` block's header, read as a block with no items, and its body.
fn split_impl(item: &TokenStream) -> Option<(ItemImpl, Group)> {
    let mut tokens: Vec<_> = item.clone().into_iter().collect();
    match tokens.pop()? {
        TokenTree::Group(whole) if whole.delimiter() == Delimiter::None => split_impl(&whole.stream()),
        TokenTree::Group(body) => Some((syn::parse2(quote!(#(#tokens)* {})).ok()?, body)),
        _ => None,
    }
}

fn impl_block(mut header: ItemImpl, body: &Group, options: Result<Options>, root: &Path) -> TokenStream {
    let private = quote!(#root::__private);
    let mut errors: Vec<Error> = options.and_then(|options| only_crate(&options)).err().into_iter().collect();
    let mut tools: Vec<(Function, Tool)> = Vec::new();
    let mut items = TokenStream::new();
    let read = |input: ParseStream| {
        items.extend(input.call(Attribute::parse_inner)?.iter().map(ToTokens::to_token_stream));
        while !input.is_empty() {
            if input.fork().parse::<Function>().is_err() {
                // What is not yet an item is passed on for the compiler to report.
                let is_item = input.fork().parse::<ImplItem>().is_ok();
                items.extend(if is_item {
                    input.parse::<ImplItem>()?.into_token_stream()
                } else {
                    input.parse::<TokenTree>()?.into()
                });
                continue;
            }
            let mut function: Function = input.parse()?;
            let options = function.take_options();
            items.extend(function.without_our_attributes());
            match options.map(|options| method(&function, &options?, &tools, &private)) {
                Some(Ok(tool)) => tools.push((function, tool)),
                Some(Err(error)) => errors.push(error),
                None => errors.extend(unmarked(&function)),
            }
        }
        Ok(())
    };
    let unread = read.parse2(body.stream()).err();
    errors.extend(unread);
    if tools.is_empty() && errors.is_empty() {
        errors.push(Error::new(Span::call_site(), "this block has no tool; put `#[tool]` on each method to expose"));
    }
    let methods = expand::methods(&header, &tools, &private);
    header.brace_token.span = body.delim_span();
    header.items.push(ImplItem::Verbatim(items));
    let errors = errors.into_iter().map(Error::into_compile_error);
    quote!(#(#errors)* #header #methods)
}

/// The error for a method that has our parameter attributes but no `#[tool]`.
fn unmarked(function: &Function) -> Option<Error> {
    let ours =
        function.typed_inputs().flat_map(|input| &input.attrs).find(|attribute| parameter::is_ours(attribute))?;
    Some(Error::new_spanned(ours, "this works only in a tool; put `#[tool]` on the method"))
}

fn only_crate(options: &Options) -> Result<()> {
    let Some(Setting { key, .. }) = options.0.iter().find(|setting| setting.key != "crate") else { return Ok(()) };
    Err(Error::new(key.span(), format!("`{key}` belongs to one tool; move it to a method's `#[tool(...)]`")))
}

fn method(function: &Function, options: &Options, earlier: &[(Function, Tool)], private: &TokenStream) -> Result<Tool> {
    if let Some(setting) = options.get("crate") {
        return Err(Error::new(
            setting.key.span(),
            "`crate` belongs to the whole block; move it to the `impl`'s `#[tool(...)]`",
        ));
    }
    let tool = function.check(options, private)?;
    let is_always = |function: &Function| options::cfgs(&function.attributes).is_empty();
    if is_always(function) && earlier.iter().any(|(function, other)| is_always(function) && other.name == tool.name) {
        let message = format!("two tools are named `{}`; give one another with `#[tool(name = \"...\")]`", tool.name);
        return Err(Error::new(tool.name_span, message));
    }
    Ok(tool)
}
