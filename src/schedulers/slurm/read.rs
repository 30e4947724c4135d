//! Reads a call of sbatch, srun or salloc into a job.

use super::client::Client;
use super::command_line::{self, CommandLine, Long};
use super::export::Export;
use super::fields::{self, LongOption};
use super::foreign::{self, Foreign};
use super::licenses::Licenses;
use super::options::Options;
use super::request::Request;
use super::write::Layout;
use super::{directives, expression, step};
use crate::base::bytes::{Bytes, Word};
use crate::grammar::{Form, Grammar, Operand, Read, Scripts, Secret, Spot, Surroundings, Unread};
use crate::job::{Asked, Component, Field, Job, Kind, Whence};

impl Grammar for Client {
    fn read<'w>(
        &self,
        words: &'w [Word],
        around: &Surroundings,
        scripts: &mut Scripts,
    ) -> Result<Read<'w>, Unread> {
        let (client, env) = (*self, around.env);
        let options = Options { client, spank: around.site_options };
        let line = CommandLine::read(options, words)?;
        if line.asks_for_help() {
            return Err(Unread::NoJob);
        }
        let mut request = Request {
            client,
            line: &line,
            env,
            directives: Vec::new(),
            foreign: Default::default(),
        };
        // An external job has no script, but an external component behind the first leaves it be.
        let is_external = line.segments[0].last("external").is_some();
        if client == Client::Sbatch && !line.has("wrap") && !is_external {
            read_script(&mut request, options, words, around, scripts)?;
        }

        let kind = kind_of(&request);
        let mut job = Job {
            wants_terminal: client == Client::Salloc || line.has("pty"),
            components: (0..request.components()).map(|at| component(&request, at, kind)).collect(),
            inherited: fields::INHERITED,
            ..Job::new(kind)
        };
        if kind == Kind::Step {
            job.parent = step::parent(&request);
        }
        let licenses = Licenses::read(&request);
        job.resources = licenses.resources();
        let export = Export::read(&request, &mut job.exports);
        let layout = Layout::new(words, &request, licenses, export);
        Ok(Read { job, writer: Box::new(layout) })
    }

    fn secret_at(&self, words: &[Word], index: usize) -> Option<Secret> {
        // salloc has no --export, and a user may not know that.
        let client = if *self == Self::Salloc { Self::Srun } else { *self };
        if !words[index].starts_with(b"--e") {
            return None;
        }
        match command_line::read_long(Options { client, spank: &[] }, words, index) {
            Ok(Long::Known(given)) if given.name == fields::EXPORT.name().as_bytes() => {
                Some(Secret { spot: given.spot, form: Form::List })
            }
            _ => None,
        }
    }
}

fn kind_of(request: &Request) -> Kind {
    match request.client {
        Client::Sbatch => Kind::Batch,
        Client::Srun if step::parent(request).is_some() || request.line.has("no-allocate") => {
            Kind::Step
        }
        Client::Srun | Client::Salloc => Kind::Interactive,
    }
}

fn component(request: &Request, index: usize, kind: Kind) -> Component {
    let mut component = Component::default();
    for field in fields::PLAIN_FIELDS {
        let option = LongOption::of(field);
        let mut asked = request.asked(index, option);
        let is_handed_back =
            index == 0 && fields::INHERITED.contains(&field) && request.is_typed_later(option);
        if asked.is_none() && is_handed_back {
            asked = (1..request.components()).rev().find_map(|later| request.asked(later, option));
        }
        if let Some(asked) = asked {
            component.add(field, asked);
        }
    }
    if let Some(asked) = request.asked(index, fields::CONSTRAINT) {
        // A step may ask for one feature. Any more must be its job's very text, as in a job with
        // `-C 'a|b'` that runs `srun -C 'a|b'` (slurmctld/step_mgr.c, `_pick_step_nodes`).
        let repeats_job = kind == Kind::Step && expression::is_expression(&asked.value);
        component.add(if repeats_job { Field::JobConstraint } else { Field::Constraint }, asked);
    }
    component
}

fn read_script(
    request: &mut Request,
    options: Options,
    words: &[Word],
    around: &Surroundings,
    scripts: &mut Scripts,
) -> Result<(), Unread> {
    let line = request.line;
    // `sbatch -D /work job.sh` looks in /work, and then on PATH (`process_options_first_pass`).
    let directory = line.last("chdir").unwrap_or_default();
    let path = line.operand.map(|index| around.search(&words[index], directory));
    let operand = line.operand.zip(path.as_deref()).map(|(index, path)| Operand { index, path });
    let script = scripts.read(operand, around)?.ok_or(Unread::Rejected)?;

    let outcome = read_directives(request, options, &script.text);
    if let Some(index) = line.operand
        && script.is_spent
    {
        // The job would be named after the copy.
        if request.asked(0, fields::JOB_NAME).is_none() {
            let name = fields::JOB_NAME.with(words[index].file_name());
            scripts.repair.insert(line.segments[0].insert_at, [name]);
        }
        scripts.repair.replace_file(Spot::whole(index), script.text);
    }
    outcome
}

