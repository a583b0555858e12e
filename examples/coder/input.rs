//! Standard input: answers to questions, and messages for the model.

use std::collections::HashSet;
use std::io::{BufRead, IsTerminal, stdin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use tokio::signal::ctrl_c;
use tokio::sync::{Mutex, mpsc, watch};
use tool_core::{Call, Content, Decision, Steering};

use crate::screen;

/// How many piped answers can wait. One more closes the input, so that `yes | coder` ends.
const MAX_ANSWERS: usize = 10_000;

pub struct Input {
    /// The lines that are not answers. A run takes them as it goes, and those that it leaves start the next.
    pub messages: Steering,
    /// Closes with the input.
    open: watch::Receiver<()>,
    answers: Mutex<mpsc::Receiver<String>>,
    is_asking: Arc<AtomicBool>,
    allows_all: bool,
    allowed_tools: Mutex<HashSet<String>>,
}

impl Input {
    /// Reads on a thread, since a read of standard input cannot be cancelled.
    pub fn start(allows_all: bool) -> Self {
        let ((send_answer, answers), (keep_open, open)) = (mpsc::channel(MAX_ANSWERS), watch::channel(()));
        let (messages, is_asking) = (Steering::new(), Arc::new(AtomicBool::new(false)));
        let (steering, asking, is_piped) = (messages.clone(), Arc::clone(&is_asking), !stdin().is_terminal());
        std::thread::spawn(move || {
            let _keep_open = keep_open;
            for line in stdin().lock().split(b'\n').map_while(Result::ok) {
                let line = String::from_utf8_lossy(&line);
                let word = line.trim().to_lowercase();
                // A script may answer ahead. What a person types before seeing a question is no answer to it.
                let is_answer = matches!(&*word, "y" | "yes" | "n" | "no" | "a" | "always")
                    && (is_piped || asking.swap(false, SeqCst));
                if !is_answer {
                    steering.send(line.trim_end());
                    if asking.load(SeqCst) {
                        screen::prompt("The question is still open. [y/n/a] ");
                    }
                } else if send_answer.try_send(word).is_err() {
                    break;
                }
            }
        });
        Self { messages, open, answers: Mutex::new(answers), is_asking, allows_all, allowed_tools: Mutex::default() }
    }

    /// Waits for what starts the next run. It is `None` at the end of input, and on Ctrl-C.
    pub async fn message(&self) -> Option<Content> {
        self.is_asking.store(false, SeqCst);
        screen::prompt("> ");
        let mut open = self.open.clone();
        tokio::select! {
            () = self.messages.wait() => {}
            _ = open.changed() => {}
            _ = ctrl_c() => return None,
        }
        self.messages.take().into_iter().reduce(Content::and)
    }

    pub async fn approve(&self, call: Call) -> Decision {
        let (mut answers, mut allowed) = (self.answers.lock().await, self.allowed_tools.lock().await);
        if self.allows_all || allowed.contains(call.name()) {
            return Decision::Approve;
        }
        // An answer that crossed with Ctrl-C was meant for an earlier question.
        if stdin().is_terminal() {
            let _ = answers.try_recv();
        }
        self.is_asking.store(true, SeqCst);
        screen::question(&call);
        let answer = answers.recv().await;
        screen::answer(answer.as_deref());
        match answer.as_deref() {
            Some("y" | "yes") => Decision::Approve,
            Some("a" | "always") => {
                allowed.insert(call.name().into());
                Decision::Approve
            }
            Some(_) => Decision::Deny("The user said no.".into()),
            None => Decision::Deny("The user is not there to ask.".into()),
        }
    }

    /// Says if any piped answer went unused.
    pub fn close(self) {
        match self.answers.into_inner().len() {
            0 => screen::end_line(),
            unused => screen::note(&format!("answers that no question took: {unused}")),
        }
    }
}
