//! Reads a call of sbatch, srun or salloc into a job.

use super::client::Client;
use super::command_line::{self, CommandLine, Long};
use super::export::Export;
use super::fields;
use super::licenses::Licenses;
use super::options::Options;
use super::request::{InScript, Request};
use super::write::Layout;
use super::{directives, expression, foreign, step};
use crate::base::bytes::{Bytes, Word};
use crate::base::error::Error;
use crate::grammar::outline::Reach;
use crate::grammar::{Form, Grammar, Operand, Read, Scripts, Secret, Spot, Surroundings, Unread};
use crate::job::{Component, Field, Job, Kind, MOST_COMPONENTS};

const REACH: Reach = Reach {
    prefixes: &[b"#SBATCH", b"#SLURM", b"#PBS", b"#BSUB"],
    commands: foreign::MOST_OTHER_LINES + 1,
};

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
        check_components(line.segments.len())?;
        // An external job has no script, but an external component behind the first leaves it be.
        let is_external = line.segments[0].last("external").is_some();
        let request = if client == Client::Sbatch && !line.has("wrap") && !is_external {
            read_with_script(options, &line, words, around, scripts)?
        } else {
            Request::new(client, &line, env, &InScript::default())
        };

        let kind = kind_of(&request);
        let mut job = Job {
            wants_terminal: client == Client::Salloc || line.has("pty"),
            components: (0..request.components.len())
                .map(|at| component(&request, at, kind))
                .collect(),
            ..Job::new(kind)
        };
        if kind == Kind::Step {
            job.parent = step::parent(&request);
        }
        let licenses = Licenses::read(&request.components[0]);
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

fn check_components(count: usize) -> Result<(), Unread> {
    if count <= MOST_COMPONENTS {
        return Ok(());
    }
    let cause = format!("this job has {count} components, and at most {MOST_COMPONENTS} are read");
    Err(Error::new(cause).fix("submit it as several jobs, or as an array").into())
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
    let own = request.components[index].iter().cloned();
    let asks = if index == 0 { request.typed_later().chain(own).collect() } else { own.collect() };
    let mut component = Component::new(asks);
    if let Some(asked) = request.asked(index, fields::PREFER) {
        component.add(Field::Preference, asked);
    }
    if let Some(asked) = request.asked(index, fields::CONSTRAINT) {
        // A step may ask for one feature. Any more must be its job's very text, as in a job with
        // `-C 'a|b'` that runs `srun -C 'a|b'` (slurmctld/step_mgr.c, `_pick_step_nodes`).
        let repeats_job = kind == Kind::Step && expression::is_expression(&asked.value);
        component.add(if repeats_job { Field::JobConstraint } else { Field::Constraint }, asked);
    }
    component
}

fn read_with_script<'r>(
    options: Options,
    line: &'r CommandLine,
    words: &[Word],
    around: &Surroundings<'r>,
    scripts: &mut Scripts,
) -> Result<Request<'r>, Unread> {
    // `sbatch -D /work job.sh` looks in /work, and then on PATH (`process_options_first_pass`).
    let directory = line.last("chdir").unwrap_or_default();
    let path = line.operand.map(|index| around.search(&words[index], directory));
    let operand = line.operand.zip(path.as_deref()).map(|(index, path)| Operand { index, path });
    let script = scripts.read(operand, Some(REACH), around)?.ok_or(Unread::Rejected)?;

    let request = read_script(options, &script.text)
        .map(|it| Request::new(Client::Sbatch, line, around.env, &it));
    if let Some(index) = line.operand
        && script.is_spent
    {
        // The job would be named after the copy.
        if request.as_ref().is_ok_and(|request| request.asked(0, fields::JOB_NAME).is_none()) {
            let name = fields::JOB_NAME.with(words[index].file_name());
            scripts.repair.insert(line.segments[0].insert_at, [name]);
        }
        scripts.repair.replace_file(Spot::whole(index), script.text);
    }
    request
}

fn read_script(options: Options, script: &[u8]) -> Result<InScript, Unread> {
    let directives = directives::read(options, script)?;
    check_components(directives.len())?;
    // A fault there is left to sbatch, which under --ignore-pbs never meets it.
    let foreign = foreign::read(script).unwrap_or_default();
    Ok(InScript { directives, foreign })
}

#[cfg(test)]
mod tests {
    use super::Client::{Salloc, Sbatch, Srun};
    use super::*;
    use crate::base::bytes::lossy;
    use crate::grammar::outline::{generated_scripts, outline};
    use crate::grammar::testing::{job, summary};

    #[test]
    fn an_outline_has_the_same_directives() {
        let found = |script: &[u8]| {
            let read = read_script(Options { client: Sbatch, spank: &[] }, script).ok()?;
            let own = read.directives.into_iter().flatten().map(|it| (it.line, it.value));
            Some(own.chain(read.foreign.given.into_iter().map(|it| (0, it.value))).collect())
        };
        let lines = ["#SBATCH -J a", "#SLURM -t 1", "#SBATCH hetjob", "#PBS -q b", "#BSUB -q c"];
        let mut count = 0;
        for script in generated_scripts(&lines) {
            let whole: Option<Vec<_>> = found(&script);
            assert_eq!(found(&outline(&script[..], REACH).unwrap()), whole, "{}", lossy(&script));
            count += whole.unwrap_or_default().len();
        }
        assert!(count > 1000);
    }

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
            (Sbatch, "SBATCH_TIMELIMIT=2 -t1 job", directive, "--time", "1"),
            (Sbatch, "SBATCH_TIMELIMIT=2 job", directive, "--time", "2"),
            (Sbatch, "job", "#SBATCH -t 3\n#PBS -l walltime=4", "--time", "4"),
            (Sbatch, "--ignore-pbs job", "#SBATCH -t 3\n#PBS -l walltime=4", "--time", "3"),
            (Sbatch, "-n1 : --ignore-pbs job", "#PBS -q a", "--partition", "- -"),
            (
                Sbatch,
                "job",
                "#PBS -q a\n#SBATCH hetjob\n#SBATCH --ignore-pbs",
                "--partition",
                "a -",
            ),
            (Sbatch, "job", "run\n#SBATCH -t 3", "--time", "-"),
            (Sbatch, "job", "#SBATCH -C a\n#PBS -l proc=b", "--constraint", "b,a"),
            (Sbatch, "job", two, "--partition", "- b"),
            (Sbatch, "-p a job", two, "--partition", "a a"),
            (Sbatch, "-n1 : -t5 job", "", "--time", "5 5"),
            (Salloc, "-n1 : -t5", "", "--time", "- 5"),
            (Srun, "SLURM_QOS=a SLURM_QOS_HET_GROUP_1=b one : two", "", "--qos", "a b"),
            (Srun, "SLURM_JOB_ID=1 -C a one : -C 'a|b' two", "", "--constraint", "a a|b"),
        ];
        for (client, line, script, key, expected) in cases {
            let value = |one: &Component| one.asks.value(key).map_or("-".into(), lossy);
            let job = job(&client, line, script).unwrap();
            let values: Vec<String> = job.components.iter().map(value).collect();
            assert_eq!(values.join(" "), expected, "{line} with {script}");
        }
    }
}
