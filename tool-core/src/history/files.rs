//! Turning a conversation's images and documents into notes, so that a request is within what the provider takes.

use std::collections::BTreeMap;

use super::{Conversation, changes};
use crate::wire::{File, Role, Wire};

/// More than the size of any note's block.
const NOTE_BYTES: usize = 200;

/// Running totals over a conversation's files, so that a request is judged without reading them again.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Totals {
    files: usize,
    images: usize,
    longest_side: usize,
}

/// A file and where it is.
pub(crate) struct StoredFile {
    pub message: usize,
    /// Whether the model has replied since, which shows that the provider once took it.
    pub is_seen: bool,
    pub file: File,
}

/// What a request has too much of.
#[derive(Clone, Copy)]
pub(crate) enum Excess {
    Bytes,
    Images,
}

/// The files to replace, by their place among all of a conversation's, each with the reason for its note.
type Chosen = BTreeMap<usize, String>;

impl Totals {
    pub fn add(&mut self, wire: &'static dyn Wire, message: &str) {
        for file in wire.files(message) {
            self.files += 1;
            self.images += usize::from(file.is_image);
            self.longest_side = self.longest_side.max(file.side);
        }
    }
}

impl Conversation {
    /// Every file, oldest first.
    pub(crate) fn files(&self) -> Vec<StoredFile> {
        let wire = self.api().wire();
        let is_reply = |json| wire.parse(json).is_ok_and(|message| message.role == Role::Assistant);
        let seen = self.messages().rposition(is_reply).unwrap_or(0);
        let of_message = |(message, json)| {
            wire.files(json).into_iter().map(move |file| StoredFile { message, is_seen: message < seen, file })
        };
        self.messages().enumerate().flat_map(of_message).collect()
    }

    /// Replaces the files that take a request of this size past the API's limits. Returns how many.
    ///
    /// Old files go until half of a limit is free, so that the prompt cache is seldom lost.
    pub(crate) fn fit_files(&mut self, bytes: usize) -> usize {
        let (limits, totals) = (&self.api().wire().rules().limits, self.file_totals());
        let files = self.files();
        let longer_than = |side: usize| -> Chosen {
            let long = files.iter().enumerate().filter(|(_, stored)| stored.file.side > side);
            long.map(|(place, _)| (place, format!("a side is over the provider's limit of {side} pixels"))).collect()
        };
        let fit = |chosen: &mut Chosen, excess, total: usize, limit: usize| {
            if total.saturating_sub(freed(&files, chosen, excess)) > limit {
                choose_oldest(&files, chosen, excess, total - limit, total - limit / 2);
            }
        };
        let mut chosen = longer_than(limits.side);
        let large = longer_than(limits.side_of_many);
        if totals.images - chosen.len() > limits.many_images && large.len() > chosen.len() {
            // Where most images are large, leaving out each new one would keep the model from ever seeing another.
            if large.len() * 2 > totals.images {
                fit(&mut chosen, Excess::Images, totals.images, limits.many_images);
            } else {
                chosen = large;
            }
        }
        fit(&mut chosen, Excess::Images, totals.images, limits.images);
        fit(&mut chosen, Excess::Bytes, bytes, limits.bytes);
        self.replace_files(&chosen)
    }

    /// Whether its files put a request of this many bytes over one of the API's limits.
    pub(crate) fn exceeds_file_limits(&self, bytes: usize) -> bool {
        let (limits, totals) = (&self.api().wire().rules().limits, self.file_totals());
        let side = if totals.images > limits.many_images { limits.side_of_many } else { limits.side };
        totals.files > 0 && (totals.longest_side > side || totals.images > limits.images || bytes > limits.bytes)
    }

    /// Replaces the oldest files, to halve a request whose limit is not known. Returns how many.
    ///
    /// Those that the model has yet to see go only if there are no others.
    pub(crate) fn halve_files(&mut self, excess: Excess) -> usize {
        let (files, mut chosen) = (self.files(), Chosen::new());
        let half = match excess {
            Excess::Bytes => self.joined().len() / 2,
            Excess::Images => self.file_totals().images.div_ceil(2),
        };
        choose_oldest(&files, &mut chosen, excess, 0, half);
        if chosen.is_empty() {
            choose_oldest(&files, &mut chosen, excess, half, half);
        }
        self.replace_files(&chosen)
    }

    /// Puts a note in place of each chosen file, and removes the thinking that was signed over it. Returns how many.
    pub(crate) fn replace_files(&mut self, chosen: &Chosen) -> usize {
        if chosen.is_empty() {
            return 0;
        }
        let (wire, mut places) = (self.api().wire(), 0..);
        let mut note = |file: File| {
            let reason = chosen.get(&places.next()?)?;
            Some(format!("{} was left out: {reason}.", if file.is_image { "An image" } else { "A file" }))
        };
        let edited: Vec<_> =
            self.messages().map(|json| wire.replace_files(json, &mut note).unwrap_or_else(|| json.into())).collect();
        let edited: Vec<_> = edited.iter().filter_map(|json| wire.parse(json).ok()).collect();
        self.replace(&changes::without_stale_thinking(wire.rules(), &self.parsed(), &edited));
        chosen.len()
    }
}

impl Excess {
    /// How much replacing a file frees.
    fn of(self, file: &File) -> usize {
        match self {
            Self::Bytes => file.bytes.saturating_sub(NOTE_BYTES),
            Self::Images => file.is_image.into(),
        }
    }
}

fn freed(files: &[StoredFile], chosen: &Chosen, excess: Excess) -> usize {
    chosen.keys().map(|place| excess.of(&files[*place].file)).sum()
}

/// Chooses the oldest files until `needed` is freed, and goes on to `wanted` with those that the model has seen.
fn choose_oldest(files: &[StoredFile], chosen: &mut Chosen, excess: Excess, needed: usize, wanted: usize) {
    let reason = match excess {
        Excess::Bytes => "the request was too large for the provider",
        Excess::Images => "the request held too many images for the provider",
    };
    let mut freed = freed(files, chosen, excess);
    for (place, StoredFile { is_seen, file, .. }) in files.iter().enumerate() {
        if freed < if *is_seen { wanted } else { needed } && excess.of(file) > 0 && !chosen.contains_key(&place) {
            chosen.insert(place, reason.into());
            freed += excess.of(file);
        }
    }
}
