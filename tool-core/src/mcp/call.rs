//! One served call, from its request to its reply.

use std::pin::pin;
use std::sync::Arc;

use rmcp::model::{CallToolRequestParams, CallToolResponse, InputRequiredResult, ProgressNotificationParam};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use serde_json::Value;
use tokio::sync::mpsc;

use super::approval::{self, Question, Sent};
use super::{Server, TIME_TO_NOTIFY, rounding, verbatim};
use crate::tool::BackgroundWrites;
use crate::{Context, Outcome, Tool};

const BUSY: &str = "Not started: the server is busy with other calls.";
const CANCELLED: &str = "The call was cancelled.";
const CANNOT_ASK: &str = "The tool did not run: it needs an approval, and this client cannot ask for one.";
const NO_CALLER: &str = "The tool did not run: the caller is not known.";
const ROUNDED: &str = "The tool did not run: a number may have lost digits on its way here. Send it as a string.";

/// How many messages of progress wait for a slow client. More are dropped.
const PROGRESS_BACKLOG: usize = 256;

type CallRequest = RequestContext<RoleServer>;

/// Why a call ends without the tool's own result.
enum NotRun {
    Refused(Outcome),
    NeedsApproval(InputRequiredResult),
}

impl From<Outcome> for NotRun {
    fn from(refusal: Outcome) -> Self {
        Self::Refused(refusal)
    }
}

impl Server {
    pub(super) async fn answer(
        &self,
        call: CallToolRequestParams,
        request: &CallRequest,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(tool) = self.tools.get(&call.name) else {
            return Err(ErrorData::invalid_params(self.tools.call(&call.name, "").await.text().to_owned(), None));
        };
        let (progress, messages) = mpsc::channel(PROGRESS_BACKLOG);
        let work = async {
            let ended = self.dispatch(tool, call, request, progress.clone()).await;
            // A tool may keep its context, so the channel does not close by itself.
            drop(progress.send(None).await);
            ended
        };
        let revision = request.protocol_version().unwrap_or_default();
        Ok(match tokio::join!(work, report(messages, request)).0 {
            Ok(outcome) | Err(NotRun::Refused(outcome)) => {
                self.listing.result(tool, &outcome, &revision, self.is_verbatim).into()
            }
            Err(NotRun::NeedsApproval(question)) => question.into(),
        })
    }

    async fn dispatch(
        &self,
        tool: &Tool,
        call: CallToolRequestParams,
        request: &CallRequest,
        progress: mpsc::Sender<Option<String>>,
    ) -> Result<Outcome, NotRun> {
        let caller = self.find_caller.map(|find| find(&request.extensions).ok_or_else(|| Outcome::error(NO_CALLER)));
        let parsed = call.arguments.unwrap_or_default();
        let written = verbatim::text(&parsed);
        let is_as_written = written.is_some();
        let arguments = written.unwrap_or_else(|| Value::Object(parsed).to_string());
        let sent = Sent { name: tool.name().into(), arguments, caller: caller.transpose()? };
        let answered =
            call.request_state.map(|token| self.questions.take_approved(&token, &sent, call.input_responses.as_ref()));
        let (key, approved) = answered.transpose()?.map(|question| (question.key, question.checked)).unzip();

        let values = self.values.iter().chain(sent.caller.as_ref().map(|caller| &caller.value)).cloned().collect();
        let context = Context::of_call(request.id.to_string(), key.unwrap_or_else(crate::random::key), values)
            .on_progress(move |message| drop(progress.try_send(Some(message))));

        let ready = async {
            let prepared =
                self.tools.prepare(&sent.name, &sent.arguments, context.clone(), approved.as_deref()).await?;
            if !is_as_written && rounding::affects_arguments(&sent.arguments, &prepared.arguments) {
                return Err(Outcome::error(ROUNDED).into());
            }
            if prepared.needs_approval && approved.is_none() {
                self.approve(&sent, &prepared.arguments, context.key(), request).await?;
            }
            let permit = Arc::clone(&self.permits).acquire_owned();
            let permit = tokio::time::timeout(self.tools.current_limits().timeout, permit).await;
            Ok::<_, NotRun>((prepared, permit.ok().and_then(Result::ok).ok_or_else(|| Outcome::error(BUSY))?))
        };
        let (mut prepared, permit) = until_cancelled(ready, request, &context).await??;

        let writes = BackgroundWrites::holding(permit);
        let mut running = pin!(self.tools.execute(&mut prepared, Some(&writes)));
        Ok(match until_cancelled(&mut running, request, &context).await {
            Err(_) if !tool.is_read_only() => running.await,
            Ok(outcome) | Err(outcome) => outcome,
        })
    }

    async fn approve(&self, sent: &Sent, checked: &str, key: &str, request: &CallRequest) -> Result<(), NotRun> {
        if !approval::can_ask(request) {
            return if self.host_confirms { Ok(()) } else { Err(Outcome::error(CANNOT_ASK).into()) };
        }
        if request.protocol_version().is_none_or(|revision| revision.has_initialize()) {
            return Ok(approval::ask_now(request, &sent.name, checked).await?);
        }
        Err(NotRun::NeedsApproval(self.questions.open(Question {
            sent: sent.clone(),
            key: key.into(),
            checked: checked.into(),
        })))
    }
}

async fn until_cancelled<T>(
    work: impl Future<Output = T>,
    request: &CallRequest,
    context: &Context,
) -> Result<T, Outcome> {
    tokio::select! {
        // First, so that a call which is cancelled just as it gets its permit does not start.
        biased;
        () = request.ct.cancelled() => context.cancel(),
        done = work => return Ok(done),
    }
    Err(Outcome::error(CANCELLED))
}

/// Sends progress to a client that asked for it, up to the `None` that ends the call.
async fn report(mut messages: mpsc::Receiver<Option<String>>, request: &CallRequest) {
    let Some(token) = request.meta.get_progress_token() else { return };
    let mut count = 0.0;
    while let Some(Some(message)) = messages.recv().await {
        count += 1.0;
        let progress = ProgressNotificationParam::new(token.clone(), count).with_message(message);
        if !matches!(tokio::time::timeout(TIME_TO_NOTIFY, request.peer.notify_progress(progress)).await, Ok(Ok(()))) {
            return;
        }
    }
}
