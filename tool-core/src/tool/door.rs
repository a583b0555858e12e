//! The one path to a tool: find it, check the arguments, ask the hooks, wait for approval, run.

use std::borrow::Cow;
use std::future::poll_fn;
use std::task::Poll;

use tracing::field::Empty;
use tracing::{Instrument, Span};

use super::decode::Arguments;
use super::defaults::without_defaults;
use super::job::{Job, Terms, Writes, guard, guard_async};
use super::{Call, Context, Hook, Limits, Outcome, Tool, Toolset, Verdict};
use crate::decode::Filled;
use crate::{arguments, text};

const UNAPPROVED: &str = "The tool did not run: it needs an approval, and none was given.";
const NOT_RUN: &str = "The tool did not run, because of an internal error.";

/// A call that may run, once it is approved if it needs that.
pub(crate) struct Admitted<'t, 'a> {
    tool: &'t Tool,
    pub job: Option<Job>,
    context: Option<Context>,
    span: Span,
    /// What the tool will get.
    pub arguments: Cow<'a, str>,
    pub needs_approval: bool,
    /// `None` unless its defaults are written into `arguments`.
    filled: Option<Box<Filled>>,
}

impl<'t, 'a> Admitted<'t, 'a> {
    #[inline(always)]
    fn new(tool: &'t Tool, name: &str, arguments: &'a str, context: Option<Context>) -> Self {
        let span = span(name, context.as_ref());
        Self { tool, job: None, context, span, arguments: arguments.into(), needs_approval: tool.confirm, filled: None }
    }

    pub fn into_owned(self) -> Admitted<'t, 'static> {
        let Self { tool, job, context, span, arguments, needs_approval, filled } = self;
        Admitted { tool, job, context, span, arguments: arguments.into_owned().into(), needs_approval, filled }
    }
}

