//! `[env]` and `[libraries]`, expanded and checked, as edits in the order in which they apply.

use super::command_scope::Private;
use super::edit::{Action, Edit, Pass};
use super::libraries::{Expanded, PreloadFile};
use super::reasons::Reasons;
use crate::base::bytes::{Word, show};
use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::base::list::{self, LIBRARY_PATH, ListEdit, PRELOAD};
use crate::profile::{Change, Expander, Named, Preload, Settings, Text, Variable};

#[derive(Default)]
pub struct Edits<'p> {
    pub list: Vec<Edit<'p>>,
    /// A remote call checks these on its host.
    pub preload_files: Vec<PreloadFile<'p>>,
    /// Under `scope = "command"`: what the loader is told instead of the variables.
    pub private: Option<Private<'p>>,
}

impl<'p> Edits<'p> {
    pub fn new(settings: &'p Settings<'p>, expander: &Expander) -> Result<Self> {
        let mut edits = Self::default();
        edits.list.reserve(settings.env.len() + 2);
        // Patterns come first, so that they never remove what the profile sets.
        let is_pattern = |variable: &&Variable| list::is_pattern(variable.name.bytes());
        for variable in settings.env.iter().filter(is_pattern) {
            edits.add_pattern(variable)?;
        }
        for variable in settings.env.iter().filter(|variable| !is_pattern(variable)) {
            edits.add_variable(variable, expander)?;
        }
        edits.add_libraries(settings, expander)?;
        Ok(edits)
    }

    /// For `HPCSHIM_BYPASS`, which must find the same program.
    pub fn of_path_alone(settings: &'p Settings<'p>, expander: &Expander) -> Result<Self> {
        let mut edits = Self::default();
        if let Some(path) = settings.env.iter().find(|variable| variable.name.text == "PATH") {
            edits.add_variable(path, expander)?;
        }
        Ok(edits)
    }

    pub fn apply(&self, env: &mut Environment<'p>, pass: Pass, reasons: &mut Reasons<'p>) {
        for edit in &self.list {
            edit.apply(env, pass, reasons);
        }
    }

    /// The edits of one list, for a value that the user gives it in a request.
    pub fn of_list(&self, name: &[u8]) -> impl Iterator<Item = &ListEdit> {
        self.list.iter().filter_map(move |edit| match &edit.action {
            Action::List(list) if edit.name == name => Some(&**list),
            _ => None,
        })
    }

    fn add_pattern(&mut self, Named { name, value }: &'p Variable<'p>) -> Result<()> {
        if !matches!(value, Change::Unset) {
            let cause =
                format!("{} is a pattern, and a pattern can only unset", show(name.bytes()));
            return Err(name.error(cause).fix("give it the value false, or name one variable"));
        }
        self.list.push(Edit { name: name.bytes(), action: Action::UnsetMatching, at: name.at });
        Ok(())
    }

    fn add_variable(&mut self, variable: &'p Variable<'p>, expander: &Expander) -> Result<()> {
        let (name, at) = (variable.name.bytes(), variable.name.at);
        let mut push = |action| self.list.push(Edit { name, action, at });
        match &variable.value {
            Change::Unset => push(Action::Unset),
            Change::Set(text) => match whole_value(name, text, expander)? {
                value if value.is_empty() && list::is_loader_list(name) => push(Action::Unset),
                value => push(Action::Set(value)),
            },
            Change::Edit(edit) => {
                if let Some(text) = &edit.default {
                    push(Action::Default(whole_value(name, text, expander)?));
                }
                let list = ListEdit {
                    front: entries(name, &edit.prepend, expander)?,
                    back: entries(name, &edit.append, expander)?,
                    remove: entries(name, &edit.remove, expander)?,
                };
                if list != ListEdit::default() {
                    push(Action::List(Box::new(list)));
                }
            }
        }
        Ok(())
    }

    fn add_libraries(&mut self, settings: &'p Settings<'p>, expander: &Expander) -> Result<()> {
        let libraries = &settings.libraries;
        let Expanded { path, preload, drop, preload_files } = Expanded::new(settings, expander)?;
        self.preload_files = preload_files;
        let dropping = ListEdit { remove: drop, ..ListEdit::default() };
        let in_front = |front| ListEdit { front, ..ListEdit::default() };

        // The loader's --preload only adds, so even under the command scope a drop edits
        // LD_PRELOAD.
        if let Some(first) = libraries.drop.first() {
            self.list.push(Edit::of_list(PRELOAD, dropping.clone(), first.at));
        }
        if let Some(at) = libraries.command_scope() {
            self.private =
                Some(Private { at, path: ListEdit { front: path, ..dropping }, preload });
            return Ok(());
        }
        if let Some(first) = libraries.drop.first() {
            self.list.push(Edit::of_list(LIBRARY_PATH, dropping, first.at));
        }
        if let Some(first) = libraries.path.first() {
            self.list.push(Edit::of_list(LIBRARY_PATH, in_front(path), first.at));
        }
        if let Some(at) = libraries.preload.first().map(Preload::at) {
            self.list.push(Edit::of_list(PRELOAD, in_front(preload), at));
        }
        Ok(())
    }
}

fn expand(name: &[u8], text: &Text, expander: &Expander) -> Result<Word> {
    if list::is_loader_list(name) { expander.for_loader(text) } else { expander.value(text) }
}

/// A list of the loader's loses its empty entries, as `"/new:$UNSET_OR_EMPTY"` would leave one.
fn whole_value(name: &[u8], text: &Text, expander: &Expander) -> Result<Word> {
    let value = expand(name, text, expander)?;
    if !list::is_loader_list(name) {
        return Ok(value);
    }
    Ok(list::entries(name, Some(&value)).collect::<Vec<_>>().join(&b':'))
}

/// One text may expand to several entries, or to none.
fn entries(name: &[u8], texts: &[Text], expander: &Expander) -> Result<Vec<Word>> {
    let mut entries = Vec::with_capacity(texts.len());
    for text in texts {
        let value = expand(name, text, expander)?;
        for entry in list::entries(name, Some(&value)).filter(|entry| !entry.is_empty()) {
            entries.push(entry.to_vec());
        }
    }
    Ok(entries)
}
