//! LSF's bsub.

mod rusage;

use super::script::leading_directives;
use super::{Launch, Patch, Rules, Unread, Work, variable_list};
use crate::base::bytes::{Bytes, Word, path_bytes, show};
use crate::base::error::{Error, Result};

const FLAGS: &str =
    "-ar -B -datachk -H -hl -I -Ip -Is -IS -ISp -ISs -IX -K -N -Ne -r -rn -ti -tty -ul -x -XF -Zs";
const TAKES_VALUE: &str = "-a -alloc_flags -app -b -C -c -clusters -cn_cu -cn_mem -core_isolation -csm -cwd -D -data \
    -datagrp -E -e -eo -env -Ep -eptl -ext -extsched -F -f -freq -G -g -gpu -hostfile -i -is -J -Jd -jobaff -jsm -k -L \
    -Lp -ln_mem -ln_slots -M -m -mig -n -network -nnodes -notify -o -oo -outdir -P -p -Q -q -R -rcacct -rnc -S -s -sla \
    -smt -sp -stage -step_cgroup -T -t -U -u -v -W -We -w -wa -wt";

struct Given<'w> {
    name: &'w [u8],
    value: &'w [u8],
    /// The word that ends with the value.
    index: usize,
}

#[inline(never)]
pub(super) fn apply<'a>(
    args: &[Word],
    launch: &mut Launch<'a, '_>,
    rules: &Rules<'a>,
) -> Result<Patch> {
    let mut patch = Patch::default();
    let (typed, end) = match read(args, false) {
        Ok(read) => read,
        Err(why) => return launch.unread(why, rules).map(|()| patch),
    };
    let command = args[end..].iter().find(|word| *word != b"--");
    let script = match command {
        None => launch.read_script_in_place(None)?,
        Some(name) if typed.iter().any(|given| given.name == b"-Zs") || parses_scripts(launch) => {
            Some(launch.read_options(&launch.search(name, b"")).into())
        }
        Some(_) => None,
    };
    let words = script.map(|script| leading_directives(&script, b"#BSUB")).unwrap_or_default();
    let (directives, _) = read(&words, true).unwrap_or_default();

    let interactive = typed.iter().chain(&directives).find(|given| given.name.starts_with(b"-I"));
    launch.outcome.work = interactive
        .map_or(Work::Batch, |given| Work::Interactive { asks_for_terminal: given.name != b"-I" });
    let request = Request { args, typed, directives, end };
    request.add_licenses(rules, launch, &mut patch)?;
    request.add_variables(launch, &mut patch)?;
    Ok(patch)
}

/// The options, and the place behind the last. Among directives, what is unknown is skipped.
fn read(words: &[Word], is_directives: bool) -> Result<(Vec<Given<'_>>, usize), Unread> {
    let (mut given, mut index) = (Vec::new(), 0);
    while let Some(word) =
        words.get(index).filter(|word| is_directives || word.starts_with(b"-") && *word != b"--")
    {
        let (name, attached) = word.split_at(word.len().min(2));
        if word.is_one_of(FLAGS) {
            given.push(Given { name: word, value: b"", index });
        } else if word.is_one_of(TAKES_VALUE) {
            index += 1;
            given.push(Given {
                name: word,
                value: words.get(index).ok_or(Unread::Rejected)?,
                index,
            });
        } else if name.is_one_of("-q -R -J -P")
            || name.is_one_of(TAKES_VALUE) && !attached[0].is_ascii_alphabetic()
        {
            given.push(Given { name, value: attached, index });
        } else if !is_directives {
            return Err(match word.as_slice() {
                b"-h" | b"-help" | b"--help" | b"-V" => Unread::Rejected,
                b"-pack" | b"-json" | b"-yaml" | b"-jsdl" | b"-jsdl_strict" => Unread::Ambiguous(
                    "bsub takes this request from a file (-pack, -json, -yaml or -jsdl), to which no rule can be added",
                ),
                _ => Unread::UnknownOption(word.clone()),
            });
        }
        index += 1;
    }
    Ok((given, index))
}

/// Whether bsub also reads the directives of a script that is named as its command.
fn parses_scripts(launch: &Launch) -> bool {
    const SETTING: &[u8] = b"LSB_BSUB_PARSE_SCRIPT";
    let directory = launch.env.get_nonempty(b"LSF_ENVDIR").unwrap_or(b"/etc");
    let configuration = launch.read_options(path_bytes(&directory.as_path().join("lsf.conf")));
    let configured = configuration
        .fields(b'\n')
        .filter_map(|line| line.cut(b'='))
        .rfind(|(name, _)| name.trim_ascii() == SETTING);
    let value = launch.env.get(SETTING).or(configured.map(|(_, value)| value));
    value.is_some_and(|value| {
        value
            .iter()
            .find(|byte| byte.is_ascii_alphabetic())
            .is_some_and(|letter| b"yY".contains(letter))
    })
}

