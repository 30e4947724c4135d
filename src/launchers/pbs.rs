//! The qsub of PBS Pro, OpenPBS and TORQUE.

use super::getopt::{Scan, scan};
use super::script::leading_directives;
use super::{Launch, Patch, Rules, Work, variable_list};
use crate::base::bytes::{Bytes, Word, show};
use crate::base::error::{Error, Result};
use crate::preset::Preset;
use crate::profile::Text;

const PBS_LETTERS: &[u8] = b"a:A:c:C:e:fhIj:J:k:l:m:M:N:o:p:q:r:R:S:u:v:VW:XzP:";
const TORQUE_LETTERS: &[u8] =
    b"a:A:b:c:C:d:D:e:EfF:hi:Ij:J:k:K:l:L:m:M:nN:o:p:P:q:r:S:t:T:u:v:Vw:W:Xxz";

/// The command line beats the directives.
struct Request<'w> {
    args: &'w [Word],
    typed: Scan<'w>,
    script: Scan<'w>,
}

#[inline(never)]
pub(super) fn apply<'a>(
    family: Preset,
    args: &[Word],
    launch: &mut Launch<'a, '_>,
    rules: &Rules<'a>,
) -> Result<Patch> {
    let mut patch = Patch::default();
    let is_torque = family == Preset::Torque;
    let letters = if is_torque { TORQUE_LETTERS } else { PBS_LETTERS };
    let mut typed = scan(args, letters, is_torque);
    match typed.fault.take() {
        // --version, --about, or a long option that is rejected.
        Some(super::Unread::UnknownOption(option)) if option == b"--" => return Ok(patch),
        Some(why) => return launch.unread(why, rules).map(|()| patch),
        None => {}
    }

    let is_interactive = typed.last(b'I').is_some();
    let is_program =
        if is_torque { is_interactive && typed.last(b'x').is_some() } else { typed.is_closed };
    let name = typed.operands.first().copied().filter(|name| *name != b"-");
    let mut directives = Vec::new();
    if !is_program && (name.is_some() || !is_interactive) {
        let Some(script) = launch.read_script_in_place(name)? else { return Ok(patch) };
        let prefix = typed
            .last(b'C')
            .map(|option| option.value)
            .or(launch.env.get(b"PBS_DPREFIX"))
            .unwrap_or(b"#PBS");
        if !prefix.is_empty() {
            directives = leading_directives(&script, prefix);
        }
    }
    let request = Request { args, typed, script: scan(&directives, letters, true) };

    launch.outcome.work =
        if request.has(b'I') { Work::Interactive { asks_for_terminal: true } } else { Work::Batch };
    launch.outcome.exports.all = request.has(b'V');
    match rules.license_queue {
        Some(queue) => request.add_queue(queue, launch, &mut patch)?,
        None => request.add_licenses(rules, launch, &mut patch),
    }
    request.add_variables(is_torque, launch, &mut patch)?;
    Ok(patch)
}

impl<'w> Request<'w> {
    fn has(&self, letter: u8) -> bool {
        self.winning(letter).is_some()
    }

    fn winning(&self, letter: u8) -> Option<(&'w [u8], &'static str)> {
        let typed = self.typed.last(letter).map(|option| (option.value, "the command line"));
        typed.or(self.script.last(letter).map(|option| (option.value, "a directive")))
    }

    /// Replaces the value of the command line's last such option, or adds one.
    fn set(&self, letter: u8, value: &[u8], patch: &mut Patch) {
        match self.typed.last(letter) {
            Some(option) => patch.replace(option.index, option.with_value(self.args, value)),
            None => patch.insert(self.typed.end, [&[b'-', letter], value]),
        }
    }

