//! Finding the file that a provider refuses, which its error does not always name.
//!
//! Each guess is tried on a copy of the conversation, so a wrong one loses nothing.

use std::collections::VecDeque;

use regex_lite::Regex;

use crate::Conversation;

/// How many files are tried one at a time.
const SINGLES: usize = 8;

pub(super) struct Suspects {
    /// The conversation with notes in place of the files that are suspected now.
    pub guess: Option<Conversation>,
    /// The place that the error named: a message's index, then those of blocks.
    named: Vec<usize>,
    /// The guesses still to try. Each lists files by their place among all of the conversation's.
    guesses: VecDeque<Vec<usize>>,
}

impl Suspects {
    /// `offset` is how many messages a request has before the conversation's.
    pub fn new(conversation: &Conversation, error: &str, offset: usize) -> Self {
        let (files, named) = (conversation.files(), named_place(error));
        let is_in_message = |place: usize| named.first() == Some(&(files[place].message + offset));
        let is_named = |place: usize| is_in_message(place) && named[1..].starts_with(&files[place].file.path);
        let all: Vec<_> = (0..files.len()).collect();
        let unseen: Vec<_> = all.iter().copied().filter(|place| !files[*place].is_seen).collect();

        let mut likeliest = all.clone();
        likeliest.sort_by_key(|&place| {
            let is_unreadable = files[place].file.is_image && files[place].file.side == 0;
            std::cmp::Reverse((is_named(place), is_in_message(place), !files[place].is_seen, is_unreadable, place))
        });
        let mut guesses: VecDeque<_> = likeliest.into_iter().take(SINGLES).map(|place| vec![place]).collect();
        for group in [unseen, all] {
            if !group.is_empty() && !guesses.contains(&group) {
                guesses.push_back(group);
            }
        }
        Self { guess: None, named, guesses }
    }

    /// Whether this error is about the same file as the first. If it names another, the last guess was right.
    pub fn are_named_by(&self, error: &str) -> bool {
        self.named == named_place(error)
    }

    /// Moves on to the next guess. Returns false if there is none.
    pub fn guess_again(&mut self, conversation: &Conversation) -> bool {
        self.guess = self.guesses.pop_front().map(|places| {
            let mut guess = conversation.clone();
            guess.replace_files(&places.into_iter().map(|place| (place, "the provider refused it".into())).collect());
            guess
        });
        self.guess.is_some()
    }
}

/// The numbers in a path such as `messages.3.content.0.image` or `input[3].output[1]`.
fn named_place(error: &str) -> Vec<usize> {
    let path = Regex::new(r"\b(messages|input|contents)[.\[]\d[\w.\[\]]*").ok().and_then(|path| path.find(error));
    path.iter().flat_map(|path| path.as_str().split(['.', '[', ']'])).filter_map(|step| step.parse().ok()).collect()
}
