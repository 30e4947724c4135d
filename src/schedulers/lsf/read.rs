//! Reads a call of bsub into a job. An option on the command line hides the script's of that name.

use super::options::{self, Given};
use super::vocabulary::UNIT_SETTING;
use super::write::{Layout, Winning};
use super::{directives, rusage};
use crate::base::bytes::{Bytes, Word, path_bytes};
use crate::grammar::variable_list::{self, VariableList};
use crate::grammar::{Form, Grammar, Read, Scripts, Secret, Spot, Surroundings, Unread};
use crate::job::{Ask, Asked, Asks, Job, Kind, Resource, Whence};

pub struct Bsub;

impl Grammar for Bsub {
    fn read<'w>(
        &self,
        words: &'w [Word],
        around: &Surroundings,
        scripts: &mut Scripts,
    ) -> Result<Read<'w>, Unread> {
        let (typed, end) = options::read_command_line(words)?;
        let spools_script = typed.iter().any(|given| given.name == b"-Zs");
        let directives = match words[end..].iter().find(|word| *word != b"--") {
            // `bsub < job.sh` reads the directives, and plain `bsub job.sh` does not.
            None => {
                directives::read(&scripts.read_in_place(None, None, around)?.unwrap_or_default())
            }
            Some(name) if spools_script || parses_named_scripts(around) => {
                directives::read(&around.read_options(&around.search(name, b"")))
            }
            Some(_) => Vec::new(),
        };
        let in_script = options::read_directives(&directives);

        let mut job = Job::new(Kind::Batch);
        if let Some(given) = typed.iter().chain(&in_script).find(|it| it.name.starts_with(b"-I")) {
            job.kind = Kind::Interactive;
            job.wants_terminal = given.name != b"-I";
        }
        let requirements = winning(b"-R", &typed, &in_script);
        for requirement in &requirements {
            add_resources(requirement, &mut job);
        }

        job.components[0].asks = asks_of(&typed, &in_script, &requirements, around);

        let env = winning(b"-env", &typed, &in_script).pop().map(|given| {
            let items = variable_list::split(&given.value);
            let has_all = items.iter().any(|item| item.trim_ascii().eq_ignore_ascii_case(b"all"));
            (given, VariableList { items, has_all })
        });
        match &env {
            Some((_, list)) => list.add_to(&mut job.exports),
            None => job.exports.all = true,
        }
        let layout = Layout {
            end,
            typed: typed.iter().map(|it| (it.name.to_vec(), it.spot)).collect(),
            requirements,
            env,
        };
        Ok(Read { job, writer: Box::new(layout) })
    }

    fn secret_at(&self, words: &[Word], index: usize) -> Option<Secret> {
        if !words[index].starts_with(b"-env") {
            return None;
        }
        // Anything but `-env` itself is mistyped, as `-env=A=1` is.
        let spot = options::read_one(words, index).ok()?.map_or(Spot::whole(index), |it| it.spot);
        Some(Secret { spot, form: Form::List })
    }
}

fn asks_of(
    typed: &[Given],
    in_script: &[Given],
    requirements: &[Winning],
    around: &Surroundings,
) -> Asks {
    let mut asks = Asks::default();
    for (options, from) in
        [(in_script, Whence::Elsewhere("a directive")), (typed, Whence::CommandLine)]
    {
        asks.extend(options.iter().map(|given| Ask::new(given.name, given.value, from.clone())));
    }
    if let Some(first) = requirements.first() {
        let all: Vec<&[u8]> = requirements.iter().map(|it| &it.value[..]).collect();
        asks.put(Ask::new("-R", all.join(&b' '), first.from()));
    }
    for Winning { value, .. } in requirements {
        for amount in rusage::amounts(value) {
            asks.put(Ask::new(
                amount.resource,
                value[amount.with_method].trim_ascii(),
                requirements[0].from(),
            ));
        }
    }
    let unit = setting(UNIT_SETTING, around);
    asks.extend(unit.map(|unit| Ask::new(UNIT_SETTING, unit, Whence::Elsewhere("lsf.conf"))));
    asks
}

/// The last amount of each resource counts.
fn add_resources(requirement: &Winning, job: &mut Job) {
    let from = requirement.from();
    for amount in rusage::amounts(&requirement.value) {
        let value = requirement.value[amount.range].trim_ascii().to_vec();
        let resource = Resource::counted(Asked { value, option: "-R", from: from.clone() });
        job.resources.insert(amount.resource.to_vec(), resource);
    }
}

/// Every option of that name on the command line, or else among the directives.
fn winning(name: &[u8], typed: &[Given], in_script: &[Given]) -> Vec<Winning> {
    let is_typed = typed.iter().any(|given| given.name == name);
    let source = if is_typed { typed } else { in_script };
    let named = source.iter().filter(|given| given.name == name);
    let winning = |given: &Given| Winning {
        value: given.value.to_vec(),
        typed_at: if is_typed { Some(given.spot) } else { None },
    };
    named.map(winning).collect()
}

/// Whether bsub also reads the directives of a script that is named as its command.
fn parses_named_scripts(around: &Surroundings) -> bool {
    setting("LSB_BSUB_PARSE_SCRIPT", around)
        .is_some_and(|value| value.to_ascii_lowercase().starts_with(b"y"))
}

/// From a variable, or else from lsf.conf, where the value may stand in quotes.
fn setting(wanted: &str, around: &Surroundings) -> Option<Word> {
    let directory = around.env.get_nonempty(b"LSF_ENVDIR").unwrap_or(b"/etc");
    let configuration = around.read_options(path_bytes(&directory.as_path().join("lsf.conf")));
    let mut settings = configuration.fields(b'\n').filter_map(|line| line.cut(b'='));
    let configured = settings.rfind(|(name, _)| name.trim_ascii() == wanted.as_bytes());
    let value = around.env.get(wanted.as_bytes()).or(configured.map(|(_, value)| value))?;
    Some(value.iter().copied().filter(u8::is_ascii_alphabetic).collect())
}

#[cfg(test)]
mod tests {
    use super::Bsub;
    use crate::grammar::testing::summary;

    #[test]
    fn a_named_scripts_directives_count_only_on_request() {
        let three = "#BSUB -odd -R 'rusage[mem=9:clc=3/job]'";
        let cases = [
            ("job", three, "Batch"),
            ("-Zs job", three, "Batch, 3 from a directive"),
            ("LSB_BSUB_PARSE_SCRIPT=Y job", three, "Batch, 3 from a directive"),
            ("-n4 -Rrusage[clc=1] -Zs job", three, "Batch, 1 from the command line"),
            ("-Zs job", "#BSUB -n 1 2\n#BSUB -R rusage[clc=3]", "Batch"),
            ("-R big -Zs job", three, "Batch"),
            ("-Zs job", "run\n#BSUB -R \\\n rusage[clc=3]", "Batch, 3 from a directive"),
            ("job -R rusage[clc=1]", "", "Batch"),
            ("-Is bash", "", "Interactive"),
            ("-nx job", "", "unknown -nx"),
            ("-pack job", "", "Ambiguous"),
            ("-V", "", "Rejected"),
        ];
        for (line, script, expected) in cases {
            assert_eq!(summary(&Bsub, line, script), expected, "{line}");
        }
    }
}
