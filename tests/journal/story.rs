//! A program whose two runs write every kind of record, and what must hold however often it is restarted.

use serde_json::json;
use tool_core::testing::Reply;
use tool_core::{
    Api, Budget, Call, Context, Conversation, Decision, End, Error, Hook, Journal, Runner, Verdict, async_trait,
};

use crate::support::{Desk, calls};

/// Adds a point between a reply's record and those of its calls.
struct BeforeCalls(Desk);

#[async_trait]
impl Hook for BeforeCalls {
    async fn before(&self, _: &mut Call, _: &Context) -> Verdict {
        (self.0.point)();
        Verdict::Allow
    }
}

/// Goes on from wherever the journal stands.
pub async fn live(desk: &Desk) -> Result<(), Error> {
    let script = [
        Reply::new().call("read", json!({ "tag": "old" })),
        calls("read a, write b"),
        calls("put c, pay d"),
        calls("pay no, write e"),
        Reply::new().thinking("Hm.").text("Está\nfeito."),
        calls("write f"),
        Reply::new().text("Two."),
    ];
    let mut journal = Journal::open(desk.path(), Conversation::new(desk.api))?;
    let left = &script[desk.count("reply")..];
    let model = desk.runner(left.to_vec()).1;
    let runner = Runner::new(model.clone(), desk.tools().hook(BeforeCalls(desk.clone())));
    // Only the first round counts, so one trim removes it and no other.
    let runner = runner.trim(Budget::measured(1, |json| 2 * usize::from(json.contains("did old"))));
    while let Some(input) = ["Go.", "Again."].get(journal.finished_runs()) {
        (desk.point)();
        for call in journal.waiting() {
            let is_denied = call.arguments().contains("no");
            journal.decide(call.key(), if is_denied { Decision::Deny("No.".into()) } else { Decision::Approve })?;
            (desk.point)();
        }
        let (run, point) = (journal.run(&runner, *input)?, desk.point.clone());
        point();
        match run.on_event(move |_| point()).await.end {
            End::Done | End::Paused(_) => {}
            End::Failed(error) => return Err(error),
            end => panic!("{end}"),
        }
    }
    assert_eq!(model.requests().len(), left.len(), "a reply was asked for again");
    assert_eq!(journal.conversation().to_json().matches("Again.").count(), 1);
    Ok(())
}

/// A desk on which the story has run undisturbed.
pub async fn told(api: Api) -> Desk {
    let desk = Desk::new(api);
    live(&desk).await.unwrap();
    assert_eq!(desk.stored(), "did a, did b, did c, did d, !Denied, !Not started, did f");
    assert_eq!(desk.tags(), "old a b c d f");
    desk
}

/// Finishes the story, and holds what the model was told against what happened.
pub async fn finish(desk: &Desk) {
    live(desk).await.unwrap();
    let (stored, effects) = (desk.stored(), desk.effects());
    let results: Vec<_> = stored.split(", ").collect();
    assert_eq!((results.len(), desk.count("end")), (7, 2), "{stored}");
    for (tag, result) in ["a", "b", "c", "d", "no", "e", "f"].into_iter().zip(results) {
        let keys: Vec<_> = effects.iter().filter(|(other, _)| other == tag).map(|(_, key)| key).collect();
        let is_done = result == format!("did {tag}");
        let is_honest = match tag {
            "a" | "c" => is_done && !keys.is_empty() && keys.iter().all(|key| *key == keys[0]),
            "no" => result == "!Denied" && keys.is_empty(),
            "e" => result == "!Not started" && keys.is_empty(),
            _ => (is_done && keys.len() == 1) || (result == "!Interrupted" && keys.len() <= 1),
        };
        assert!(is_honest, "{tag}: {result} after {effects:?} in\n{}", desk.text());
    }
}
