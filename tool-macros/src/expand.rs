//! Printing a checked tool: a table that describes it, and a closure that starts it.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Generics, ItemImpl, Result, ReturnType};

use crate::function::{Function, Tool};
use crate::options;
use crate::parameter::Parameter;
use crate::spans::{at, local};
use crate::types;

/// The struct that shares a function's name and carries its tool, or a stub beside the error.
pub fn function(function: &Function, tool: Result<Tool>, private: &TokenStream) -> TokenStream {
    let (visibility, ident) = (&function.visibility, &function.signature.ident);
    let (table, start, error) = match tool {
        Ok(tool) => {
            let table = signature(&tool, output(function, private), private);
            (table, start(function, &tool, ident, private), TokenStream::new())
        }
        Err(error) => {
            let stub = Tool { name: ident.unraw().to_string(), ..Tool::stub() };
            (signature(&stub, None, private), quote!(::core::option::Option::None), error.into_compile_error())
        }
    };
    let (cfgs, arguments) = (options::cfgs(&function.attributes), local("__arguments"));
    // This span silences lints on the name, which the function already gets.
    let mut name = ident.clone();
    name.set_span(Span::mixed_site().located_at(ident.span()));
    quote! {
        #error

        #(#cfgs)*
        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        #visibility struct #name {}

        #(#cfgs)*
        #[automatically_derived]
        #[allow(deprecated)]
        impl #private::Declared for #name {
            const TOOL: &'static #private::Declaration = &#private::Declaration {
                signature: #table,
                start: |#arguments| { #start },
            };
        }
    }
}

