//! Planning stops at its first error. To see the next, the setting at fault is left out, and the
//! command is planned again.

use crate::admin::commands::Command;
use crate::admin::findings::Findings;
use crate::base::environment::Environment;
use crate::base::place::Place;
use crate::base::source::Origin;
use crate::profile::{
    DefaultEntry, DefaultValue, LicenseCount, Located, Named, Preload, Profile, Scalar, Settings,
    Text, Variable, VariableSetting,
};

/// Reports every error on the way, and returns whether the command gets a link.
pub fn until_it_plans(
    command: &mut Command,
    profile: &Profile,
    env: &Environment,
    findings: &mut Findings,
) -> bool {
    loop {
        let error = match command.gets_link(profile, env) {
            Ok(gets_link) => return gets_link,
            Err(error) => error,
        };
        let place = error.details().place.clone();
        findings.error("plan", error);
        // A fault in `target`, `bin` or `remote` leaves nothing to go on with.
        if !place.is_some_and(|place| leave_out(&mut command.settings, &place)) {
            return true;
        }
    }
}

/// Returns whether a setting stood at `place`.
fn leave_out(settings: &mut Settings, place: &Place) -> bool {
    let Settings { args, args_after, forward, env, libraries, submit, .. } = settings;
    // `forward = "A"` stands where its one item does, and may be at fault as a whole.
    clear(&mut forward.own, place)
        || clear(&mut submit.own, place)
        || remove(forward, place)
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

fn clear(setting: &mut Option<impl StandsAt>, place: &Place) -> bool {
    setting.take_if(|setting| setting.stands_at(place)).is_some()
}

fn remove(list: &mut Vec<impl StandsAt>, place: &Place) -> bool {
    let before = list.len();
    list.retain(|item| !item.stands_at(place));
    list.len() < before
}

/// One of several names in `{ dir, names }` goes alone, so that the others are still checked.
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

trait StandsAt {
    /// Whether this setting, or any part of it, was written there.
    fn stands_at(&self, place: &Place) -> bool;
}

impl StandsAt for Origin<'_> {
    fn stands_at(&self, place: &Place) -> bool {
        self.is_at(place)
    }
}

impl StandsAt for Text<'_> {
    fn stands_at(&self, place: &Place) -> bool {
        self.at.is_at(place)
    }
}

impl StandsAt for Scalar<'_> {
    fn stands_at(&self, place: &Place) -> bool {
        self.at.is_at(place)
    }
}

impl<T> StandsAt for Located<'_, T> {
    fn stands_at(&self, place: &Place) -> bool {
        self.at.is_at(place)
    }
}

impl StandsAt for Named<'_, LicenseCount> {
    fn stands_at(&self, place: &Place) -> bool {
        self.name.stands_at(place)
    }
}

impl StandsAt for DefaultEntry<'_> {
    fn stands_at(&self, place: &Place) -> bool {
        self.at.is_at(place)
            || matches!(&self.value, DefaultValue::Text(text) if text.stands_at(place))
    }
}

impl StandsAt for Preload<'_> {
    fn stands_at(&self, place: &Place) -> bool {
        match self {
            Self::File(text) => text.stands_at(place),
            Self::Search(Located { value, at }) => {
                let mut texts = value.dir.iter().chain(&value.names);
                at.is_at(place) || texts.any(|text| text.stands_at(place))
            }
        }
    }
}

impl StandsAt for Variable<'_> {
    fn stands_at(&self, place: &Place) -> bool {
        let is_in_value = match &self.value {
            VariableSetting::Set(text) => text.stands_at(place),
            VariableSetting::Unset => false,
            VariableSetting::Edit(edit) => {
                let lists = [&edit.prepend, &edit.append, &edit.remove].into_iter().flatten();
                lists.chain(edit.default.as_deref()).any(|text| text.stands_at(place))
            }
        };
        is_in_value || self.name.stands_at(place)
    }
}
