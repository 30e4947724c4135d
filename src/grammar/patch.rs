//! Edits of a command line that are addressed by the indices of its words.

use std::rc::Rc;

use crate::base::bytes::Word;

/// The position of an option's value: from byte `start` to the end of the word at `index`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ValuePosition {
    pub index: usize,
    pub start: usize,
}

/// A set of edits to the command line of an MPI launcher, or to one line of its app file.
///
/// All indices refer to the words as they were parsed, so the order in which edits are added does
/// not matter. The launcher's module makes the patch, and the planner applies it.
#[derive(Default)]
pub struct Patch {
    replaced: Vec<(ValuePosition, Word)>,
    /// Each word is inserted before the word at its index, in the order of this list.
    inserted: Vec<(usize, Word)>,
    /// The names of files that must be replaced, each with the content of its replacement.
    files: Vec<(ValuePosition, Rc<Word>)>,
}

impl ValuePosition {
    pub fn whole(index: usize) -> Self {
        Self { index, start: 0 }
    }

    /// Returns the position of `value`, which must be a suffix of the word at `index`.
    pub fn ending(words: &[Word], index: usize, value: &[u8]) -> Self {
        Self { index, start: words[index].len() - value.len() }
    }

    /// Returns the value that stands at this position.
    pub fn of(self, words: &[Word]) -> &[u8] {
        &words[self.index][self.start..]
    }
}

impl Patch {
    pub fn replace(&mut self, position: ValuePosition, value: impl Into<Word>) {
        self.replaced.push((position, value.into()));
    }

    pub fn insert(&mut self, index: usize, words: impl IntoIterator<Item = impl Into<Word>>) {
        self.inserted.extend(words.into_iter().map(|word| (index, word.into())));
    }

    pub fn replace_file(&mut self, name: ValuePosition, content: Rc<Word>) {
        self.files.push((name, content));
    }

    pub fn is_empty(&self) -> bool {
        self.replaced.is_empty() && self.inserted.is_empty() && self.files.is_empty()
    }

    /// Gives each replaced file its new name. `provide` returns a path at which the program will
    /// find the content.
    pub fn provide_files(&mut self, mut provide: impl FnMut(Rc<Word>) -> Word) {
        for (name, content) in std::mem::take(&mut self.files) {
            self.replace(name, provide(content));
        }
    }

    pub fn applied_to(mut self, mut words: Vec<Word>) -> Vec<Word> {
        debug_assert!(self.files.is_empty(), "call provide_files first");
        for (ValuePosition { index, start }, value) in self.replaced {
            words[index].truncate(start);
            words[index].extend_from_slice(&value);
        }
        // The insertions are nearly always in order, and the sorting code is then never paged in.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indices_refer_to_the_words_as_they_were_parsed() {
        let words: Vec<Word> = vec!["-lold".into(), "file".into(), "last".into()];
        let mut patch = Patch::default();
        patch.insert(3, ["end"]);
        patch.insert(1, ["one", "two"]);
        patch.replace(ValuePosition::ending(&words, 0, b"old"), "new");
        patch.replace_file(ValuePosition::whole(1), Rc::new("copy".into()));
        patch.insert(1, ["three"]);
        patch.provide_files(|content| [b"/", &content[..]].concat());
        assert_eq!(patch.applied_to(words).join(&b' '), b"-lnew one two three /copy last end");
    }
}
