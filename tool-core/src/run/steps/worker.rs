//! Doing a task, in whichever process it reaches.

use super::task::{Done, Failure, Finished, Task, Ticket, Work, unknown};
use crate::tool::job::Job;
use crate::tool::{BackgroundWrites, PreparedCall};
use crate::{Context, Outcome, Request, Runner};

impl Runner {
    /// Does one task of a run that is driven by [`Steps`](super::Steps).
    ///
    /// Hooks and the tool get `context`, with the call's id and key put in. Make a new one for each task,
    /// and keep a clone to [cancel](Context::cancel) it. A write that has timed out is waited for, so
    /// that the run's next write cannot overlap it.
    pub async fn perform(&self, task: &Task, context: Context) -> Finished {
        Finished(match &task.0 {
            Work::Send { number, body } => Done::Replied { number: *number, reply: self.send_body(body).await },
            Work::Admit(ticket) => match self.admit_ticket(ticket, context).await {
                Ok(PreparedCall { arguments, needs_approval, .. }) => {
                    Done::Admitted { key: ticket.call.key.clone(), arguments: arguments.into(), needs_approval }
                }
                Err(refusal) => ticket.refused(&refusal),
            },
            Work::Run(ticket) => ticket.answered(&self.run_ticket(ticket, context).await),
        })
    }

    async fn send_body(&self, body: &str) -> Result<String, Failure> {
        let (api, is_stream) = (self.model.api(), self.plan.settings.stream);
        let reply = self
            .model
            .send(Request {
                body: body.into(),
                api,
                is_stream,
                is_long: self.plan.settings.allows_long_reply(),
                listener: &drop,
            })
            .await;
        reply.inspect_err(|error| tracing::warn!(%error, "a request failed")).map_err(Failure::from)
    }

    async fn admit_ticket<'a>(&'a self, ticket: &'a Ticket, context: Context) -> Result<PreparedCall<'a, 'a>, Outcome> {
        let Ticket { call, checked, .. } = ticket;
        let context = context.with_id(&call.id).with_key(&call.key);
        self.plan.tools.prepare(&call.name, &call.arguments, context, checked.as_deref()).await
    }

    /// A decoded call cannot cross between processes, so it passes the door again here.
    async fn run_ticket(&self, ticket: &Ticket, context: Context) -> Outcome {
        let (tools, writes) = (&self.plan.tools, BackgroundWrites::default());
        let earlier = || unknown("an earlier attempt was lost, and the call was not run again");
        if ticket.was_started && !ticket.may_repeat {
            return earlier();
        }
        let outcome = match self.admit_ticket(ticket, context).await {
            Ok(mut call) if ticket.approved || !call.needs_approval => {
                let queued = call.job.as_ref().and_then(Job::queued);
                let outcome = tools.execute(&mut call, Some(&writes)).await;
                if ticket.was_started && queued.is_some_and(|queued| queued.withdraw()) { earlier() } else { outcome }
            }
            _ if ticket.was_started => earlier(),
            Ok(call) => tools.unapproved(&call),
            Err(refusal) => refusal,
        };
        writes.wait().await;
        outcome
    }
}
