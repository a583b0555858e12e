//! Giving generated tokens their hygiene and their place in error messages.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};

/// A variable that the user's code cannot name.
pub fn local(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

/// The same path, reported at `span`.
pub fn at(path: &TokenStream, span: Span) -> TokenStream {
    let place = |mut token: TokenTree| {
        token.set_span(if token.to_string() == "$crate" { token.span() } else { span });
        token
    };
    path.clone().into_iter().map(place).collect()
}
