//! From a query or a definition to the terms that the index holds.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use unicode_normalization::UnicodeNormalization;

use super::lexicon::LEXICON;
use crate::words::{is_filler, is_unspaced, split_identifier, stem, without_accents};

/// Anything longer is data, such as base64, and not a word or a name.
const LONGEST_WORD: usize = 64;

/// A stem's place in a [`Vocabulary`].
pub(super) type Id = u32;

/// One word of a text.
#[derive(Clone, Copy)]
pub(super) struct Word {
    pub(super) id: Id,
    /// Judged with its accents on, so that Vietnamese `thẻ` is not taken for `the`.
    pub(super) is_filler: bool,
}

/// What a text holds.
#[derive(Default, Clone)]
pub(super) struct Terms {
    /// Its words, in order.
    pub(super) words: Vec<Word>,
    /// What it says in other ways: `GitHub` as one word, and the English for other languages.
    pub(super) implied: Vec<Id>,
}

/// The stems seen so far. Catalogs repeat themselves, so each spelling is worked out only once.
#[derive(Default)]
pub(super) struct Vocabulary {
    stems: Vec<String>,
    ids: FxHashMap<String, Id>,
    spellings: FxHashMap<String, Terms>,
}

impl Vocabulary {
    pub(super) fn stem(&self, id: Id) -> &str {
        &self.stems[id as usize]
    }

    pub(super) fn into_stems(self) -> Vec<String> {
        self.stems
    }

    pub(super) fn read(&mut self, text: &str) -> Terms {
        // An accent may have been typed as a character of its own.
        let text = if text.is_ascii() {
            Cow::Borrowed(text)
        } else {
            Cow::Owned(text.nfkc().collect())
        };
        let mut terms = Terms::default();
        let spellings = text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
        for spelling in spellings.filter(|spelling| !spelling.is_empty()) {
            let found = match self.spellings.get(spelling) {
                Some(found) => found,
                None => {
                    let found = self.read_spelling(spelling);
                    &*self.spellings.entry(spelling.to_owned()).or_insert(found)
                }
            };
            terms.words.extend(&found.words);
            terms.implied.extend(&found.implied);
        }
        let stems: Vec<_> = terms.words.iter().map(|word| self.stem(word.id)).collect();
        for english in LEXICON.translate_all(&stems) {
            terms
                .implied
                .extend(english.split(' ').map(|word| self.word(word).id));
        }
        terms
    }

    fn read_spelling(&mut self, spelling: &str) -> Terms {
        let mut terms = Terms::default();
        for name in spelling.split("__") {
            let is_spaced = !name.contains(is_unspaced);
            let is_data = |run: &str| run.len() > LONGEST_WORD;
            if is_spaced && name.split(['_', '-']).any(is_data) {
                continue;
            }
            let parts: Vec<_> = split_identifier(name).collect();
            terms.words.extend(parts.iter().map(|part| self.word(part)));
            if is_spaced && parts.len() > 1 {
                terms.implied.push(self.word(&parts.concat()).id);
            }
        }
        terms
    }

    fn word(&mut self, word: &str) -> Word {
        let word = word.to_lowercase();
        let id = *self
            .ids
            .entry(stem(&without_accents(&word)))
            .or_insert_with_key(|stem| {
                self.stems.push(stem.clone());
                (self.stems.len() - 1) as Id
            });
        let is_filler = is_filler(&word);
        Word { id, is_filler }
    }
}

/// Each word with the next, passing over fillers.
pub(super) fn neighbours(words: &[Word]) -> impl Iterator<Item = (Id, Id)> {
    let ids = || words.iter().filter(|w| !w.is_filler).map(|word| word.id);
    ids().zip(ids().skip(1))
}
