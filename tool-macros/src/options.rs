//! Reading `#[tool(...)]` and `#[arg(...)]`.

use std::time::Duration;

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Attribute, Error, Expr, Ident, Lit, LitStr, Meta, Path, Result, Token};

/// Each option, with an example of it.
type Known = [(&'static str, &'static str)];

const TOOL: &Known = &[
    ("name", r#"name = "lookup_order""#),
    ("description", r#"description = "Look up an order.""#),
    ("read_only", "read_only"),
    ("idempotent", "idempotent"),
    ("polled", "polled"),
    ("confirm", "confirm"),
    ("timeout", r#"timeout = "10s""#),
    ("strict", "strict = false"),
    ("crate", "crate = my_crate::tool_core"),
];

const ARG: &Known = &[
    ("default", "default = 10"),
    ("rename", r#"rename = "orderId""#),
    ("min", "min = 1"),
    ("max", "max = 100"),
    ("min_len", "min_len = 1"),
    ("max_len", "max_len = 100"),
    ("pattern", r#"pattern = "^[0-9]+$""#),
    ("flatten", "flatten"),
];

/// One `key` or `key = value`.
pub struct Setting {
    pub key: Ident,
    pub value: Option<Expr>,
    example: &'static str,
}

#[derive(Default)]
pub struct Options(pub Vec<Setting>);

impl Options {
    pub fn of_tool(tokens: TokenStream) -> Result<Self> {
        let mut options = Self::default();
        (|input: ParseStream| options.read(input, "tool", TOOL)).parse2(tokens)?;
        Ok(options)
    }

    pub fn of_parameter(attributes: &[Attribute]) -> Result<Self> {
        let mut options = Self::default();
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("arg")) {
            (|input: ParseStream| options.read(input, "arg", ARG)).parse2(arguments(attribute)?)?;
        }
        Ok(options)
    }

    fn read(&mut self, input: ParseStream, attribute: &str, known: &Known) -> Result<()> {
        while !input.is_empty() {
            let hint = |error: Error| Error::new(error.span(), format!("expected an option, such as `{}`", known[1].1));
            let key = input.call(Ident::parse_any).map_err(hint)?;
            let (_, example) =
                known.iter().find(|(name, _)| key == name).ok_or_else(|| unknown(&key, attribute, known))?;
            if self.0.iter().any(|setting| setting.key == key) {
                return Err(Error::new(key.span(), format!("`{key}` is given twice; remove one")));
            }
            let mut setting = Setting { key, value: None, example };
            if input.parse::<Option<Token![=]>>()?.is_some() {
                setting.value = Some(input.parse().map_err(|_| setting.misused())?);
            }
            if !input.is_empty() && input.parse::<Token![,]>().is_err() {
                let lacks_comma = setting.value.is_some() || input.peek(Ident::peek_any);
                return Err(if lacks_comma { input.error("expected `,` between options") } else { setting.misused() });
            }
            self.0.push(setting);
        }
        Ok(())
    }

    pub fn get(&self, key: &str) -> Option<&Setting> {
        self.0.iter().find(|setting| setting.key == key)
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        let flag = |setting: &Setting| match setting.value.as_ref().map(literal) {
            None => Ok(true),
            Some(Some(Lit::Bool(flag))) => Ok(flag.value),
            _ => Err(Error::new_spanned(&setting.value, format!("write `{key}` alone, or `{key} = false`"))),
        };
        self.get(key).map(flag).transpose()
    }

    pub fn expression(&self, key: &str) -> Result<Option<&Expr>> {
        self.get(key).map(|setting| setting.value.as_ref().ok_or_else(|| setting.misused())).transpose()
    }

    pub fn string(&self, key: &str) -> Result<Option<&LitStr>> {
        let Some(setting) = self.get(key) else { return Ok(None) };
        match setting.value.as_ref().and_then(literal) {
            Some(Lit::Str(text)) => Ok(Some(text)),
            _ => Err(setting.misused()),
        }
    }

    pub fn timeout(&self) -> Result<Option<Duration>> {
        let duration = |text: &LitStr| {
            let duration = humantime::parse_duration(&text.value()).ok().filter(|duration| !duration.is_zero());
            duration.ok_or_else(|| {
                Error::new(text.span(), r#"expected a duration above zero, such as "500ms", "10s" or "2m""#)
            })
        };
        self.string("timeout")?.map(duration).transpose()
    }

    pub fn crate_path(&self) -> Result<Option<Path>> {
        let Some(setting) = self.get("crate") else { return Ok(None) };
        match setting.value.as_ref().map(ungroup) {
            Some(Expr::Path(path)) => Ok(Some(path.path.clone())),
            _ => self.string("crate")?.map(|text| text.parse().map_err(|_| setting.misused())).transpose(),
        }
    }
}

impl Setting {
    pub fn misused(&self) -> Error {
        let message = format!("write `{}` as in `{}`", self.key, self.example);
        match &self.value {
            Some(value) => Error::new_spanned(value, message),
            None => Error::new(self.key.span(), message),
        }
    }
}

fn unknown(key: &Ident, attribute: &str, known: &Known) -> Error {
    let name = key.to_string();
    let likeness = |other: &str| strsim::jaro_winkler(&name, other);
    let names: Vec<_> = known.iter().map(|(name, _)| *name).collect();
    let nearest = names.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|name| likeness(name) > 0.8);
    let advice = match nearest {
        _ if attribute == "arg" && name.starts_with("desc") => {
            "describe a parameter with a `///` comment above it".into()
        }
        _ if ARG.iter().any(|(other, _)| name == *other) => "it goes in `#[arg(...)]` on a parameter".into(),
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => format!("the options are `{}`", names.join("`, `")),
    };
    Error::new(key.span(), format!("`#[{attribute}]` has no option `{key}`; {advice}"))
}

/// What stands between an attribute's parentheses.
pub fn arguments(attribute: &Attribute) -> Result<TokenStream> {
    match &attribute.meta {
        Meta::Path(_) => Ok(TokenStream::new()),
        meta => Ok(meta.require_list()?.tokens.clone()),
    }
}

/// An expression without the invisible group that `macro_rules!` puts around it.
pub fn ungroup(expression: &Expr) -> &Expr {
    match expression {
        Expr::Group(group) => ungroup(&group.expr),
        expression => expression,
    }
}

pub fn literal(expression: &Expr) -> Option<&Lit> {
    match ungroup(expression) {
        Expr::Lit(literal) => Some(&literal.lit),
        _ => None,
    }
}

/// The values of `#[doc = ...]` attributes. One inside `#[cfg_attr]` keeps its condition, as a `#[cfg]`.
pub fn docs(attributes: &[Attribute]) -> Vec<Expr> {
    attributes.iter().flat_map(|attribute| docs_in(&attribute.meta)).collect()
}

fn docs_in(meta: &Meta) -> Vec<Expr> {
    match meta {
        Meta::NameValue(doc) if doc.path.is_ident("doc") => vec![doc.value.clone()],
        Meta::List(list) if list.path.is_ident("cfg_attr") => {
            let mut tokens = list.tokens.clone().into_iter();
            let condition: TokenStream = tokens.by_ref().take_while(|token| token.to_string() != ",").collect();
            let inner = Punctuated::<Meta, Token![,]>::parse_terminated.parse2(tokens.collect()).unwrap_or_default();
            inner.iter().flat_map(docs_in).map(|doc| Expr::Verbatim(quote!(#[cfg(#condition)] #doc))).collect()
        }
        _ => Vec::new(),
    }
}

pub fn cfgs(attributes: &[Attribute]) -> Vec<Attribute> {
    attributes.iter().filter(|attribute| attribute.path().is_ident("cfg")).cloned().collect()
}
