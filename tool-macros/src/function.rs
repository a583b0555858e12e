//! One tool function: reading it without its body, and checking its declaration.

use std::time::Duration;

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{
    Attribute, Error, Expr, FnArg, GenericParam, Lit, PatType, Receiver, ReceiverKind, Result, ReturnType, Safety,
    Signature, Type, Visibility,
};

use crate::options::{self, Options, literal};
use crate::parameter::{self, Parameter};
use crate::{spans, types};

/// A function whose body is left as tokens, so that a half-typed one still passes through.
pub struct Function {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub signature: Signature,
    body: TokenTree,
}

pub struct Tool {
    pub name: String,
    pub name_span: Span,
    pub docs: Vec<Expr>,
    pub read_only: bool,
    pub idempotent: bool,
    pub polled: bool,
    pub confirm: bool,
    pub timeout: Option<Duration>,
    pub strict: Option<bool>,
    /// The argument for `self`, given an `Arc<Self>` named `__this`.
    pub receiver: Option<TokenStream>,
    pub parameters: Vec<Parameter>,
}

impl Parse for Function {
    fn parse(input: ParseStream) -> Result<Self> {
        let (attributes, visibility) = (input.call(Attribute::parse_outer)?, input.parse()?);
        Ok(Self { attributes, visibility, signature: input.parse()?, body: input.parse()? })
    }
}

impl Function {
    /// Takes out the `#[tool]` attributes, and returns the options of the first.
    pub fn take_options(&mut self) -> Option<Result<Options>> {
        let is_tool =
            |attribute: &mut Attribute| attribute.path().segments.last().is_some_and(|last| last.ident == "tool");
        match &self.attributes.extract_if(.., is_tool).collect::<Vec<_>>()[..] {
            [] => None,
            [only] => Some(options::arguments(only).and_then(Options::of_tool)),
            [_, second, ..] => {
                Some(Err(Error::new_spanned(second, "`#[tool]` is given twice; put all options in one")))
            }
        }
    }

    pub fn has_body(&self) -> bool {
        matches!(self.body, TokenTree::Group(_))
    }

    /// Every input but `self`.
    pub fn typed_inputs(&self) -> impl Iterator<Item = &PatType> {
        self.signature
            .inputs
            .iter()
            .filter_map(|input| if let FnArg::Typed(typed) = input { Some(typed) } else { None })
    }

