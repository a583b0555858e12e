//! One parameter of a tool, checked.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Attribute, Error, Expr, Ident, Lit, Pat, PatType, Result, Type};

use crate::options::{self, Options, literal, ungroup};
use crate::types::{self, Conversion};
use crate::{limits, spans};

pub struct Parameter {
    pub cfgs: Vec<Attribute>,
    pub name: String,
    pub name_span: Span,
    pub docs: Vec<Expr>,
    /// The variable that generated code decodes it into.
    pub variable: Ident,
    pub conversion: Conversion,
    pub flatten: bool,
    /// Whether it is, or by its spelling could be, the `Context`.
    pub may_be_context: bool,
    pub is_context: bool,
    /// The default's expression, and how it was written.
    pub default: Option<(TokenStream, String)>,
    pub limits: Vec<TokenStream>,
}

/// Whether an attribute on a parameter is ours to read, and must not reach the compiler.
pub fn is_ours(attribute: &Attribute) -> bool {
    ["doc", "arg", "serde", "schemars"].iter().any(|name| attribute.path().is_ident(name))
}

impl Parameter {
    pub fn new(input: &PatType, index: usize, private: &TokenStream) -> Result<Self> {
        input.attrs.iter().try_for_each(reject_derive_attribute)?;
        let options = Options::of_parameter(&input.attrs)?;
        let variable = format_ident!("__argument{index}", span = Span::mixed_site());
        let conversion = types::conversion(&input.ty, &variable, private)?;
        let (target, is_reference) = match types::bare(&input.ty) {
            Type::Reference(reference) => (&*reference.elem, true),
            ty => (ty, false),
        };
        // A `Context` taken by value may well be the user's own type, so only its schema can tell.
        let is_named_context = types::name(target).is_some_and(|name| name == "Context");
        let is_context = is_named_context && is_reference;
        if let Some(setting) = options.0.first().filter(|_| is_context) {
            return Err(Error::new(
                setting.key.span(),
                "the context is not in the schema, so it takes no `#[arg]`; remove it",
            ));
        }

        let flatten = options.flag("flatten")?.unwrap_or(false);
        if let Some(other) = options.0.iter().find(|setting| flatten && setting.key != "flatten") {
            let message = format!(
                "`{}` cannot go with `flatten`; use serde and schemars attributes on the type's fields",
                other.key
            );
            return Err(Error::new(other.key.span(), message));
        }
        let (name, name_span) = match (options.string("rename")?, &*input.pat) {
            (Some(name), _) if name.value().is_empty() => {
                return Err(Error::new(name.span(), "a name cannot be empty"));
            }
            (Some(name), _) => (name.value(), name.span()),
            (None, Pat::Ident(pattern)) => (pattern.ident.unraw().to_string(), pattern.ident.span()),
            (None, pattern) if flatten || is_context => (format!("_{index}"), pattern.span()),
            (None, pattern) => {
                let message =
                    "the model needs a name for this parameter; write `name: Type` and take it apart in the body";
                return Err(Error::new_spanned(pattern, message));
            }
        };
        Ok(Self {
            cfgs: options::cfgs(&input.attrs),
            name,
            name_span,
            docs: options::docs(&input.attrs),
            variable,
            flatten,
            may_be_context: is_named_context || (is_reference && types::standard(target).is_none()),
            is_context,
            default: options.get("default").map(|setting| default(setting, &input.ty, private)),
            limits: limits::limits(&options, &input.ty)?,
            conversion,
        })
    }
}

fn reject_derive_attribute(attribute: &Attribute) -> Result<()> {
    let Some(name) = ["serde", "schemars"].into_iter().find(|name| attribute.path().is_ident(name)) else {
        return Ok(());
    };
    let inside = options::arguments(attribute).unwrap_or_default().into_iter().next().map(|token| token.to_string());
    let advice = match inside.as_deref().unwrap_or_default() {
        "default" => "use `#[arg(default)]` or `#[arg(default = ...)]`",
        "rename" => "use `#[arg(rename = \"...\")]`",
        "flatten" => "use `#[arg(flatten)]`",
        "range" => "use `#[arg(min = ..., max = ...)]`",
        "length" => "use `#[arg(min_len = ..., max_len = ...)]`",
        "regex" | "pattern" => "use `#[arg(pattern = \"...\")]`",
        "description" | "title" => "use a `///` comment; `#[arg(...)]` has the other options",
        _ => "use `#[arg(...)]`, or put it on a field of a struct and take that with `#[arg(flatten)]`",
    };
    Err(Error::new_spanned(attribute, format!("`#[{name}]` does not work on a parameter; {advice}")))
}

fn default(setting: &options::Setting, ty: &Type, private: &TokenStream) -> (TokenStream, String) {
    let Some(value) = &setting.value else {
        let source = if types::name(ty).is_some_and(|name| name == "Option") { "None" } else { "" };
        return (quote_spanned!(setting.key.span()=> ::core::default::Default::default()), source.into());
    };
    let text = |value: &Expr| {
        let private = spans::at(private, value.span());
        matches!(literal(value), Some(Lit::Str(_)))
            .then(|| quote_spanned!(value.span()=> #private::from_literal(#value)))
    };
    let some = |inner| quote_spanned!(value.span()=> ::core::option::Option::Some(#inner));
    let expression = match ungroup(value) {
        _ if types::name(ty).is_none_or(|name| name != "Option") => text(value),
        Expr::Call(call) if call.func.to_token_stream().to_string() == "Some" => {
            call.args.first().and_then(text).map(some)
        }
        _ => text(value).map(some),
    };
    let source = value.to_token_stream().to_string().replace(" :: ", "::");
    (expression.unwrap_or_else(|| value.to_token_stream()), source)
}