    fn add_queue<'a>(
        &self,
        queue: &Text<'a>,
        launch: &mut Launch<'a, '_>,
        patch: &mut Patch,
    ) -> Result<()> {
        let site = queue.bytes();
        let asked = self.winning(b'q');
        let result = match asked.map(|(user, _)| (user, user.cut(b'@'))) {
            None => site.to_vec(),
            Some((user, Some((b"", _)))) if !site.contains(&b'@') => [site, user].concat(),
            Some((user, destination))
                if user == site || destination.is_some_and(|(name, _)| name == site) =>
            {
                user.to_vec()
            }
            Some((user, _)) => {
                let cause = format!(
                    "your queue '{}' is not the site's '{}', which caps the licensed jobs",
                    show(user),
                    show(site)
                );
                return launch.conflict(Error::new(cause).at(queue.at).fix("leave -q out"));
            }
        };
        launch.note(
            queue.at,
            "license_queue",
            asked.as_ref().map(|(user, from)| (*user, from as _)),
            site,
            &result,
        );
        if asked.is_none_or(|(user, _)| user != result) {
            self.set(b'q', &result, patch);
        }
        Ok(())
    }

    /// A smaller count on the command line is raised where it stands, so that no order matters.
    fn add_licenses<'a>(&self, rules: &Rules<'a>, launch: &mut Launch<'a, '_>, patch: &mut Patch) {
        let lists = |scan: &Scan<'w>| {
            scan.all(b'l')
                .map(|option| {
                    variable_list::split(option.value).into_iter().map(<[u8]>::to_vec).collect()
                })
                .collect::<Vec<Vec<Word>>>()
        };
        let (before, in_script) = (lists(&self.typed), lists(&self.script));
        let (mut typed, mut added) = (before.clone(), Vec::new());
        for license in &rules.licenses {
            let value = |item: &Word| {
                item.cut(b'=')
                    .filter(|(name, _)| name.trim_ascii() == license.name)
                    .map(|(_, value)| value.trim_ascii().to_vec())
            };
            let last = |lists: &[Vec<Word>], from| {
                lists.iter().flatten().rev().find_map(value).map(|value| (value, from))
            };
            let own = last(&before, "the command line");
            let asked = own.clone().or(last(&in_script, "a directive"));
            let count = asked
                .as_ref()
                .and_then(|(value, _)| value.number())
                .unwrap_or(0)
                .max(license.count);
            for item in typed.iter_mut().flatten() {
                if value(item)
                    .and_then(|value| value.number::<u64>())
                    .is_some_and(|given| given < license.count)
                {
                    *item = license.request(count);
                }
            }
            added.extend(own.is_none().then(|| license.request(count)));
            let user = asked.as_ref().map(|(value, from)| (value.as_slice(), from as _));
            launch.note(
                license.at,
                "licenses",
                user,
                &license.request(license.count),
                &license.request(count),
            );
        }
        for (option, (list, _)) in self
            .typed
            .all(b'l')
            .zip(typed.iter().zip(&before))
            .filter(|(_, (list, before))| list != before)
        {
            patch.replace(option.index, option.with_value(self.args, &list.join(&b',')));
        }
        if !added.is_empty() {
            patch.insert(self.typed.end, [b"-l".to_vec(), added.join(&b',')]);
        }
    }

    /// TORQUE's lists add up. In PBS the strongest replaces the others.
    fn add_variables(&self, is_torque: bool, launch: &mut Launch, patch: &mut Patch) -> Result<()> {
        let mut lists: Vec<&[u8]> =
            self.script.all(b'v').chain(self.typed.all(b'v')).map(|option| option.value).collect();
        if !is_torque {
            lists.drain(..lists.len().saturating_sub(1));
        }
        let items: Vec<&[u8]> = lists.into_iter().flat_map(variable_list::split).collect();
        launch.export_named(&items);
        if let Some(merged) = launch.forward_in_list(&items, true)? {
            let name = super::forward::variable_name;
            let all = variable_list::split(&merged);
            let is_last = |&(place, item): &(usize, &&[u8])| {
                all[place + 1..].iter().all(|later| name(later) != name(item))
            };
            let winners: Vec<&[u8]> =
                all.iter().enumerate().filter(is_last).map(|(_, item)| *item).collect();
            if winners.iter().any(|item| !items.contains(item)) {
                self.set(b'v', &winners.join(&b','), patch);
            }
        }
        launch.note_forwarding("-v");
        Ok(())
    }
}

/// The rules as options, for an application's native specification.
pub fn native_words(family: Preset, rules: &Rules) -> Vec<Word> {
    let requests: Vec<Word> =
        rules.licenses.iter().map(|license| license.request(license.count)).collect();
    match rules.license_queue {
        Some(queue) => vec![b"-q".to_vec(), queue.bytes().to_vec()],
        None if family == Preset::Pbs && !requests.is_empty() => {
            vec![b"-l".to_vec(), requests.join(&b',')]
        }
        None => Vec::new(),
    }
}