    /// The function as the compiler should see it.
    pub fn without_our_attributes(&self) -> TokenStream {
        let Self { attributes, visibility, body, .. } = self;
        let mut signature = self.signature.clone();
        for input in &mut signature.inputs {
            let (FnArg::Receiver(Receiver { attrs, .. }) | FnArg::Typed(PatType { attrs, .. })) = input;
            attrs.retain(|attribute| !parameter::is_ours(attribute));
        }
        quote!(#(#attributes)* #visibility #signature #body)
    }

    pub fn check(&self, options: &Options, private: &TokenStream) -> Result<Tool> {
        let signature = &self.signature;
        if let Safety::Unsafe(keyword) = &signature.safety {
            return Err(Error::new(
                keyword.span,
                "a model cannot uphold an `unsafe` contract; call this from a safe function",
            ));
        }
        if let Some(generic) =
            signature.generics.params.iter().find(|generic| !matches!(generic, GenericParam::Lifetime(_)))
        {
            let message = "a tool cannot be generic, as it has one schema; name the type, or make it a method of a generic `impl`";
            return Err(Error::new_spanned(generic, message));
        }
        if let ReturnType::Type(_, ty) = &signature.output
            && matches!(types::bare(ty), Type::Never(_))
        {
            return Err(Error::new_spanned(ty, "every call needs an answer; return `()` or a `Result`"));
        }
        let (name, name_span) = self.name(options)?;
        let parameters = self.typed_inputs().enumerate().map(|(index, input)| Parameter::new(input, index, private));
        let parameters = parameters.collect::<Result<Vec<_>>>()?;
        check_together(&parameters)?;
        Ok(Tool {
            name,
            name_span,
            docs: self.description(options)?,
            read_only: options.flag("read_only")?.unwrap_or(false),
            idempotent: options.flag("idempotent")?.unwrap_or(false),
            polled: options.flag("polled")?.unwrap_or(false),
            confirm: options.flag("confirm")?.unwrap_or(false),
            timeout: options.timeout()?,
            strict: options.flag("strict")?,
            receiver: signature.receiver().map(receiver).transpose()?,
            parameters,
        })
    }

    fn name(&self, options: &Options) -> Result<(String, Span)> {
        let (given, ident) = (options.string("name")?, &self.signature.ident);
        let (name, span) =
            given.map_or_else(|| (ident.unraw().to_string(), ident.span()), |name| (name.value(), name.span()));
        let is_legal = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
        let rule = match name.len() {
            _ if !is_legal => "starts with a letter or `_`, and has only ASCII letters, digits, `_` and `-`".into(),
            length @ 65.. => format!("has at most 64 characters, and this has {length}"),
            _ => return Ok((name, span)),
        };
        let advice = if given.is_some() { "" } else { "; set another with `#[tool(name = \"...\")]`" };
        Err(Error::new(span, format!("a tool's name {rule}{advice}")))
    }

    fn description(&self, options: &Options) -> Result<Vec<Expr>> {
        let given = options.expression("description")?;
        let docs = given.map_or_else(|| options::docs(&self.attributes), |text| vec![text.clone()]);
        if docs.iter().all(|doc| matches!(literal(doc), Some(Lit::Str(text)) if text.value().trim().is_empty())) {
            let place = given.map_or_else(|| self.signature.ident.to_token_stream(), ToTokens::to_token_stream);
            let message = "a tool needs a description; add a `///` comment that says what it does and when to use it";
            return Err(Error::new_spanned(place, message));
        }
        Ok(docs)
    }
}

fn receiver(receiver: &Receiver) -> Result<TokenStream> {
    let this = spans::local("__this");
    let is_mutable = match &receiver.kind {
        ReceiverKind::Reference(_, _, mutability) => Some(mutability.is_some()),
        ReceiverKind::Typed(_, ty) => match types::bare(ty) {
            Type::Reference(reference) => Some(reference.mutability.is_some()),
            ty if types::name(ty).is_some_and(|name| name == "Arc") => return Ok(quote!(#this)),
            _ => None,
        },
        _ => None,
    };
    match is_mutable {
        Some(false) => Ok(quote!(&#this)),
        Some(true) => Err(Error::new_spanned(
            receiver,
            "calls share their state; take `&self`, and keep what changes in a `Mutex` or an atomic",
        )),
        None => {
            Err(Error::new_spanned(receiver, "a tool is called many times, so it cannot consume `self`; take `&self`"))
        }
    }
}

/// Checks the parameters against each other. Those under `#[cfg]` may never be compiled together, and are skipped.
fn check_together(parameters: &[Parameter]) -> Result<()> {
    let listed: Vec<_> =
        parameters.iter().filter(|parameter| parameter.cfgs.is_empty() && !parameter.is_context).collect();
    for (index, parameter) in listed.iter().enumerate() {
        if listed[..index].iter().any(|earlier| earlier.name == parameter.name) {
            let message = format!(
                "two parameters are named `{}`; give one another with `#[arg(rename = \"...\")]`",
                parameter.name
            );
            return Err(Error::new(parameter.name_span, message));
        }
    }
    let Some(whole) = listed.iter().position(|parameter| parameter.flatten) else { return Ok(()) };
    let mut others =
        listed.iter().enumerate().filter(|(index, other)| *index != whole && (other.flatten || !other.may_be_context));
    let Some((_, other)) = others.next() else { return Ok(()) };
    let message = format!("`{}` is the whole argument object; make this a field of its type", listed[whole].name);
    Err(Error::new(other.name_span, message))
}

impl Tool {
    /// A tool that stands in for one with a mistake.
    pub fn stub() -> Self {
        Self {
            name: String::new(),
            name_span: Span::call_site(),
            docs: Vec::new(),
            read_only: false,
            idempotent: false,
            polled: false,
            confirm: false,
            timeout: None,
            strict: None,
            receiver: None,
            parameters: Vec::new(),
        }
    }
}