struct Request<'w> {
    args: &'w [Word],
    typed: Vec<Given<'w>>,
    directives: Vec<Given<'w>>,
    end: usize,
}

impl<'w> Request<'w> {
    /// Every option of that name on the command line, or else among the directives.
    fn winning(&self, name: &[u8]) -> (Vec<&Given<'w>>, bool) {
        let typed: Vec<_> = self.typed.iter().filter(|given| given.name == name).collect();
        if typed.is_empty() {
            (self.directives.iter().filter(|given| given.name == name).collect(), false)
        } else {
            (typed, true)
        }
    }

    fn replace(&self, given: &Given, value: &[u8], patch: &mut Patch) {
        let word = &self.args[given.index];
        patch.replace(given.index, [&word[..word.len() - given.value.len()], value].concat());
    }

    /// A `-R` on the command line overrides the script's, so those are repeated there.
    fn add_licenses<'a>(
        &self,
        rules: &Rules<'a>,
        launch: &mut Launch<'a, '_>,
        patch: &mut Patch,
    ) -> Result<()> {
        let Some(first) = rules.licenses.first() else { return Ok(()) };
        let (winning, is_typed) = self.winning(b"-R");
        // bsub rejects this in its own words.
        if winning.iter().any(|given| rusage::is_unclosed(given.value)) {
            return Ok(());
        }
        if let Some(given) = winning.iter().find(|given| rusage::is_compound(given.value)) {
            let cause = format!(
                "your -R '{}' has alternatives or parts, and the site's {} cannot be added to them",
                show(given.value),
                show(&native_words(rules)[1])
            );
            return launch.conflict(Error::new(cause).at(first.at).fix("ask for one of them"));
        }
        let mut requirements: Vec<Word> =
            winning.iter().map(|given| given.value.to_vec()).collect();
        for license in &rules.licenses {
            let asked = |given: &[Given<'w>], from| {
                given
                    .iter()
                    .filter(|given| given.name == b"-R")
                    .find_map(|given| rusage::requested(given.value, license.name))
                    .map(|value| (value, from))
            };
            let asked =
                asked(&self.typed, "the command line").or(asked(&self.directives, "a directive"));
            let count = asked.and_then(|(value, _)| value.number()).unwrap_or(0).max(license.count);
            rusage::raise(&mut requirements, license, count);
            launch.note(
                license.at,
                "licenses",
                asked.as_ref().map(|(value, from)| (*value, from as _)),
                &license.request(license.count),
                &license.request(count),
            );
        }
        if is_typed {
            winning
                .iter()
                .zip(&requirements)
                .for_each(|(given, requirement)| self.replace(given, requirement, patch));
        } else if winning
            .iter()
            .map(|given| given.value)
            .ne(requirements.iter().map(Word::as_slice))
        {
            patch.insert(
                self.end,
                requirements.into_iter().flat_map(|requirement| [b"-R".to_vec(), requirement]),
            );
        }
        Ok(())
    }

    fn add_variables(&self, launch: &mut Launch, patch: &mut Patch) -> Result<()> {
        let (winning, is_typed) = self.winning(b"-env");
        launch.note_forwarding("-env");
        let Some(given) = winning.last() else {
            launch.outcome.exports.all = true;
            return Ok(());
        };
        let is_all = |item: &&[u8]| item.trim_ascii().eq_ignore_ascii_case(b"all");
        let mut items = variable_list::split(given.value);
        launch.outcome.exports.all = items.iter().any(is_all);
        launch.export_named(&items);
        if launch.forwarded.first().is_none() {
            return Ok(());
        }
        let keeps_out = |item: &[u8]| {
            item.eq_ignore_ascii_case(b"none")
                || item.strip_prefix(b"~").is_some_and(|name| launch.forwarded.contains(name))
        };
        items.retain(|item| !keeps_out(item.trim_ascii()));
        match launch
            .forward_in_list(&items, !items.iter().any(is_all))?
            .filter(|merged| merged != given.value)
        {
            Some(merged) if is_typed => self.replace(given, &merged, patch),
            Some(merged) => patch.insert(self.end, [b"-env".to_vec(), merged]),
            None => {}
        }
        Ok(())
    }
}

/// The rules as options, for an application's native specification.
pub fn native_words(rules: &Rules) -> Vec<Word> {
    let requests: Vec<Word> =
        rules.licenses.iter().map(|license| license.request(license.count)).collect();
    vec![b"-R".to_vec(), [b"rusage[", &requests.join(&b',')[..], b"]"].concat()]
}
