//! Removes the setting at which an error points from a copy of a command's settings. `doctor` and
//! `install` then plan the command again, so that one error does not hide the next.

use crate::base::place::Place;
use crate::base::source::Origin;
use crate::profile::{
    Argument, EntryValue, LicenseCount, Located, Named, Preload, Scalar, Settings, Text,
    ValueEntry, Variable, VariableSetting,
};

/// Removes the setting that is written at `place`, and returns whether there was one.
pub fn remove_setting(settings: &mut Settings, place: &Place) -> bool {
    let Settings { args, args_after, args_before_program, forward, env, libraries, submit, .. } =
        settings;
    // In `forward = "A"`, the key's value and its only item have the same place. The error may be
    // about the key as a whole, so the key's own origin is cleared before any item is removed.
    clear(&mut forward.own, place)
        || clear(&mut submit.own, place)
        || clear(&mut args_before_program.own, place)
        || remove(forward, place)
        || remove_prefix(args_before_program, place)
        || remove(args, place)
        || remove(args_after, place)
        || remove(env, place)
        || remove(&mut libraries.path, place)
        || remove(&mut libraries.drop, place)
        || remove_preload(&mut libraries.preload, place)
        || clear(&mut libraries.scope, place)
        || remove(&mut submit.constraint.0, place)
        || clear(&mut submit.license_queue, place)
        || clear(&mut submit.drmaa, place)
        || remove(&mut submit.licenses, place)
        || remove(&mut submit.defaults, place)
        || remove(&mut submit.set, place)
}

fn clear(setting: &mut Option<impl WrittenAt>, place: &Place) -> bool {
    setting.take_if(|setting| setting.is_written_at(place)).is_some()
}

fn remove(list: &mut Vec<impl WrittenAt>, place: &Place) -> bool {
    let before = list.len();
    list.retain(|item| !item.is_written_at(place));
    list.len() < before
}

/// Removes all of `args_before_program` if one of its words is at `place`. The other words alone
/// might begin with an option, and cause an error that the profile does not have.
fn remove_prefix(words: &mut Vec<Scalar>, place: &Place) -> bool {
    let is_at_fault = words.iter().any(|word| word.at.is_at(place));
    if is_at_fault {
        words.clear();
    }
    is_at_fault
}

/// Removes the preload at `place`. Of several names in `{ dir, names }`, only the faulty one is
/// removed, so that the others are still checked.
fn remove_preload(preloads: &mut Vec<Preload>, place: &Place) -> bool {
    for preload in preloads.iter_mut() {
        if let Preload::Search(search) = preload
            && search.value.names.len() > 1
            && remove(&mut search.value.names, place)
        {
            return true;
        }
    }
    remove(preloads, place)
}

trait WrittenAt {
    /// Whether this setting, or any part of it, is written at `place` in the profile.
    fn is_written_at(&self, place: &Place) -> bool;
}

impl WrittenAt for Origin<'_> {
    fn is_written_at(&self, place: &Place) -> bool {
        self.is_at(place)
    }
}

impl WrittenAt for Text<'_> {
    fn is_written_at(&self, place: &Place) -> bool {
        self.at.is_at(place)
    }
}

impl WrittenAt for Argument<'_> {
    fn is_written_at(&self, place: &Place) -> bool {
        self.at.is_at(place)
    }
}

impl<T> WrittenAt for Located<'_, T> {
    fn is_written_at(&self, place: &Place) -> bool {
        self.at.is_at(place)
    }
}

impl WrittenAt for Named<'_, LicenseCount> {
    fn is_written_at(&self, place: &Place) -> bool {
        self.name.is_written_at(place)
    }
}

impl WrittenAt for ValueEntry<'_> {
    fn is_written_at(&self, place: &Place) -> bool {
        self.at.is_at(place)
            || matches!(&self.value, EntryValue::Text(text) if text.is_written_at(place))
    }
}

impl WrittenAt for Preload<'_> {
    fn is_written_at(&self, place: &Place) -> bool {
        match self {
            Self::File(text) => text.is_written_at(place),
            Self::Search(Located { value, at }) => {
                let mut texts = value.dir.iter().chain(&value.names);
                at.is_at(place) || texts.any(|text| text.is_written_at(place))
            }
        }
    }
}

impl WrittenAt for Variable<'_> {
    fn is_written_at(&self, place: &Place) -> bool {
        let is_in_value = match &self.value {
            VariableSetting::Set(text) => text.is_written_at(place),
            VariableSetting::Unset => false,
            VariableSetting::Edit(edit) => {
                let lists = [&edit.prepend, &edit.append, &edit.remove].into_iter().flatten();
                lists.chain(edit.default.as_deref()).any(|text| text.is_written_at(place))
            }
        };
        is_in_value || self.name.is_written_at(place)
    }
}
