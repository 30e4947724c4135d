//! Parses a call of sbatch, srun or salloc into a request.

use std::rc::Rc;

use super::command_line::{self, CommandLine, LongOption};
use super::options::{Client, JOB_ID, OptionTable, key_of};
use super::prefix::SrunTasks;
use super::{directives, foreign, hosts};
use crate::base::bytes::{Bytes, Word, assignment};
use crate::base::error::Error;
use crate::grammar::outline::DirectiveScope;
use crate::grammar::secrets::{Secret, SecretFinder, SecretForm};
use crate::grammar::{ClientContext, JobGrammar, Operand, ParseError, Scripts, TasksGrammar};
use crate::job::{JobKind, JobOption, MAX_COMPONENTS, Request, Segment, ValueSource};

/// The part of a script in which sbatch looks for directives, including foreign ones.
const SCOPE: DirectiveScope = DirectiveScope {
    prefixes: &[b"#SBATCH", b"#SLURM", b"#PBS", b"#BSUB"],
    commands: foreign::MAX_OTHER_LINES + 1,
};

impl JobGrammar for Client {
    fn parse(
        &self,
        words: &[Word],
        context: &ClientContext,
        scripts: &mut Scripts,
    ) -> Result<Request, ParseError> {
        let table = OptionTable { client: *self, spank: context.site_options };
        let line = CommandLine::read(table, words)?;
        if line.asks_for_help() {
            return Err(ParseError::NoJob);
        }
        check_component_count(line.segments.len())?;

        let is_in_job = || line.has("jobid") || context.env.get(JOB_ID.as_bytes()).is_some();
        let kind = match self {
            Self::Sbatch => JobKind::Batch,
            Self::Srun if is_in_job() || line.has("no-allocate") => JobKind::Step,
            Self::Srun | Self::Salloc => JobKind::Interactive,
        };
        let mut request = Request::new(kind, segments(&line, words), vec![Vec::new()]);
        request.wants_terminal = *self == Self::Salloc || line.has("pty");
        // An external job has no script. A job is external only if its first component is.
        let is_external = line.segments[0].last("external").is_some();
        request.depends_on = hosts::VARIABLE;
        if *self == Self::Srun {
            request.depends_on = "SLURM_JOB_ID SLURM_HOSTFILE";
        } else if *self == Self::Sbatch && !line.has("wrap") && !is_external {
            add_script(&mut request, &line, words, context, scripts)?;
        }
        if kind != JobKind::Step {
            hosts::read_files(&mut request, context);
        }
        Ok(request)
    }

    fn affects_parsing(&self, option: &JobOption) -> bool {
        option.key.is_one_of("--chdir --external --jobid --no-allocate --pty --wrap")
            || hosts::file_name(option).is_some()
    }

    fn tasks(&self) -> Option<&'static dyn TasksGrammar> {
        (*self == Self::Srun).then_some(&SrunTasks)
    }
}

impl SecretFinder for Client {
    fn secret_at(&self, words: &[Word], index: usize) -> Option<Secret> {
        // salloc has no --export, but a user may type one all the same.
        let client = if *self == Self::Salloc { Self::Srun } else { *self };
        if !words[index].starts_with(b"--e") {
            return None;
        }
        match command_line::read_long(OptionTable { client, spank: &[] }, words, index) {
            Ok(LongOption::Known(option)) if option.name == b"export" => {
                Some(Secret { position: option.position, form: SecretForm::List })
            }
            _ => None,
        }
    }
}

/// Converts the parsed segments into those of a request, in which each option owns its words.
fn segments(line: &CommandLine, words: &[Word]) -> Vec<Segment> {
    let mut segments = Vec::with_capacity(line.segments.len());
    for (index, segment) in line.segments.iter().enumerate() {
        let start = segment.words.start;
        // A segment ends at the colon before the next one.
        let end = line.segments.get(index + 1).map_or(words.len(), |next| next.words.start - 1);
        let options = segment.options.iter().map(|parsed| {
            let option =
                JobOption::new(key_of(parsed.name), parsed.value, ValueSource::CommandLine);
            (option, parsed.index - start, parsed.position.index - start)
        });
        segments.push(Segment::new(&words[start..end], options, segment.insert_at - start));
    }
    segments
}

fn check_component_count(count: usize) -> Result<(), ParseError> {
    if count <= MAX_COMPONENTS {
        return Ok(());
    }
    let cause = format!("this job has {count} components, and at most {MAX_COMPONENTS} are read");
    Err(Error::new(cause).fix("submit it as several jobs, or as an array").into())
}

/// Finds sbatch's script, and adds its directives to the request.
fn add_script(
    request: &mut Request,
    line: &CommandLine,
    words: &[Word],
    context: &ClientContext,
    scripts: &mut Scripts,
) -> Result<(), ParseError> {
    // `sbatch -D /work job.sh` looks in /work, and then on PATH (`process_options_first_pass`).
    let directory = line.last("chdir").unwrap_or_default();
    let name = line.operand.map(|index| &words[index]);
    let path = name.map(|name| context.search(name, directory));
    if path.as_ref() != name {
        request.depends_on = "PATH SLURM_HOSTFILE";
    }
    let operand = line.operand.zip(path.as_deref()).map(|(index, path)| Operand { index, path });
    let script = scripts.read(operand, Some(SCOPE), context)?;
    let table = OptionTable { client: Client::Sbatch, spank: context.site_options };
    request.in_files = Rc::new(parse_script(table, &script)?);

    // sbatch would name the job after the copy of a named pipe, which is a path such as /dev/fd/3.
    if let Some(name) = name.filter(|_| scripts.copy.is_some() && !scripts.sends_named) {
        scripts.naming_option = Some(assignment(b"--job-name", name.file_name()));
    }
    Ok(())
}

