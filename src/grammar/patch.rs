//! Changes to a list of words, by their places in the list as it was read.

use std::rc::Rc;

use crate::base::bytes::Word;

/// Where an option's value stands: from byte `start` to the end of the word at `index`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spot {
    pub index: usize,
    pub start: usize,
}

#[derive(Default)]
pub struct Patch {
    replaced: Vec<(Spot, Word)>,
    /// Each goes in front of the word at its place, in the order of this list.
    inserted: Vec<(usize, Word)>,
    removed: Vec<usize>,
    /// Names of files, each with the bytes that the program must find there instead.
    files: Vec<(Spot, Rc<Word>)>,
}

impl Spot {
    pub fn whole(index: usize) -> Self {
        Self { index, start: 0 }
    }

    /// The place of `value`, with which the word at `index` ends.
    pub fn ending(words: &[Word], index: usize, value: &[u8]) -> Self {
        Self { index, start: words[index].len() - value.len() }
    }

    /// The value that stands here.
    pub fn of(self, words: &[Word]) -> &[u8] {
        &words[self.index][self.start..]
    }
}

impl Patch {
    pub fn replace(&mut self, spot: Spot, value: impl Into<Word>) {
        self.replaced.push((spot, value.into()));
    }

    pub fn insert(&mut self, index: usize, words: impl IntoIterator<Item = impl Into<Word>>) {
        self.inserted.extend(words.into_iter().map(|word| (index, word.into())));
    }

    pub fn remove(&mut self, indices: impl IntoIterator<Item = usize>) {
        self.removed.extend(indices);
    }

    pub fn replace_file(&mut self, name: Spot, content: Rc<Word>) {
        self.files.push((name, content));
    }

    pub fn append(&mut self, mut later: Self) {
        self.replaced.append(&mut later.replaced);
        self.inserted.append(&mut later.inserted);
        self.removed.append(&mut later.removed);
        self.files.append(&mut later.files);
    }

    pub fn is_empty(&self) -> bool {
        self.replaced.is_empty()
            && self.inserted.is_empty()
            && self.removed.is_empty()
            && self.files.is_empty()
    }

    /// Settles the replaced files. `provide` returns a path at which its bytes will be found.
    pub fn provide_files(&mut self, mut provide: impl FnMut(Rc<Word>) -> Word) {
        for (name, content) in std::mem::take(&mut self.files) {
            self.replace(name, provide(content));
        }
    }

    pub fn applied_to(mut self, mut words: Vec<Word>) -> Vec<Word> {
        debug_assert!(self.files.is_empty(), "call provide_files first");
        for (Spot { index, start }, value) in self.replaced {
            words[index].truncate(start);
            words[index].extend_from_slice(&value);
        }
        // Nearly always they are in order, and the sorting code's pages then stay untouched.
        if !self.inserted.is_sorted_by_key(|(index, _)| *index) {
            self.inserted.sort_by_key(|(index, _)| *index);
        }
        let mut result = Vec::with_capacity(words.len() + self.inserted.len());
        let keep = |(index, word)| if self.removed.contains(&index) { None } else { Some(word) };
        let (mut words, mut taken) = (words.into_iter().enumerate(), 0);
        for (index, word) in self.inserted {
            result.extend(words.by_ref().take(index - taken).filter_map(keep));
            result.push(word);
            taken = index;
        }
        result.extend(words.filter_map(keep));
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_count_in_the_words_as_they_were_read() {
        let words: Vec<Word> = vec!["-lold".into(), "file".into(), "last".into()];
        let mut patch = Patch::default();
        patch.insert(3, ["end"]);
        patch.insert(1, ["one", "two"]);
        patch.replace(Spot::ending(&words, 0, b"old"), "new");
        patch.replace_file(Spot::whole(1), Rc::new("copy".into()));
        patch.insert(1, ["three"]);
        patch.remove([2]);
        patch.provide_files(|content| [b"/", &content[..]].concat());
        assert_eq!(patch.applied_to(words).join(&b' '), b"-lnew one two three /copy end");
    }
}
