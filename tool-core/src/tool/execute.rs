//! Executing a prepared call: running the tool and its `after` hooks, and finalizing the outcome.

use std::future::poll_fn;
use std::task::Poll;

use tracing::{Instrument, Span};

use super::job::{Job, JobOptions};
use super::panics::catch_panic_async;
use super::prepare::INTERNAL_ERROR;
use super::{BackgroundWrites, Call, Context, Outcome, PreparedCall, Toolset};

const UNAPPROVED: &str = "The tool did not run: it needs an approval, and none was given.";
const WITHHELD: &str = "The tool ran, but its result is withheld because of an internal error.";

impl Toolset {
    /// Checks the arguments and runs the tool. Whatever goes wrong is an error outcome.
    ///
    /// A tool that needs approval is refused: see [`call_approved`](Self::call_approved).
    pub fn call<'a>(&'a self, name: &'a str, arguments: &'a str) -> impl Future<Output = Outcome> + Send + 'a {
        self.dispatch(name, arguments, None, false)
    }

    /// Like [`call`](Self::call), with a context of your own. Make a new one for each call.
    pub async fn call_with(&self, name: &str, arguments: &str, context: Context) -> Outcome {
        self.dispatch(name, arguments, Some(context), false).await
    }

    /// Like [`call_with`](Self::call_with), for a call that a person has approved.
    pub async fn call_approved(&self, name: &str, arguments: &str, context: Context) -> Outcome {
        self.dispatch(name, arguments, Some(context), true).await
    }

    /// Prepares and executes a call whose approval is already decided.
    async fn dispatch(&self, name: &str, arguments: &str, context: Option<Context>, approved: bool) -> Outcome {
        let Some((place, tool)) = self.locate(name) else { return self.unknown_tool(name, context.as_ref()) };
        let mut call = PreparedCall::new((place, tool), name, arguments, context);
        if let Err(refusal) = self.decode_arguments(&mut call, None) {
            return self.finalize(refusal, &call.span);
        }
        // Boxed, to keep this future small for the usual call, which has no hooks.
        if !tool.hooks.is_empty()
            && let Err(refusal) = Box::pin(self.run_before_hooks(&mut call, None)).await
        {
            return self.finalize(refusal, &call.span);
        }
        if call.needs_approval && !approved { self.unapproved(&call) } else { self.execute(&mut call, None).await }
    }

    /// The answer to a call that lacks the approval it needs.
    pub(crate) fn unapproved(&self, call: &PreparedCall) -> Outcome {
        self.finalize(Outcome::error(UNAPPROVED), &call.span)
    }

    /// Runs a call, once. A write that outlives its call is added to `writes`.
    pub(crate) async fn execute(&self, call: &mut PreparedCall<'_>, writes: Option<&BackgroundWrites>) -> Outcome {
        let Some(mut job) = call.job.take() else { return Outcome::error(INTERNAL_ERROR) };
        if self.0.trace_content {
            call.span.record("gen_ai.tool.call.arguments", &*call.arguments);
        }
        match poll_fn(|cx| Poll::Ready(job.poll(cx, &call.span))).await {
            Poll::Ready(outcome) if self.tool_of(call).hooks.is_empty() => self.finalize(outcome, &call.span),
            first_poll => Box::pin(self.wait_and_run_after_hooks(call, job, first_poll, writes)).await,
        }
    }

    async fn wait_and_run_after_hooks(
        &self,
        call: &mut PreparedCall<'_>,
        job: Job,
        first_poll: Poll<Outcome>,
        writes: Option<&BackgroundWrites>,
    ) -> Outcome {
        let tool = self.tool_of(call);
        let PreparedCall { context, span, .. } = &*call;
        let timeout = tool.timeout.unwrap_or(self.0.limits.timeout);
        let options = JobOptions {
            timeout,
            grace: self.0.limits.grace,
            is_write: !tool.read_only,
            writes,
            context: context.as_ref(),
            span,
        };
        let outcome = if let Poll::Ready(outcome) = first_poll { outcome } else { job.wait(options).await };
        self.run_after_hooks(call, outcome).await
    }

    /// Takes an outcome that did not come from a tool's own function through the `after` hooks and the limits.
    pub(crate) async fn finish(&self, name: &str, arguments: &str, context: Context, outcome: Outcome) -> Outcome {
        // If the tool is gone, so are its hooks, and the result may hold what they would have taken out.
        let Some(tool) = self.locate(name) else { return Outcome::error(WITHHELD) };
        self.run_after_hooks(&mut PreparedCall::new(tool, name, arguments, Some(context)), outcome).await
    }

    async fn run_after_hooks(&self, call: &mut PreparedCall<'_>, mut outcome: Outcome) -> Outcome {
        let tool = self.tool_of(call);
        let PreparedCall { context, span, arguments, .. } = call;
        for hook in tool.hooks.iter().rev() {
            let context = context.get_or_insert_default();
            let (call, is_fatal) = (Call::new(tool, arguments, context), outcome.is_fatal);
            let after = catch_panic_async(WITHHELD, hook.after(&call, context, outcome));
            outcome = after.instrument(span.clone()).await.unwrap_or_else(|panic| panic);
            outcome.is_fatal |= is_fatal;
        }
        self.finalize(outcome, span)
    }

    /// The last step for every outcome: masks its secrets, cuts it to the limit and records it in the span.
    #[inline(always)]
    pub(super) fn finalize(&self, mut outcome: Outcome, span: &Span) -> Outcome {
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
