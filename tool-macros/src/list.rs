//! `tools![...]`: a table of tools whose names are checked at compile time.

use proc_macro2::{TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::parse::{Parse, ParseStream};
use syn::spanned::Spanned;
use syn::{Attribute, Error, Path, Result, Token};

pub struct List {
    root: TokenTree,
    entries: Vec<(Vec<Attribute>, Path)>,
}

impl Parse for List {
    fn parse(input: ParseStream) -> Result<Self> {
        let root = input.parse()?;
        input.parse::<Token![;]>()?;
        let entries =
            input.parse_terminated(|input| Ok((input.call(Attribute::parse_outer)?, input.parse()?)), Token![,]);
        let message = "expected names of `#[tool]` functions, separated by commas; add a value by `.with(value)`";
        Ok(Self { root, entries: entries.map_err(|error| Error::new(error.span(), message))?.into_iter().collect() })
    }
}

impl List {
    pub fn expand(&self) -> TokenStream {
        let root = &self.root;
        let private = quote!(#root::__private);
        let entries = self.entries.iter().enumerate();
        let rows = entries
            .clone()
            .map(|(index, (cfgs, path))| quote!(#(#cfgs)* (#index, <#path as #private::Declared>::TOOL)));
        let repeats = entries.map(|(index, (_, path))| {
            let message = "an earlier tool has this name; remove one, or rename it with `#[tool(name = \"...\")]`";
            quote_spanned!(path.span()=> #index => ::core::panic!(#message),)
        });
        let slots = 2 * self.entries.len() + 1;
        quote! {{
            const __TOOLS: &[(::core::primitive::usize, &#private::Declaration)] = &[#(#rows),*];
            const _: () = match #private::first_repeat::<#slots>(__TOOLS) { #(#repeats)* _ => {} };
            #private::toolset(__TOOLS)
        }}
    }
}
