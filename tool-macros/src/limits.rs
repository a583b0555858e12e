//! Validating a parameter's limits, as far as literals and standard types allow.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{BinOp, Error, Expr, Lit, Result, Type, UnOp};

use crate::options::{Options, literal, ungroup};
use crate::types::{self, Standard};

/// The calls that put a parameter's limits into its schema.
pub fn limits(options: &Options, ty: &Type) -> Result<Vec<TokenStream>> {
    let standard = types::standard(ty);
    let mut calls = Vec::new();
    for name in ["min", "max", "min_len", "max_len", "pattern"] {
        let Some((setting, value)) = options.get(name).zip(options.expression(name)?) else { continue };
        let key = &setting.key;
        if let Some(advice) = standard.and_then(|standard| unsuited(name, standard)) {
            return Err(Error::new(key.span(), format!("`{name}` does not suit this type; {advice}")));
        }
        let digits = number(value);
        let is_well_formed = match name {
            "pattern" => matches!(literal(value), None | Some(Lit::Str(_))),
            "min" | "max" => digits.is_some() || literal(value).is_none(),
            _ => digits.as_ref().map_or(literal(value).is_none(), |digits| digits.parse::<usize>().is_ok()),
        };
        if !is_well_formed {
            return Err(setting.misused());
        }
        if let (Some(Standard::Integer(least, greatest)), Some(size)) = (standard, size(value))
            && (size < least || size > greatest || size.fract() != 0.0)
        {
            return Err(Error::new_spanned(
                value,
                format!("`{name}` must be a whole number that the parameter's type can hold"),
            ));
        }
        calls.push(match (name, digits) {
            // As text, so that a large literal is not taken for an `i32`.
            ("min" | "max", Some(digits)) => quote!(#key(&#digits)),
            ("min" | "max", None) if is_untyped(value) => {
                quote!(#key(&::core::convert::identity::<::core::primitive::i128>(#value)))
            }
            ("min" | "max", None) => quote!(#key(&(#value))),
            _ => quote!(#key(#value)),
        });
    }
    for (low, high) in [("min", "max"), ("min_len", "max_len"), ("min", "default"), ("default", "max")] {
        let value = |name| options.get(name).and_then(|setting| setting.value.as_ref());
        if let Some((low_value, high_value)) = value(low).zip(value(high))
            && size(low_value).zip(size(high_value)).is_some_and(|(low, high)| low > high)
        {
            return Err(Error::new_spanned(
                low_value,
                format!("`{low}` is above `{high}`; lower `{low}`, or raise `{high}`"),
            ));
        }
    }
    Ok(calls)
}

/// What to write instead, if a limit does not suit a type.
fn unsuited(name: &str, standard: Standard) -> Option<&'static str> {
    match (standard, name) {
        (Standard::Integer(..) | Standard::Float, "min" | "max") => None,
        (Standard::Integer(..) | Standard::Float, _) => Some("a number takes `min` and `max`"),
        (Standard::Text, "min" | "max") => Some("a string takes `min_len`, `max_len` and `pattern`"),
        (Standard::Text, _) | (Standard::Collection, "min_len" | "max_len") => None,
        (Standard::Collection, _) => Some("a list or map takes `min_len` and `max_len`"),
        (Standard::Boolean, _) => Some("a `bool` takes no limit"),
    }
}

/// The JSON text of a numeric literal.
fn number(expression: &Expr) -> Option<String> {
    match (ungroup(expression), literal(expression)) {
        (Expr::Unary(unary), _) if matches!(unary.op, UnOp::Neg(_)) => Some(format!("-{}", number(&unary.expr)?)),
        (_, Some(Lit::Int(integer))) => Some(integer.base10_digits().into()),
        (_, Some(Lit::Float(float))) => Some(float.base10_digits().trim_end_matches('.').into()),
        _ => None,
    }
}

/// Whether it is arithmetic on integer literals alone, which the compiler would do in `i32`.
fn is_untyped(expression: &Expr) -> bool {
    match ungroup(expression) {
        Expr::Binary(binary) if matches!(binary.op, BinOp::Shl(_) | BinOp::Shr(_)) => is_untyped(&binary.left),
        Expr::Binary(binary) => is_untyped(&binary.left) && is_untyped(&binary.right),
        Expr::Paren(paren) => is_untyped(&paren.expr),
        Expr::Unary(unary) => is_untyped(&unary.expr),
        other => matches!(literal(other), Some(Lit::Int(integer)) if integer.suffix().is_empty()),
    }
}

fn size(expression: &Expr) -> Option<f64> {
    number(expression)?.parse().ok()
}