pub fn methods(header: &ItemImpl, tools: &[(Function, Tool)], private: &TokenStream) -> TokenStream {
    let (this, arguments) = (local("__this"), local("__arguments"));
    let owner = header.trait_.as_ref().map_or_else(|| quote!(Self), |(path, _)| quote!(<Self as #path>));
    let entries = tools.iter().map(|(function, tool)| {
        let (cfgs, ident) = (options::cfgs(&function.attributes), &function.signature.ident);
        let table = signature(tool, output(function, private), private);
        let start = start(function, tool, quote!(#owner::#ident), private);
        quote!(#(#cfgs)* #private::method(#this, const { &#table }, |#this, #arguments| { #start }))
    });
    let (ty, cfgs) = (&header.self_ty, options::cfgs(&header.attrs));
    let mut generics = header.generics.clone();
    if !generics.params.is_empty() || ty.to_token_stream().to_string().contains("'_") {
        generics.make_where_clause().predicates.push(syn::parse_quote!(Self: #private::Shared));
    }
    let (generics, _, bounds) = generics.split_for_impl();
    // `table` assumes that the state can be shared, and `for` keeps the compiler from checking that
    // there. State that cannot be is then one error, at this call.
    let table = at(&quote!(<Self as #private::Methods>::table), ty.span());
    quote! {
        #(#cfgs)*
        #[automatically_derived]
        #[allow(deprecated)]
        impl #generics #private::Methods for #ty #bounds {
            fn tools(#this: #private::Arc<Self>) -> #private::Built {
                #table(&#this)
            }

            fn table(#this: &#private::Arc<Self>) -> #private::Built where for<'__any> Self: #private::Shared {
                ::core::convert::From::from([#(#entries),*])
            }
        }
    }
}

fn signature(tool: &Tool, output: Option<TokenStream>, private: &TokenStream) -> TokenStream {
    let Tool { name, docs, read_only, idempotent, polled, confirm, .. } = tool;
    let timeout = option(tool.timeout.map(|timeout| {
        let (seconds, nanoseconds) = (timeout.as_secs(), timeout.subsec_nanos());
        quote!(::core::time::Duration::new(#seconds, #nanoseconds))
    }));
    let (strict, output) = (option(tool.strict), option(output));
    let parameters = tool.parameters.iter().map(|parameter| row(parameter, private));
    quote! {
        #private::Signature {
            name: #name,
            docs: &[#(#docs),*],
            parameters: &[#(#parameters),*],
            read_only: #read_only,
            idempotent: #idempotent,
            polled: #polled,
            confirm: #confirm,
            timeout: #timeout,
            strict: #strict,
            output: #output,
        }
    }
}

/// A closure that gives the schema of what the function returns on success, if that has one.
fn output(function: &Function, private: &TokenStream) -> Option<TokenStream> {
    let ReturnType::Type(_, ty) = &function.signature.output else { return None };
    let is_wanted = cfg!(feature = "output-schemas") && can_repeat(ty.to_token_stream(), &function.signature.generics);
    let probe = local("__probe");
    is_wanted.then(|| {
        quote!(|| {
            use #private::choices::*;
            let #probe = #private::Probe::<#ty>::NEW;
            (&&&(&#probe).__shape().success(#probe)).__schema()
        })
    })
}

/// Whether a return type can be written outside its function: it has no `impl`, no macro that may
/// hide one, and none of the function's lifetimes.
fn can_repeat(ty: TokenStream, generics: &Generics) -> bool {
    ty.into_iter().all(|token| match token {
        TokenTree::Group(group) => can_repeat(group.stream(), generics),
        TokenTree::Ident(word) => word != "impl" && generics.lifetimes().all(|own| own.lifetime.ident != word),
        TokenTree::Punct(mark) => mark.as_char() != '!',
        TokenTree::Literal(_) => true,
    })
}

fn row(parameter: &Parameter, private: &TokenStream) -> TokenStream {
    let Parameter { cfgs, name, docs, flatten, limits, .. } = parameter;
    let (owned, refinement, value) = (&parameter.conversion.owned, local("__refinement"), local("__value"));
    let default = parameter.default.as_ref().map(|(default, source)| {
        quote! {
            use #private::choices::*;
            let #value: #owned = #default;
            (&#private::probe(&#value)).__default(#refinement, &#value, #source);
        }
    });
    let refine =
        (default.is_some() || !limits.is_empty()).then(|| quote!(|#refinement| { #default #(#refinement.#limits;)* }));
    let refine = option(refine);
    quote! {
        #(#cfgs)*
        #private::Parameter {
            name: #name,
            docs: &[#(#docs),*],
            flatten: #flatten,
            describe: <#owned as #private::Param>::describe,
            refine: #refine,
        }
    }
}

/// Decodes every parameter, so that all faults are found, and wraps the call in a job.
fn start(function: &Function, tool: &Tool, callee: impl ToTokens, private: &TokenStream) -> TokenStream {
    let (arguments, this, value) = (local("__arguments"), local("__this"), local("__value"));
    let decode = tool.parameters.iter().map(|Parameter { cfgs, variable, conversion, default, .. }| {
        let owned = &conversion.owned;
        let default = default.iter().map(|(default, _)| default);
        quote! {
            #(#cfgs)*
            let #variable = #(if #arguments.skip_absent() {
                let #value: #owned = #default;
                ::core::option::Option::Some(#value)
            } else)* {
                <#owned as #private::Param>::take(#arguments)
            };
        }
    });
    let unwrap =
        tool.parameters.iter().map(|Parameter { cfgs, variable, .. }| quote!(#(#cfgs)* let #variable = #variable?;));
    let lent = tool.parameters.iter().map(|Parameter { cfgs, conversion, .. }| {
        let argument = &conversion.argument;
        quote!(#(#cfgs)* #argument)
    });
    let receiver = tool.receiver.iter();
    let share = tool.receiver.as_ref().map(|_| quote!(let #this = ::core::clone::Clone::clone(#this);));
    let call = quote!(#callee(#(#receiver,)* #(#lent),*));

    let name = function.signature.ident.span();
    let job = at(private, name);
    let job = if function.signature.asyncness.is_some() {
        let body = send(function, &quote!(#call.await), private);
        quote_spanned!(name=> #job::Job::future(async move { #body }))
    } else {
        let body = send(function, &call, private);
        quote_spanned!(name=> #job::Job::blocking(move || { #body }))
    };
    quote!(#(#decode)* #(#unwrap)* #share ::core::option::Option::Some(#job))
}

/// Turns what `call` returns into an outcome, by its type.
fn send(function: &Function, call: &TokenStream, private: &TokenStream) -> TokenStream {
    // Spelling decides only where a missing trait is reported: on the `T` or the `E` of a `Result<T, E>`.
    let error_span = |place| match &function.signature.output {
        ReturnType::Type(_, ty) => {
            let is_result = types::name(ty).is_some_and(|name| name == "Result");
            let ty = types::argument(ty, place).filter(|_| is_result).unwrap_or(ty);
            types::name(ty).map_or_else(|| ty.span(), Ident::span)
        }
        ReturnType::Default => function.signature.ident.span(),
    };
    let (output, [value, error]) = (local("__output"), [0, 1].map(|place| Ident::new("returned__", error_span(place))));
    quote! {
        use #private::choices::*;
        match #call {
            #output => match (&#private::probe(&#output)).__shape().split(#output) {
                ::core::result::Result::Ok(#value) => (&#private::probe(&#value)).__value().send(#value),
                ::core::result::Result::Err(#error) => (&&&#private::probe(&#error)).__error().send(#error),
            }
        }
    }
}

fn option(value: Option<impl ToTokens>) -> TokenStream {
    value.map_or_else(|| quote!(::core::option::Option::None), |value| quote!(::core::option::Option::Some(#value)))
}
