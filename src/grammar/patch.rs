//! Edits of a command line that are addressed by the indices of its words.

use std::rc::Rc;

use crate::base::bytes::Word;

/// The position of an option's value: from byte `start` to the end of the word at `index`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ValuePosition {
    pub index: usize,
    pub start: usize,
}

/// A set of edits to the command line of a launcher, or to one line of its app file.
///
/// All indices refer to the words as they were parsed, so the order in which edits are added does
/// not matter. The launcher's module makes the patch, and the planner applies it.
#[derive(Clone, Default)]
pub struct Patch {
    replaced: Vec<(ValuePosition, Word)>,
    /// Each word is inserted before the word at its index, in the order of this list.
    inserted: Vec<(usize, Word)>,
    file: Option<FileCopy>,
}

/// An edited copy of a file that the command line names, which the launcher gets instead.
#[derive(Clone)]
pub struct FileCopy {
    name: ValuePosition,
    /// The words of each line, with the edits to them.
    lines: Vec<(Vec<Word>, Patch)>,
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

    /// Adds the edits of `later`, which must be a patch for the same words. Where both patches
    /// insert at one index, the words of `later` come last.
    pub fn append(&mut self, mut later: Self) {
        self.replaced.append(&mut later.replaced);
        self.inserted.append(&mut later.inserted);
        self.file = later.file.or(self.file.take());
    }

    /// Returns the copy of the named file, which `make` supplies if there is none yet.
    pub fn file_copy_or_insert_with(&mut self, make: impl FnOnce() -> FileCopy) -> &mut FileCopy {
        self.file.get_or_insert_with(make)
    }

    pub fn is_empty(&self) -> bool {
        self.replaced.is_empty() && self.inserted.is_empty() && self.file.is_none()
    }

    /// Yields each inserted word and each new value.
    pub fn new_words(&self) -> impl Iterator<Item = &Word> {
        self.replaced.iter().map(|(_, value)| value).chain(self.inserted.iter().map(|(_, it)| it))
    }

    pub fn replaced_positions(&self) -> impl Iterator<Item = ValuePosition> {
        self.replaced.iter().map(|(position, _)| *position)
    }

    /// Counts the new words and values, including those in the copied file.
    pub fn edit_count(&self) -> usize {
        let lines = self.file.iter().flat_map(|file| &file.lines);
        self.new_words().count() + lines.map(|(_, patch)| patch.edit_count()).sum::<usize>()
    }

    pub fn has_file_copy(&self) -> bool {
        self.file.is_some()
    }

    pub fn adds_empty_word(&self) -> bool {
        self.replaced.iter().any(|(position, value)| position.start == 0 && value.is_empty())
            || self.inserted.iter().any(|(_, word)| word.is_empty())
    }

    /// Gives the copied file, if there is one, its new name. `provide` returns a path at which the
    /// program will find the content.
    pub fn provide_file(&mut self, provide: impl FnOnce(Rc<Word>) -> Word) {
        if let Some(file) = self.file.take() {
            let content = file.lines().flat_map(|line| line.into_iter().chain([b'\n'])).collect();
            self.replace(file.name, provide(Rc::new(content)));
        }
    }

    pub fn applied_to(mut self, mut words: Vec<Word>) -> Vec<Word> {
        debug_assert!(self.file.is_none(), "call provide_file first");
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

impl FileCopy {
    /// `name` is the position of the file's name on the command line.
    pub fn new(name: ValuePosition, lines: Vec<Vec<Word>>) -> Self {
        Self { name, lines: lines.into_iter().map(|words| (words, Patch::default())).collect() }
    }

    /// Adds further edits to the lines. `edits` has one patch for each line, in order.
    pub fn edit_lines(&mut self, edits: Vec<Patch>) {
        self.lines.iter_mut().zip(edits).for_each(|((_, patch), edit)| patch.append(edit));
    }

    /// Yields each edited line, with spaces between its words and no line break.
    pub fn lines(&self) -> impl Iterator<Item = Word> {
        self.lines.iter().map(|(words, patch)| patch.clone().applied_to(words.clone()).join(&b' '))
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
        patch.file_copy_or_insert_with(|| {
            FileCopy::new(ValuePosition::whole(1), vec![vec!["copy".into()]])
        });
        patch.insert(1, ["three"]);
        patch.provide_file(|content| [b"/", content.trim_ascii()].concat());
        assert_eq!(patch.applied_to(words).join(&b' '), b"-lnew one two three /copy last end");
    }
}
