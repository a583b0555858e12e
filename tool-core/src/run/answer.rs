//! Answering one turn for an application that talks to the provider itself.

use serde::Serialize;
use serde_json::Value;

use super::driver::Driver;
use super::machine::Machine;
use super::plan::Plan;
use super::state::State;
use super::{Decision, End, Run};
use crate::wire::Role;
use crate::{Api, Conversation, Error, Toolset, json};

/// The messages to add to a history after one reply: `turn`, then `results`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Answer {
    /// The assistant's turn, in a form that the provider takes back. It is empty for one to be left out.
    pub turn: Vec<Value>,
    /// The messages that answer its calls. It is empty if there were none.
    pub results: Vec<Value>,
    /// Why to stop, or `None` if the history is to be sent again.
    pub end: Option<End>,
}

impl Toolset {
    /// Runs the calls in a reply that a client of your own received, under the same rules as a run.
    ///
    /// `reply` is the reply's whole body or just the assistant's turn, as JSON text or as any value
    /// that serializes to it. Only the whole body says whether it was cut off, so prefer that. A call
    /// that needs an approval is denied unless the run has an [approver](Run::approver).
    ///
    /// # Errors
    ///
    /// [`Error::Reply`] if it is not a reply of this API or no `Value` can hold it, and then nothing runs.
    /// [`Error::Api`] if it is an error.
    pub fn answer<'a>(&self, api: Api, reply: &(impl Serialize + ?Sized)) -> Run<'a, Result<Answer, Error>> {
        let (plan, json) = (Plan { max_turns: 1, ..Plan::new(None, self.clone()) }, serde_json::to_string(reply));
        Run::new(move |mut options| async move {
            let json = json.map_err(|error| Error::Reply(error.to_string()))?;
            let json = json::unquote(&json).unwrap_or((&json).into());
            // An error has a `type`, as a bare item of Responses has.
            let is_error = json::object(&json).is("type", "error");
            let body = api.wire().wrap_turn(json.trim()).filter(|_| !is_error).unwrap_or_else(|| json.into());

            let mut machine = Machine::new(plan, State::new(Conversation::new(api), crate::random::key()));
            machine.handle_reply(Ok(body), true);
            // A turn that cannot be handed back is refused before any of its calls runs.
            for json in machine.state().messages.messages() {
                to_value(json)?;
            }
            options.approver.get_or_insert(Box::new(|_| Box::pin(async { Decision::nobody() })));
            let report = Driver::new(&mut machine, options, Default::default(), None).drive().await;
            let conversation = machine.take_conversation();
            let end = match report.end {
                End::Failed(error) => return Err(error),
                // A reply that the provider has yet to complete.
                End::TurnLimit if conversation.is_empty() => Some(End::MaxTokens),
                End::TurnLimit => None,
                end => Some(end),
            };

            let mut answer = Answer { turn: Vec::new(), results: Vec::new(), end };
            for json in conversation.messages() {
                let is_turn = api
                    .wire()
                    .parse(json)
                    .is_ok_and(|message| message.role == Role::Assistant || message.is_built_in_result());
                if is_turn { &mut answer.turn } else { &mut answer.results }.push(to_value(json)?);
            }
            Ok(answer)
        })
    }
}

fn to_value(json: &str) -> Result<Value, Error> {
    serde_json::from_str(json).map_err(|error| Error::Reply(error.to_string()))
}
