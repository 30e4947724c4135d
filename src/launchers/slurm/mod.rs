//! sbatch, srun and salloc.
//!
//! The user's words stay. What a rule needs goes behind a component's last option, where it wins.

mod command_line;
pub mod constraint;
pub mod defaults;
mod directives;
mod export;
mod expression;
mod features;
mod foreign;
pub mod licenses;
pub mod options;
pub mod request;

use super::{Launch, Patch, Rules, Unread, Work};
use crate::base::bytes::{Bytes, Word, show};
use crate::base::error::{Error, Result};
use command_line::CommandLine;
use options::Options;
use request::{Asked, Request};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Client {
    Sbatch,
    Srun,
    Salloc,
}

/// The words to add to each component.
type Additions = [Vec<Word>];

#[inline(never)]
pub(super) fn apply<'a>(
    client: Client,
    args: &[Word],
    launch: &mut Launch<'a, '_>,
    rules: &Rules<'a>,
) -> Result<Patch> {
    let mut patch = Patch::default();
    let options = Options { client, spank: &launch.settings.spank_options };
    let is_in_job = client == Client::Srun && launch.env.get(b"SLURM_JOB_ID").is_some();
    let line = match CommandLine::read(options, args) {
        Ok(line) if line.segments.iter().any(|segment| segment.asks_for_help()) => {
            return Ok(patch);
        }
        Ok(line) => line,
        // A step gets no new request, so there is nothing to get wrong.
        Err(_) if is_in_job && launch.forwarded.first().is_none() && !launch.is_remote() => {
            return Ok(patch);
        }
        Err(why) => return launch.unread(why, rules).map(|()| patch),
    };
    launch.outcome.work = match client {
        Client::Sbatch => Work::Batch,
        _ => Work::Interactive {
            asks_for_terminal: client == Client::Salloc || line.last("pty").is_some(),
        },
    };

    let mut request =
        Request { client, line: &line, directives: Vec::new(), foreign: Default::default() };
    if client == Client::Sbatch
        && let Err(why) = read_script(&mut request, options, args, launch, &mut patch)?
    {
        return launch.unread(why, rules).map(|()| patch);
    }

    let mut additions = vec![Vec::new(); request.components()];
    if is_in_job || line.last("jobid").is_some() || line.last("no-allocate").is_some() {
        features::repeat_for_step(&request, launch, &mut additions)?;
    } else {
        if let Some(site) = &rules.constraint {
            features::add(site, &request, launch, &mut additions)?;
        }
        add_licenses(rules, &request, launch, &mut additions[0])?;
        for default in &rules.defaults {
            defaults::add(default, &request, launch, &mut additions);
        }
    }
    if launch.forwarded.first().is_some() || launch.is_remote() {
        export::add(&request, launch, &mut additions)?;
    }
    insert(&request, args, additions, &mut patch);
    Ok(patch)
}

fn read_script(
    request: &mut Request,
    options: Options,
    args: &[Word],
    launch: &mut Launch,
    patch: &mut Patch,
) -> Result<Result<(), Unread>> {
    let line = request.line;
    if line.last("wrap").is_some() || line.last("external").is_some() {
        return Ok(Ok(()));
    }
    let path = line
        .operand
        .map(|index| launch.search(&args[index], line.last("chdir").unwrap_or_default()));
    let Some(script) = launch.read_script(path.as_deref())? else {
        return Ok(Err(Unread::Rejected));
    };

    let read = directives::read(options, &script.text).and_then(|directives| {
        request.directives = directives;
        let is_on = |asked: Asked| match asked.from {
            request::Source::Variable(_) => {
                asked.value.is_empty()
                    || asked.value.eq_ignore_ascii_case(b"yes")
                    || asked.value.number::<i64>().is_some_and(|number| number != 0)
            }
            _ => true,
        };
        if !request.asked(0, "ignore-pbs", &launch.env).is_some_and(is_on) {
            request.foreign = foreign::read(&script.text)?;
        }
        Ok(())
    });
    if let (Some(index), Some(path)) = (line.operand, script.moved_to) {
        if request.asked(0, "job-name", &launch.env).is_none() {
            patch.insert(line.segments[0].insert_at, [option("job-name", args[index].file_name())]);
        }
        patch.replace(index, path);
    }
    Ok(read)
}

/// Only the first component of a job may have licences.
fn add_licenses<'a>(
    rules: &Rules<'a>,
    request: &Request,
    launch: &mut Launch<'a, '_>,
    words: &mut Vec<Word>,
) -> Result<()> {
    let Some(first) = rules.licenses.first() else { return Ok(()) };
    let site = rules.licenses.iter().map(licenses::spell).collect::<Vec<_>>().join(&b',');
    let asked = request.asked(0, "licenses", &launch.env);
    let user = asked.as_ref().map_or(&b""[..], |asked| &asked.value);
    let Some(result) = licenses::merge(user, &rules.licenses) else {
        let cause = format!(
            "your --licenses '{}' and the site's '{}' cannot both hold: Slurm joins nothing to a list with |",
            show(user),
            show(&site)
        );
        return launch
            .conflict(Error::new(cause).at(first.at).fix("ask for one of the alternatives"));
    };
    launch.note(first.at, "licenses", Asked::described(&asked), &site, &result);
    words.extend((result != user).then(|| option("licenses", &result)));
    Ok(())
}

/// Components that only the script has get segments of their own, or they would share additions.
fn insert(request: &Request, args: &[Word], additions: Vec<Vec<Word>>, patch: &mut Patch) {
    if additions.iter().all(Vec::is_empty) {
        return;
    }
    for (component, words) in additions.into_iter().enumerate() {
        let segment = request.segment(component);
        if component >= request.line.segments.len() {
            patch.insert(segment.insert_at, [":"]);
            patch.insert(segment.insert_at, args[segment.words.start..segment.insert_at].to_vec());
        }
        patch.insert(segment.insert_at, words);
    }
}

fn option(name: &str, value: &[u8]) -> Word {
    [b"--", name.as_bytes(), b"=", value].concat()
}
