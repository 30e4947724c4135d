//! Changes to a list of words, by their places in it.

use crate::base::bytes::Word;

#[derive(Default)]
pub struct Patch {
    replaced: Vec<(usize, Word)>,
    /// Each goes in front of the word at its place, in the order of this list.
    inserted: Vec<(usize, Word)>,
}

impl Patch {
    pub fn replace(&mut self, index: usize, word: Word) {
        self.replaced.push((index, word));
    }

    pub fn insert(&mut self, index: usize, words: impl IntoIterator<Item = impl Into<Word>>) {
        self.inserted.extend(words.into_iter().map(|word| (index, word.into())));
    }

    pub fn is_empty(&self) -> bool {
        self.replaced.is_empty() && self.inserted.is_empty()
    }

    pub fn applied_to(mut self, mut words: Vec<Word>) -> Vec<Word> {
        for (index, word) in self.replaced {
            words[index] = word;
        }
        if !self.inserted.is_sorted_by_key(|(index, _)| *index) {
            self.inserted.sort_by_key(|(index, _)| *index);
        }
        let mut result = Vec::with_capacity(words.len() + self.inserted.len());
        let (mut words, mut taken) = (words.into_iter(), 0);
        for (index, word) in self.inserted {
            result.extend(words.by_ref().take(index - taken));
            result.push(word);
            taken = index;
        }
        result.extend(words);
        result
    }
}
