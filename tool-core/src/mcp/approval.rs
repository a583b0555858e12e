//! Asking the client's user for a yes.
//!
//! Before revision 2026-07-28, the question is a request within the call. Since then it ends the
//! call, and the client calls again with the answer. The question is kept here meanwhile: a signed
//! token could bind the answer to its call, but could not stop it being used twice.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{
    ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction, ElicitationSchema, InputRequest,
    InputRequiredResult, InputResponses,
};
use rmcp::service::RequestContext;
use serde::Deserialize;
use tokio::time::Instant;

use super::caller::Caller;
use crate::Outcome;

const TIME_TO_ANSWER: Duration = Duration::from_secs(600);
const MAX_OPEN: usize = 1_000;
const MAX_OPEN_BYTES: usize = 64_000_000;
const INPUT: &str = "approval";

const DENIED: &str = "Denied: this call was not approved, and did not run.";
const STALE: &str = "The tool did not run: this approval has expired, has been used, or is for another call.";

/// A call as the client made it.
#[derive(Clone, PartialEq)]
pub(super) struct Sent {
    pub name: String,
    pub arguments: String,
    pub caller: Option<Caller>,
}

/// A call that waits for its answer.
pub(super) struct Question {
    pub sent: Sent,
    pub key: String,
    /// The arguments that the user is shown, and that the tool gets.
    pub checked: String,
}

/// The open questions, oldest first, each with its token and the time when it was asked.
#[derive(Default)]
pub(super) struct Questions(Mutex<VecDeque<(String, Instant, Question)>>);

impl Questions {
    pub fn open(&self, question: Question) -> InputRequiredResult {
        let ask = InputRequest::Elicitation(ElicitRequest::new(form(&question.sent.name, &question.checked)));
        let (token, mut open) = (crate::random::key(), self.unexpired());
        let bytes = |(.., question): &(_, _, Question)| question.sent.arguments.len() + question.checked.len();
        while open.len() >= MAX_OPEN || open.iter().map(bytes).sum::<usize>() > MAX_OPEN_BYTES {
            open.pop_front();
        }
        open.push_back((token.clone(), Instant::now(), question));
        InputRequiredResult::new(Some([(INPUT.to_owned(), ask)].into()), Some(token))
    }

    /// Removes the open question about this exact call, and returns it if the answer is yes.
    pub fn take_approved(
        &self,
        token: &str,
        sent: &Sent,
        answers: Option<&InputResponses>,
    ) -> Result<Question, Outcome> {
        let mut open = self.unexpired();
        let place = open.iter().position(|(ours, _, question)| ours == token && question.sent == *sent);
        let (.., question) = place.and_then(|place| open.remove(place)).ok_or_else(|| Outcome::error(STALE))?;
        require_yes(answers.and_then(|answers| ElicitResult::deserialize(answers.get(INPUT)?).ok()))?;
        Ok(question)
    }

    fn unexpired(&self) -> MutexGuard<'_, VecDeque<(String, Instant, Question)>> {
        let mut open = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        open.retain(|(_, asked, _)| asked.elapsed() < TIME_TO_ANSWER);
        open
    }
}

pub(super) fn can_ask(request: &RequestContext<RoleServer>) -> bool {
    // A client that names no elicitation mode supports forms.
    let modes = request.client_capabilities().and_then(|client| client.elicitation);
    modes.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

pub(super) async fn ask_now(request: &RequestContext<RoleServer>, name: &str, checked: &str) -> Result<(), Outcome> {
    require_yes(request.peer.create_elicitation_with_timeout(form(name, checked), Some(TIME_TO_ANSWER)).await.ok())
}

fn form(name: &str, checked: &str) -> ElicitRequestParams {
    ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: crate::text::printable(&format!("Run `{name}` with {checked}?")),
        requested_schema: ElicitationSchema::new(Default::default()),
    }
}

fn require_yes(answer: Option<ElicitResult>) -> Result<(), Outcome> {
    if answer.is_some_and(|answer| answer.action == ElicitationAction::Accept) {
        Ok(())
    } else {
        Err(Outcome::error(DENIED))
    }
}
