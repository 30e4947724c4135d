//! Turns `submit.set` and `submit.defaults` into one scheduler's options and resources.

use crate::base::bytes::{Bytes, Word, show};
use crate::base::error::{Error, Result};
use crate::job::{Force, SWITCH_OFF, SWITCH_ON, Spelled, ValueRule, Vocabulary};
use crate::profile::{
    DefaultEntry, DefaultKey, DefaultValue, Expander, RequestKey, Settings, Takes,
};
use crate::schedulers;

/// Of `set`, and of `defaults`. Each is held against the others, as a possible rival.
const MOST_VALUES: usize = 256;

/// Those of `set` come first. A key that this scheduler lacks is left out.
pub fn read_values<'p>(
    settings: &Settings<'p>,
    vocabulary: &dyn Vocabulary,
    expander: &Expander,
) -> Result<Vec<ValueRule<'p>>> {
    let reader = Reader { settings, vocabulary, expander };
    let mut rules = reader.read(&settings.submit.set, Force::Set)?;
    rules.append(&mut reader.read(&settings.submit.defaults, Force::Default)?);
    Ok(rules)
}

/// Whether any client of any scheduler has it, or the profile declares it.
#[cold]
pub fn is_known_option(name: &str, settings: &Settings) -> bool {
    let launchers = schedulers::ALL.iter().flat_map(|scheduler| scheduler.family.launchers);
    let mut vocabularies = launchers.filter_map(|launcher| launcher.vocabulary);
    settings.spank_options.iter().any(|option| option.name.text == name)
        || vocabularies.any(|vocabulary| vocabulary.option(name.as_bytes()).is_some())
}

#[cold]
pub fn unknown_option(name: &str) -> Error {
    let fix = "write the scheduler's own long name for it in full, or declare it in spank_options";
    Error::new(format!("no scheduler has the option `{}`", show(name.as_bytes()))).fix(fix)
}

#[cold]
fn too_many() -> Error {
    let cause =
        format!("a job can get at most {MOST_VALUES} values from `set`, or from `defaults`");
    Error::new(cause).fix("give each value in a rule, to the jobs that need it")
}

fn is_memory(key: RequestKey) -> bool {
    matches!(key, RequestKey::Named(DefaultKey::Mem | DefaultKey::MemPerCpu))
}

struct Reader<'r, 'p> {
    settings: &'r Settings<'p>,
    vocabulary: &'r dyn Vocabulary,
    expander: &'r Expander<'r>,
}

impl<'p> Reader<'_, 'p> {
    fn read(&self, entries: &[DefaultEntry<'p>], force: Force) -> Result<Vec<ValueRule<'p>>> {
        let mut rules: Vec<ValueRule> = Vec::with_capacity(entries.len());
        let layers = entries.chunk_by(|one, next| one.at.layer() == next.at.layer());
        for entry in layers.rev().flatten() {
            let (key, at) = (entry.key, entry.at);
            if rules.iter().any(|later| later.at.layer() > at.layer() && later.key.is_same(key)) {
                continue;
            }
            let Some(spelled) = self.spell(entry).map_err(|error| error.at(at))? else { continue };
            if let Some(why) = self.vocabulary.objection(&spelled.key, force) {
                return Err(Error::new(format!("`{key}` cannot be given a value here"))
                    .at(at)
                    .fix(why));
            }
            match rules.iter().find(|other| {
                self.are_rivals(&other.spelled.key, &spelled.key)
                    || is_memory(other.key) && is_memory(key)
            }) {
                None if rules.len() == MOST_VALUES => return Err(too_many().at(at)),
                None => rules.push(ValueRule { key, force, spelled, at }),
                // A later layer's value takes the place of its rivals.
                Some(later) if later.at.layer() > at.layer() => {}
                Some(rival) => return Err(self.rivalry(key, rival.key).at(at)),
            }
        }
        // A size for each node or each CPU depends on how many of them an option asks for.
        if rules.iter().any(|rule| !matches!(rule.key, RequestKey::Named(_))) {
            rules.sort_by_key(|rule| matches!(rule.key, RequestKey::Named(_)));
        }
        Ok(rules)
    }

    fn are_rivals(&self, one: &[u8], other: &[u8]) -> bool {
        one == other
            || one.is_one_of(self.vocabulary.rivals(other))
                && other.is_one_of(self.vocabulary.rivals(one))
    }

    #[cold]
    fn rivalry(&self, one: RequestKey, other: RequestKey) -> Error {
        let title = self.vocabulary.title();
        let name = |key| match key {
            RequestKey::Named(key) if self.vocabulary.dashes() == "--" => {
                format!("--{}", key.name())
            }
            key => key.to_string(),
        };
        Error::new(format!("{title} rejects {} beside {}", name(one), name(other)))
            .fix("keep one of the two")
    }

    /// `None` if the value expands to nothing, or the scheduler has no such key.
    fn spell(&self, entry: &DefaultEntry) -> Result<Option<Spelled>> {
        let value = match &entry.value {
            DefaultValue::Switch(true) => SWITCH_ON.to_vec(),
            DefaultValue::Switch(false) => SWITCH_OFF.to_vec(),
            DefaultValue::Text(text) => self.expander.value(text)?,
        };
        match entry.key {
            _ if value.is_empty() => Ok(None),
            // A value that the scheduler cannot read would stop every job of the site.
            RequestKey::Named(key) => {
                let spelled = self.vocabulary.spell(key, &value, &self.settings.resource_names);
                spelled.map_err(|example| {
                    self.unreadable(&value, key.name()).fix(format!("write {example}"))
                })
            }
            RequestKey::Option(name) => self.spell_option(name, &entry.value, value),
            // It goes into a list, where it must not become a second item.
            RequestKey::Resource(name) if value.iter().any(|byte| b",[]\n".contains(byte)) => {
                Err(self
                    .unreadable(&value, name)
                    .fix("write one value, without a comma or a bracket"))
            }
            RequestKey::Resource(name) => Ok(Some(Spelled::new(name, value))),
        }
    }

    fn spell_option(
        &self,
        name: &str,
        given: &DefaultValue,
        value: Word,
    ) -> Result<Option<Spelled>> {
        let declared = self.settings.spank_options.iter().find(|option| option.name.text == name);
        let declared =
            declared.filter(|_| self.vocabulary.dashes() == "--").map(|option| option.value);
        let key = [self.vocabulary.dashes(), name].concat();
        let wrong = |what: &str, fix: &str| Err(Error::new(format!("{key} {what}")).fix(fix));
        match (declared.or(self.vocabulary.option(name.as_bytes())), given) {
            (None, _) if is_known_option(name, self.settings) => Ok(None),
            (None, _) => Err(unknown_option(name)),
            (Some(Takes::Value), DefaultValue::Switch(_)) => {
                wrong("takes a value", "write one in quotes")
            }
            (Some(Takes::Nothing), DefaultValue::Text(_)) => wrong("takes no value", "write true"),
            (Some(_), DefaultValue::Switch(_)) => Ok(Some(Spelled::new(key, ""))),
            (Some(_), DefaultValue::Text(_)) => Ok(Some(Spelled::new(key, value))),
        }
    }

    #[cold]
    fn unreadable(&self, value: &[u8], name: &str) -> Error {
        let dashes = if self.vocabulary.dashes() == "--" { "--" } else { "" };
        Error::new(format!(
            "{} cannot read \"{}\" as {dashes}{name}",
            self.vocabulary.title(),
            show(value)
        ))
    }
}
