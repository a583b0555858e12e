//! Preparing a call: finding its tool, checking its arguments and running the `before` hooks.

use std::borrow::Cow;

use tracing::field::Empty;
use tracing::{Instrument, Span};

use super::decode::Arguments;
use super::defaults::without_defaults;
use super::job::Job;
use super::panics::{catch_panic, catch_panic_async};
use super::{Call, Context, Hook, Limits, Outcome, Tool, Toolset, Verdict};
use crate::decode::Filled;
use crate::{arguments, text};

pub(crate) const INVALID_ARGUMENTS: &str = "Invalid arguments; the tool did not run.";
pub(crate) const INTERNAL_ERROR: &str = "The tool did not run, because of an internal error.";

/// A call that has passed its checks and hooks. It may be executed once it has any approval that it needs.
pub(crate) struct PreparedCall<'a> {
    /// The tool's place in the toolset that prepared the call.
    pub(super) place: usize,
    pub job: Option<Job>,
    pub context: Option<Context>,
    pub(super) span: Span,
    /// What the tool will get.
    pub arguments: Cow<'a, str>,
    pub needs_approval: bool,
    /// `None` unless its defaults are written into `arguments`.
    filled: Option<Box<Filled>>,
}

impl<'a> PreparedCall<'a> {
    #[inline(always)]
    pub(super) fn new((place, tool): (usize, &Tool), name: &str, arguments: &'a str, context: Option<Context>) -> Self {
        let span = span(name, context.as_ref());
        Self {
            place,
            job: None,
            context,
            span,
            arguments: arguments.into(),
            needs_approval: tool.confirm,
            filled: None,
        }
    }

    pub fn into_owned(self) -> PreparedCall<'static> {
        let Self { place, job, context, span, arguments, needs_approval, filled } = self;
        PreparedCall { place, job, context, span, arguments: arguments.into_owned().into(), needs_approval, filled }
    }

    /// Runs one `before` hook, and returns the arguments as it left them.
    async fn run_before_hook(&mut self, tool: &Tool, hook: &dyn Hook) -> Result<String, Outcome> {
        let context = self.context.get_or_insert_default();
        let mut call = Call::new(tool, &self.arguments, context);
        match catch_panic_async(INTERNAL_ERROR, hook.before(&mut call, context)).instrument(self.span.clone()).await? {
            Verdict::Refuse(reason) => return Err(Outcome::error(format!("The call was refused: {reason}"))),
            Verdict::Ask => self.needs_approval = true,
            Verdict::Allow => {}
        }
        Ok(call.arguments)
    }
}

impl Toolset {
    #[inline(always)]
    pub(super) fn tool_of(&self, call: &PreparedCall) -> &Tool {
        &self.0.tools[call.place]
    }

