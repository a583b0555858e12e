//! What a type's spelling says: whether it borrows, and which standard type it is.

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, GenericArgument, PathArguments, Result, Type};

use crate::spans::at;

/// How a parameter is decoded, and then handed to the function.
pub struct Conversion {
    pub owned: TokenStream,
    pub argument: TokenStream,
}

/// Text with an escape in it cannot be borrowed from JSON, so a reference is decoded owned and then borrowed.
pub fn conversion(ty: &Type, value: &Ident, private: &TokenStream) -> Result<Conversion> {
    let is_optional =
        |(name, inner): &(&Ident, &Type)| *name == "Option" && (is_reference(inner) || lent_item(inner).is_some());
    let option = wrapper(ty).filter(is_optional);
    let inner = option.map_or(ty, |(_, inner)| inner);
    let mut owned = match lent_item(inner) {
        Some(item) => list_of(&target(item, private)?, inner, private),
        None => target(inner, private)?,
    };
    if option.is_some() {
        owned = quote_spanned!(ty.span()=> ::core::option::Option<#owned>);
    }
    let argument = match (option.is_some(), is_reference(inner), lent_item(inner).is_some()) {
        (false, false, false) => quote!(#value),
        (false, true, false) => quote!(&#value),
        (false, false, true) => quote!(#private::lend_all(&#value)),
        (false, true, true) => quote!(&#private::lend_all(&#value)),
        (true, _, false) => quote!(#private::lend_some(&#value)),
        (true, false, true) => quote!(#value.as_deref().map(#private::lend_all)),
        (true, true, true) => quote!(#value.as_deref().map(#private::lend_all).as_deref()),
    };
    Ok(Conversion { owned, argument })
}

fn is_reference(ty: &Type) -> bool {
    matches!(bare(ty), Type::Reference(_))
}

/// The `&T` of `&[&T]` or `Vec<&T>`.
fn lent_item(ty: &Type) -> Option<&Type> {
    let item = match bare(ty) {
        Type::Reference(reference) if reference.mutability.is_none() => match bare(&reference.elem) {
            Type::Slice(slice) => &*slice.elem,
            _ => return None,
        },
        _ => wrapper(ty).filter(|(name, _)| *name == "Vec")?.1,
    };
    is_reference(item).then_some(item)
}

fn list_of(item: &TokenStream, written: &Type, private: &TokenStream) -> TokenStream {
    let private = at(private, written.span());
    quote_spanned!(written.span()=> #private::Vec<#item>)
}

/// The owned type that a reference can be borrowed from.
fn target(ty: &Type, private: &TokenStream) -> Result<TokenStream> {
    let Type::Reference(reference) = bare(ty) else { return plain(ty) };
    if reference.mutability.is_some() {
        let advice = match name(&reference.elem) {
            Some(name) if name == "Context" => "take `&Context`",
            _ => "take the value itself, as in `mut name: String`",
        };
        return Err(Error::new_spanned(ty, format!("a tool cannot take `&mut`; {advice}")));
    }
    if let Some(lifetime) = reference.lifetime.as_ref().filter(|lifetime| lifetime.ident == "static") {
        return Err(Error::new_spanned(lifetime, "an argument lives only as long as its call; remove `'static`"));
    }
    Ok(match bare(&reference.elem) {
        Type::Slice(slice) => list_of(&plain(&slice.elem)?, ty, private),
        Type::Path(path) if path.path.is_ident("str") => at(&quote!(#private::String), path.span()),
        target if name(target).is_some_and(|name| name == "Path") => {
            // `PathBuf`, unless it is the user's own `Path`.
            let target = plain(target)?;
            quote_spanned!(target.span()=> <#target as ::std::borrow::ToOwned>::Owned)
        }
        target => plain(target)?,
    })
}

/// A type that holds no reference, with its lifetimes made `'static`.
fn plain(ty: &Type) -> Result<TokenStream> {
    fn visit(tokens: TokenStream, ty: &Type) -> Result<TokenStream> {
        let mut after_tick = false;
        let each = tokens.into_iter().map(|token| {
            let is_lifetime =
                std::mem::replace(&mut after_tick, matches!(&token, TokenTree::Punct(p) if p.as_char() == '\''));
            match token {
                TokenTree::Ident(word) if is_lifetime => Ok(Ident::new("static", word.span()).into()),
                TokenTree::Ident(word) if word == "impl" || word == "dyn" => Err(Error::new_spanned(
                    ty,
                    format!(
                        "a tool cannot take `{word} Trait`, as it has no one schema; name a type, such as `String`"
                    ),
                )),
                TokenTree::Punct(mark) if mark.as_char() == '&' => Err(Error::new_spanned(
                    ty,
                    "a reference cannot be lent from this deep; use an owned type, such as `String`",
                )),
                TokenTree::Group(old) => {
                    let mut group = Group::new(old.delimiter(), visit(old.stream(), ty)?);
                    group.set_span(old.span());
                    Ok(group.into())
                }
                token => Ok(token),
            }
        });
        each.collect()
    }
    visit(ty.to_token_stream(), ty)
}

/// A type without parentheses, or the invisible group that `macro_rules!` puts around it.
pub fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(paren) => bare(&paren.elem),
        ty => ty,
    }
}

/// The last name in a type's path.
pub fn name(ty: &Type) -> Option<&Ident> {
    let Type::Path(path) = bare(ty) else { return None };
    path.path.segments.last().map(|segment| &segment.ident)
}

/// The name and first argument of a type such as `Option<T>`.
pub fn wrapper(ty: &Type) -> Option<(&Ident, &Type)> {
    name(ty).zip(argument(ty, 0))
}

/// One of the types between a type's angle brackets.
pub fn argument(ty: &Type, place: usize) -> Option<&Type> {
    let Type::Path(path) = bare(ty) else { return None };
    let PathArguments::AngleBracketed(generics) = &path.path.segments.last()?.arguments else { return None };
    let GenericArgument::Type(inner) = generics.args.get(place)? else { return None };
    Some(inner)
}

/// A standard type, as far as limits care.
#[derive(Clone, Copy, PartialEq)]
pub enum Standard {
    /// With its least and greatest values.
    Integer(f64, f64),
    Float,
    Text,
    Collection,
    Boolean,
}

/// What a type is under any references and `Option`, if it is a standard one.
pub fn standard(ty: &Type) -> Option<Standard> {
    match (bare(ty), wrapper(ty)) {
        (Type::Reference(reference), _) => return standard(&reference.elem),
        (Type::Slice(_) | Type::Array(_), _) => return Some(Standard::Collection),
        (_, Some((name, inner))) if name == "Option" => return standard(inner),
        _ => {}
    }
    let name = name(ty)?.to_string();
    let bits = |sign: char| match name.strip_prefix(sign)? {
        "size" => Some(64),
        width => width.parse().ok().filter(|bits| [8, 16, 32, 64, 128].contains(bits)),
    };
    match name.as_str() {
        "f32" | "f64" => Some(Standard::Float),
        "String" | "str" => Some(Standard::Text),
        "Vec" | "VecDeque" | "HashSet" | "BTreeSet" | "HashMap" | "BTreeMap" => Some(Standard::Collection),
        "bool" => Some(Standard::Boolean),
        _ => {
            let unsigned = bits('u').map(|bits| Standard::Integer(0.0, 2_f64.powi(bits) - 1.0));
            unsigned.or(bits('i').map(|bits| Standard::Integer(-(2_f64.powi(bits - 1)), 2_f64.powi(bits - 1) - 1.0)))
        }
    }
}