impl Toolset {
    /// Checks the arguments and runs the tool. Whatever goes wrong is an error outcome.
    ///
    /// A tool that needs approval is refused: see [`call_approved`](Self::call_approved).
    pub fn call<'a>(&'a self, name: &'a str, arguments: &'a str) -> impl Future<Output = Outcome> + Send + 'a {
        self.pass(name, arguments, None, false)
    }

    /// Like [`call`](Self::call), with a context of your own. Make a new one for each call.
    pub async fn call_with(&self, name: &str, arguments: &str, context: Context) -> Outcome {
        self.pass(name, arguments, Some(context), false).await
    }

    /// Like [`call_with`](Self::call_with), for a call that a person has approved.
    pub async fn call_approved(&self, name: &str, arguments: &str, context: Context) -> Outcome {
        self.pass(name, arguments, Some(context), true).await
    }

    async fn pass(&self, name: &str, arguments: &str, context: Option<Context>, approved: bool) -> Outcome {
        let Some(tool) = self.get(name) else { return self.unknown(name, context.as_ref()) };
        let mut call = Admitted::new(tool, name, arguments, context);
        if let Err(refusal) = self.prepare(&mut call, None) {
            return self.close(refusal, &call.span);
        }
        if !call.tool.hooks.is_empty()
            && let Err(refusal) = Box::pin(self.review(&mut call, None)).await
        {
            return refusal;
        }
        if call.needs_approval && !approved { self.unapproved(&call) } else { self.execute(&mut call, None).await }
    }

    /// The answer to a call that lacks the approval it needs.
    pub(crate) fn unapproved(&self, call: &Admitted) -> Outcome {
        self.close(Outcome::error(UNAPPROVED), &call.span)
    }

    /// Takes a call as far as its approval. With `approved`, those arguments are the ones that run.
    pub(crate) async fn admit<'t, 'a>(
        &'t self,
        name: &str,
        arguments: &'a str,
        context: Context,
        approved: Option<&str>,
    ) -> Result<Admitted<'t, 'a>, Outcome> {
        let tool = self.get(name).ok_or_else(|| self.unknown(name, Some(&context)))?;
        let mut call = Admitted::new(tool, name, arguments, Some(context));
        self.prepare(&mut call, approved).map_err(|refusal| self.close(refusal, &call.span))?;
        self.review(&mut call, approved).await?;
        let unseen = call.filled.as_ref().and_then(|filled| filled.unseen.as_ref());
        if let Some(name) = unseen.filter(|_| call.needs_approval && approved.is_none()) {
            let fault =
                format!("\n- `{name}` is missing; the call needs an approval, so it cannot be left to its default");
            return Err(self.close(invalid(&fault), &call.span));
        }
        Ok(call)
    }

    /// Asks the hooks, and checks again any arguments that take the place of those sent.
    async fn review(&self, call: &mut Admitted<'_, '_>, approved: Option<&str>) -> Result<(), Outcome> {
        let hooks = &call.tool.hooks;
        for hook in hooks {
            let arguments = self.consult(&**hook, call).await?;
            self.substitute(call, arguments)?;
        }
        if let Some(approved) = approved.filter(|approved| *approved != call.arguments) {
            self.substitute(call, approved.into())?;
            // The hooks have passed other arguments than the ones that will run.
            for hook in hooks {
                self.consult(&**hook, call).await?;
            }
        }
        Ok(())
    }

    /// Takes a hook's verdict, and returns the arguments as it left them.
    async fn consult(&self, hook: &dyn Hook, call: &mut Admitted<'_, '_>) -> Result<String, Outcome> {
        let context = call.context.get_or_insert_default();
        let mut shown = describe(call.tool, &call.arguments, context);
        let refusal = match guard_async(NOT_RUN, hook.before(&mut shown, context)).instrument(call.span.clone()).await {
            Ok(Verdict::Refuse(reason)) => Outcome::error(format!("The call was refused: {reason}")),
            Err(panic) => panic,
            Ok(verdict) => {
                call.needs_approval |= verdict == Verdict::Ask;
                return Ok(shown.arguments);
            }
        };
        Err(self.close(refusal, &call.span))
    }

    fn substitute(&self, call: &mut Admitted, arguments: String) -> Result<(), Outcome> {
        if arguments == call.arguments {
            return Ok(());
        }
        let bare = call.filled.take().and_then(|old| without_defaults(&arguments, &old.shown, &old.decoded));
        call.arguments = bare.unwrap_or_else(|| arguments.clone()).into();
        // Faults in these would quote what a hook put in, which the model must not see.
        self.prepare(call, Some(&arguments))
            .map_err(|faults| self.close(Outcome::error(NOT_RUN).because(faults.text()), &call.span))
    }

    /// Runs a call, once.
    pub(crate) async fn execute(&self, call: &mut Admitted<'_, '_>, writes: Option<&Writes>) -> Outcome {
        let Some(mut job) = call.job.take() else { return Outcome::error(NOT_RUN) };
        if self.0.trace_content {
            call.span.record("gen_ai.tool.call.arguments", &*call.arguments);
        }
        match poll_fn(|cx| Poll::Ready(job.poll(cx, &call.span))).await {
            Poll::Ready(outcome) if call.tool.hooks.is_empty() => self.close(outcome, &call.span),
            first => Box::pin(self.conclude(call, job, first, writes)).await,
        }
    }

    /// Waits for a job if its first poll left it pending, and shows the hooks its outcome.
    async fn conclude(
        &self,
        call: &mut Admitted<'_, '_>,
        job: Job,
        first: Poll<Outcome>,
        writes: Option<&Writes>,
    ) -> Outcome {
        let Admitted { tool, context, span, arguments, .. } = call;
        let timeout = tool.timeout.unwrap_or(self.0.limits.timeout);
        let terms = Terms { timeout, is_write: !tool.read_only, writes, context: context.as_ref(), span };
        let mut outcome = if let Poll::Ready(outcome) = first { outcome } else { job.finish(terms).await };
        for (hook, context) in tool.hooks.iter().rev().zip(context.iter().cycle()) {
            let (call, is_fatal) = (describe(tool, arguments, context), outcome.is_fatal);
            let withheld = "The tool ran, but its result is withheld because of an internal error.";
            let seen = guard_async(withheld, hook.after(&call, context, outcome));
            outcome = seen.instrument(span.clone()).await.unwrap_or_else(|panic| panic);
            outcome.is_fatal |= is_fatal;
        }
        self.close(outcome, span)
    }

    /// Checks a call's arguments, and decodes them into its job. `earlier` holds the defaults, if it was checked before.
    #[inline(always)]
    fn prepare(&self, call: &mut Admitted, earlier: Option<&str>) -> Result<(), Outcome> {
        let (limits, tool, text, mut values) = (&self.0.limits, call.tool, &*call.arguments, Default::default());
        if tool.is_flat
            && !tool.shows_defaults()
            && text.len() <= limits.argument_bytes
            && limits.argument_depth > 0
            && let Some(values) = arguments::locate(&tool.schema, text, &mut values)
            && let Some(job) =
                guard(NOT_RUN, || (tool.start)(&mut Arguments::new(text, values, &[], false, &mut call.context)))?
        {
            call.job = Some(job);
            return Ok(());
        }
        self.check(call, earlier)
    }

    fn check(&self, call: &mut Admitted, earlier: Option<&str>) -> Result<(), Outcome> {
        let (Limits { argument_bytes, argument_depth, .. }, tool, text) = (self.0.limits, call.tool, &*call.arguments);
        if text.len() > argument_bytes {
            return Err(invalid(&format!("\n- {} bytes is over the limit of {argument_bytes} bytes", text.len())));
        }
        if crate::json::has_half_pair(text) {
            return Err(invalid(&"\n- a string is not valid Unicode: it holds half of a surrogate pair"));
        }
        let check = |text| arguments::check(&tool.schema, text, argument_depth).map_err(|faults| invalid(&faults));
        let mut checked = check(text)?;
        let filled = match tool.shows_defaults() {
            true => guard(NOT_RUN, || tool.with_defaults(&checked.text, earlier))?,
            false => None,
        };
        if let Some(filled) = filled.as_ref().filter(|filled| filled.decoded != checked.text) {
            checked = check(&filled.decoded)?;
        }
        let mut arguments =
            Arguments::new(&checked.text, &checked.values, &tool.decoders, tool.takes_whole, &mut call.context);
        call.job = Some(guard(NOT_RUN, || (tool.start)(&mut arguments))?.ok_or_else(|| invalid(&arguments.faults))?);
        if let Some(filled) = &filled {
            call.arguments = filled.shown.clone().into();
        } else if !std::ptr::eq(&*checked.text, text) {
            call.arguments = checked.text.into_owned().into();
        }
        call.filled = filled.map(Box::new);
        Ok(())
    }

    #[cold]
    fn unknown(&self, name: &str, context: Option<&Context>) -> Outcome {
        let names: Vec<_> = self.iter().map(|tool| crate::definitions::portable_name(tool.name())).collect();
        let nearest = text::by_likeness(name, names.iter().map(|name| &**name));
        let nearest: Vec<_> = nearest.iter().take(5).map(|(_, name)| format!("`{name}`")).collect();
        let advice = if nearest.is_empty() {
            "There are no tools".into()
        } else {
            format!("The nearest are {}", nearest.join(", "))
        };
        let refusal = Outcome::error(format!("Unknown tool `{}`. {advice}.", text::excerpt(name, 128)));
        self.close(refusal, &span(name, context))
    }

    #[inline(always)]
    fn close(&self, mut outcome: Outcome, span: &Span) -> Outcome {
        if outcome.is_error {
            // Before the cut, which could leave half of a secret that is no longer recognised.
            outcome.mask(|text| text);
            span.record("error.type", "tool_error");
        }
        outcome.cut(if outcome.is_error { self.0.limits.error_bytes } else { self.0.limits.result_bytes });
        if self.0.trace_content {
            span.record("gen_ai.tool.call.result", outcome.text());
        }
        outcome
    }
}

fn invalid(faults: &dyn std::fmt::Display) -> Outcome {
    Outcome::error(format!("Invalid arguments; the tool did not run.{faults}"))
}

fn describe(tool: &Tool, arguments: &str, context: &Context) -> Call {
    let (id, key) = (context.id().into(), context.key().into());
    Call { id, key, name: tool.name.clone(), arguments: arguments.into(), read_only: tool.read_only }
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