fn read_directives(request: &mut Request, options: Options, script: &[u8]) -> Result<(), Unread> {
    request.directives = directives::read(options, script)?;
    // Typed in any segment, --ignore-pbs holds for all. As a directive it holds from its component
    // on.
    let ignores = |component: usize| {
        request.line.has(fields::IGNORE_PBS.name())
            || request.asked(component, fields::IGNORE_PBS).is_some_and(|flag| is_on(&flag))
    };
    let components = (0..request.components()).take_while(|&component| !ignores(component)).count();
    if components > 0 {
        request.foreign = Foreign { components, ..foreign::read(script)? };
    }
    Ok(())
}

/// A variable turns a flag on if it is empty, `yes`, or a number other than 0.
fn is_on(flag: &Asked) -> bool {
    !matches!(flag.from, Whence::Variable(_))
        || flag.value.is_empty()
        || flag.value.eq_ignore_ascii_case(b"yes")
        || flag.value.number::<i64>().is_some_and(|number| number != 0)
}

#[cfg(test)]
mod tests {
    use super::Client::{Salloc, Sbatch, Srun};
    use super::*;
    use crate::base::bytes::lossy;
    use crate::grammar::testing::{job, summary};

    #[test]
    fn what_a_call_creates() {
        let cases = [
            (Sbatch, "job", "#SBATCH -L clc:3", "Batch, 3 from #SBATCH on line 1"),
            (Sbatch, "--lic=clc,clc:2 job", "#SBATCH -L clc:9", "Batch, 3 from the command line"),
            (Sbatch, "job -L clc:2", "", "Batch"),
            (Sbatch, "--wrap x job", "#SBATCH -L clc", "Batch"),
            (Sbatch, "--external job", "#SBATCH -L clc", "Batch"),
            (Sbatch, "-n1 : --external job", "#SBATCH -L clc", "Batch, 1 from #SBATCH on line 1"),
            (Sbatch, "--resources=clc:2 -L clc job", "", "Batch, 3 from the command line"),
            (Sbatch, "-n3 --tres-per-task=license/clc=2 job", "", "Batch, 6 from the command line"),
            (Sbatch, "-n1 -h --whatever", "", "NoJob"),
            (Sbatch, "missing", "", "Rejected"),
            (Sbatch, "job", "#SBATCH stray", "Rejected"),
            (Sbatch, "--c job", "", "Rejected"),
            (Sbatch, "--plugin job", "", "unknown --plugin"),
            (Sbatch, "--plugin=1 job", "", "Batch"),
            (Sbatch, "-J : job", "", "Ambiguous"),
            (Salloc, "SLURM_JOB_ID=1 -n1", "", "Interactive"),
            (Srun, "-n1 app", "", "Interactive"),
            (Srun, "SLURM_JOB_ID=1 app", "", "Step"),
            (Srun, "--jobid 7 app", "", "Step"),
        ];
        for (client, line, script, expected) in cases {
            assert_eq!(summary(&client, line, script), expected, "{line}");
        }
    }

    #[test]
    fn which_value_each_component_has() {
        let directive = "#SBATCH -t 3";
        let two = "#SBATCH -t 3\n#SBATCH hetjob\n#SBATCH -p b";
        let cases = [
            (Sbatch, "SBATCH_TIMELIMIT=2 -t1 job", directive, Field::Time, "1"),
            (Sbatch, "SBATCH_TIMELIMIT=2 job", directive, Field::Time, "2"),
            (Sbatch, "job", "#SBATCH -t 3\n#PBS -l walltime=4", Field::Time, "4"),
            (Sbatch, "--ignore-pbs job", "#SBATCH -t 3\n#PBS -l walltime=4", Field::Time, "3"),
            (Sbatch, "-n1 : --ignore-pbs job", "#PBS -q a", Field::Queue, "- -"),
            (Sbatch, "job", "#PBS -q a\n#SBATCH hetjob\n#SBATCH --ignore-pbs", Field::Queue, "a -"),
            (Sbatch, "job", "run\n#SBATCH -t 3", Field::Time, "-"),
            (Sbatch, "job", "#SBATCH -C a\n#PBS -l proc=b", Field::Constraint, "b,a"),
            (Sbatch, "job", two, Field::Queue, "- b"),
            (Sbatch, "-p a job", two, Field::Queue, "a a"),
            (Sbatch, "-n1 : -t5 job", "", Field::Time, "5 5"),
            (Salloc, "-n1 : -t5", "", Field::Time, "- 5"),
            (Srun, "SLURM_QOS=a SLURM_QOS_HET_GROUP_1=b one : two", "", Field::Qos, "a b"),
            (Srun, "SLURM_JOB_ID=1 -C a one : -C 'a|b' two", "", Field::JobConstraint, "- a|b"),
        ];
        for (client, line, script, field, expected) in cases {
            let value = |one: &Component| one.get(field).map_or("-".into(), |it| lossy(&it.value));
            let job = job(&client, line, script).unwrap();
            let values: Vec<String> = job.components.iter().map(value).collect();
            assert_eq!(values.join(" "), expected, "{line} with {script}");
        }
    }
}