    /// Does all that comes before a call's approval. If it has one already, the `approved` arguments are what runs.
    pub(crate) async fn prepare<'a>(
        &self,
        name: &str,
        arguments: &'a str,
        context: Context,
        approved: Option<&str>,
    ) -> Result<PreparedCall<'a>, Outcome> {
        let tool = self.locate(name).ok_or_else(|| self.unknown_tool(name, Some(&context)))?;
        let mut call = PreparedCall::new(tool, name, arguments, Some(context));
        self.decode_arguments(&mut call, approved).map_err(|refusal| self.finalize(refusal, &call.span))?;
        self.run_before_hooks(&mut call, approved).await.map_err(|refusal| self.finalize(refusal, &call.span))?;
        if call.needs_approval
            && approved.is_none()
            && let Some(name) = call.filled.as_ref().and_then(|filled| filled.unknown_default.as_ref())
        {
            let fault =
                format!("\n- `{name}` is missing; the call needs an approval, so it cannot be left to its default");
            return Err(self.finalize(invalid(&fault), &call.span));
        }
        Ok(call)
    }

    /// Runs the hooks in order. Arguments that a hook or an approval puts in place of those sent are checked again.
    pub(super) async fn run_before_hooks(
        &self,
        call: &mut PreparedCall<'_>,
        approved: Option<&str>,
    ) -> Result<(), Outcome> {
        let tool = self.tool_of(call);
        for hook in &tool.hooks {
            let arguments = call.run_before_hook(tool, &**hook).await?;
            self.replace_arguments(call, arguments)?;
        }
        if let Some(approved) = approved.filter(|approved| *approved != call.arguments) {
            self.replace_arguments(call, approved.into())?;
            // The hooks have not seen these arguments. They may still refuse them, but no longer change them.
            for hook in &tool.hooks {
                call.run_before_hook(tool, &**hook).await?;
            }
        }
        Ok(())
    }

    fn replace_arguments(&self, call: &mut PreparedCall, arguments: String) -> Result<(), Outcome> {
        if arguments == call.arguments {
            return Ok(());
        }
        let bare = call.filled.take().and_then(|old| without_defaults(&arguments, &old.shown, &old.decoded));
        call.arguments = bare.unwrap_or_else(|| arguments.clone()).into();
        // The faults would quote what a hook put in, which the model must not see.
        self.decode_arguments(call, Some(&arguments))
            .map_err(|faults| Outcome::error(INTERNAL_ERROR).because(faults.text()))
    }

    /// Checks a call's arguments, and decodes them into its job. Defaults that are in `earlier` keep their values.
    #[inline(always)]
    pub(super) fn decode_arguments(&self, call: &mut PreparedCall, earlier: Option<&str>) -> Result<(), Outcome> {
        let (limits, tool, text, mut values) =
            (&self.0.limits, self.tool_of(call), &*call.arguments, Default::default());
        // The shortcut: decoding scalars enforces their whole schema, so the checker runs only if that fails.
        if tool.is_flat
            && !tool.shows_defaults()
            && text.len() <= limits.argument_bytes
            && limits.argument_depth > 0
            && let Some(values) = arguments::locate(&tool.schema, text, &mut values)
            && let Some(job) = catch_panic(INTERNAL_ERROR, || {
                (tool.start)(&mut Arguments::new(text, values, &[], false, &mut call.context))
            })?
        {
            call.job = Some(job);
            return Ok(());
        }
        self.check_and_decode(call, earlier)
    }

    fn check_and_decode(&self, call: &mut PreparedCall, earlier: Option<&str>) -> Result<(), Outcome> {
        let (Limits { argument_bytes, argument_depth, .. }, tool, text) =
            (self.0.limits, self.tool_of(call), &*call.arguments);
        if text.len() > argument_bytes {
            return Err(invalid(&format!("\n- {} bytes is over the limit of {argument_bytes} bytes", text.len())));
        }
        if crate::json::has_half_pair(text) {
            return Err(invalid(&"\n- a string is not valid Unicode: it holds half of a surrogate pair"));
        }
        let check = |text| arguments::check(&tool.schema, text, argument_depth).map_err(|faults| invalid(&faults));
        let mut checked = check(text)?;
        let filled = match tool.shows_defaults() {
            true => catch_panic(INTERNAL_ERROR, || tool.with_defaults(&checked.text, earlier))?,
            false => None,
        };
        if let Some(filled) = filled.as_ref().filter(|filled| filled.decoded != checked.text) {
            checked = check(&filled.decoded)?;
        }
        let mut arguments =
            Arguments::new(&checked.text, &checked.values, &tool.decoders, tool.takes_whole, &mut call.context);
        call.job = Some(
            catch_panic(INTERNAL_ERROR, || (tool.start)(&mut arguments))?.ok_or_else(|| invalid(&arguments.faults))?,
        );
        if let Some(filled) = &filled {
            call.arguments = filled.shown.clone().into();
        } else if !std::ptr::eq(&*checked.text, text) {
            call.arguments = checked.text.into_owned().into();
        }
        call.filled = filled.map(Box::new);
        Ok(())
    }

    #[cold]
    pub(super) fn unknown_tool(&self, name: &str, context: Option<&Context>) -> Outcome {
        let names: Vec<_> = self.iter().map(|tool| crate::definitions::portable_name(tool.name())).collect();
        let nearest = text::by_likeness(name, names.iter().map(|name| &**name));
        let nearest: Vec<_> = nearest.iter().take(5).map(|(_, name)| format!("`{name}`")).collect();
        let advice = if nearest.is_empty() {
            "There are no tools".into()
        } else {
            format!("The nearest are {}", nearest.join(", "))
        };
        let refusal = Outcome::error(format!("Unknown tool `{}`. {advice}.", text::excerpt(name, 128)));
        self.finalize(refusal, &span(name, context))
    }
}

fn invalid(faults: &dyn std::fmt::Display) -> Outcome {
    Outcome::error(format!("{INVALID_ARGUMENTS}{faults}"))
}

#[inline(always)]
fn span(name: &str, context: Option<&Context>) -> Span {
    tracing::info_span!(
        "execute_tool",
        otel.name = format!("execute_tool {}", text::to_name(name, 128)),
        gen_ai.operation.name = "execute_tool",
        gen_ai.tool.name = text::prefix(name, 128),
        "gen_ai.tool.type" = "function",
        gen_ai.tool.call.id = context.map(Context::id),
        gen_ai.tool.call.arguments = Empty,
        gen_ai.tool.call.result = Empty,
        "error.type" = Empty,
    )
}