/// Returns the directives of each component. The first list also has the foreign directives.
fn parse_script(table: OptionTable, script: &[u8]) -> Result<Vec<Vec<Rc<JobOption>>>, ParseError> {
    let mut components = directives::read(table, script)?;
    check_component_count(components.len())?;
    // An error in a foreign directive is left to sbatch, which under --ignore-pbs never parses it.
    components[0].extend(foreign::read(script).unwrap_or_default().into_iter().map(Rc::new));
    Ok(components)
}

#[cfg(test)]
mod tests {
    use super::Client::{Salloc, Sbatch, Srun};
    use super::*;
    use crate::base::bytes::lossy;
    use crate::grammar::outline::{generated_scripts, outline};
    use crate::grammar::testing::{job, summary};
    use crate::job::JobOptions;

    #[test]
    fn an_outline_has_the_same_directives() {
        let found =
            |script: &[u8]| parse_script(OptionTable { client: Sbatch, spank: &[] }, script).ok();
        let lines = ["#SBATCH -J a", "#SLURM -t 1", "#SBATCH hetjob", "#PBS -q b", "#BSUB -q c"];
        let mut count = 0;
        for script in generated_scripts(&lines) {
            let whole = found(&script);
            assert_eq!(found(&outline(&script[..], SCOPE).unwrap()), whole, "{}", lossy(&script));
            count += whole.unwrap_or_default().concat().len();
        }
        assert!(count > 1000);
    }

    #[test]
    fn what_a_call_creates() {
        let cases = [
            (&Sbatch, "job", "#SBATCH -L clc:3", "Batch, 3 from #SBATCH on line 1"),
            (&Sbatch, "--lic=clc,clc:2 job", "#SBATCH -L clc:9", "Batch, 3 from the command line"),
            (&Sbatch, "job -L clc:2", "", "Batch"),
            (&Sbatch, "--wrap x job", "#SBATCH -L clc", "Batch"),
            (&Sbatch, "--external job", "#SBATCH -L clc", "Batch"),
            (&Sbatch, "-n1 : --external job", "#SBATCH -L clc", "Batch, 1 from #SBATCH on line 1"),
            (&Sbatch, "--resources=clc:2 -L clc job", "", "Batch, 3 from the command line"),
            (&Sbatch, "-n3 --tres-per-task=license/clc=2", "", "Batch, 6 from the command line"),
            (&Sbatch, "-n1 -h --whatever", "", "NoJob"),
            (&Sbatch, "missing", "", "MissingScript"),
            (&Sbatch, "job", "#SBATCH stray", "Rejected"),
            (&Sbatch, "--c job", "", "Rejected"),
            (&Sbatch, "--plugin job", "", "unknown --plugin"),
            (&Sbatch, "--plugin=1 job", "", "Batch"),
            (&Sbatch, "-J : job", "", "Ambiguous"),
            (&Salloc, "SLURM_JOB_ID=1 -n1", "", "Interactive"),
            (&Srun, "-n1 app", "", "Interactive"),
            (&Srun, "SLURM_JOB_ID=1 app", "", "Step"),
            (&Srun, "--jobid 7 app", "", "Step"),
        ];
        for (client, line, script, expected) in cases {
            assert_eq!(summary(client, line, script), expected, "{line}");
        }
    }

    #[test]
    fn which_value_each_component_has() {
        let directive = "#SBATCH -t 3";
        let two = "#SBATCH -t 3\n#SBATCH hetjob\n#SBATCH -p b";
        let ignoring_later = "#PBS -q a\n#SBATCH hetjob\n#SBATCH --ignore-pbs";
        let cases = [
            (&Sbatch, "SBATCH_TIMELIMIT=2 -t1 job", directive, "--time", "1"),
            (&Sbatch, "SBATCH_TIMELIMIT=2 job", directive, "--time", "2"),
            (&Sbatch, "job", "#SBATCH -t 3\n#PBS -l walltime=4", "--time", "4"),
            (&Sbatch, "--ignore-pbs job", "#SBATCH -t 3\n#PBS -l walltime=4", "--time", "3"),
            (&Sbatch, "-n1 : --ignore-pbs job", "#PBS -q a", "--partition", "- -"),
            (&Sbatch, "job", ignoring_later, "--partition", "a -"),
            (&Sbatch, "job", "run\n#SBATCH -t 3", "--time", "-"),
            (&Sbatch, "job", "#SBATCH -C a\n#PBS -l proc=b", "--constraint", "b,a"),
            (&Sbatch, "job", two, "--partition", "- b"),
            (&Sbatch, "-p a job", two, "--partition", "a a"),
            (&Sbatch, "-n1 : -t5 job", "", "--time", "5 5"),
            (&Salloc, "-n1 : -t5", "", "--time", "- 5"),
            (&Srun, "SLURM_QOS=a SLURM_QOS_HET_GROUP_1=b one : two", "", "--qos", "a b"),
            (&Srun, "SLURM_JOB_ID=1 -C a one : -C 'a|b' two", "", "--constraint", "a a|b"),
        ];
        for (client, line, script, key, expected) in cases {
            let value = |options: &JobOptions| options.value(key).map_or("-".into(), lossy);
            let job = job(client, line, script).unwrap();
            let values: Vec<String> = job.components().iter().map(value).collect();
            assert_eq!(values.join(" "), expected, "{line} with {script}");
        }
    }
}
