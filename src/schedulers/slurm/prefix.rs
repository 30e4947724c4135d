//! Puts the profile's `args_before_program` in front of the programs that srun starts as tasks.

use super::command_line::CommandLine;
use super::multi_prog;
use super::options::{Client, OptionTable};
use crate::base::bytes::{Bytes, Word, assignment};
use crate::base::error::Result;
use crate::grammar::{
    ClientContext, JobGrammar, ParseError, Patch, ProgramPrefix, Scripts, TasksGrammar,
    ValuePosition,
};
use crate::job::{Job, JobKind, Semantics};

/// The daemons that an MPI's launcher starts through srun, one on each node. A container or a GPU
/// binding around one of them would enclose all the ranks of its node.
const MPI_DAEMONS: &str = "orted prted hydra_pmi_proxy hydra_bstrap_proxy mpispawn";

/// The part of srun's grammar that knows where its programs are.
pub struct SrunTasks;

impl TasksGrammar for SrunTasks {
    fn add_prefixes(
        &self,
        prefixes: &[Option<ProgramPrefix>],
        words: &[Word],
        context: &ClientContext,
    ) -> Result<Result<Patch>, ParseError> {
        let mut request = Client::Srun.parse(words, context, &mut Scripts::default())?;
        request.variables = Client::Srun.variables_in(context.env);
        let job = Job::merge(&Client::Srun, request);
        let table = OptionTable { client: Client::Srun, spank: context.site_options };
        let line = CommandLine::read(table, words)?;
        Ok(SrunCall { words, programs: line.programs(words), line, job, prefixes }.patch(context))
    }
}

struct SrunCall<'c> {
    words: &'c [Word],
    line: CommandLine<'c>,
    /// For each component, the index of its program if it names one.
    programs: Vec<Option<usize>>,
    job: Job,
    prefixes: &'c [Option<ProgramPrefix<'c>>],
}

impl SrunCall<'_> {
    fn patch(&self, context: &ClientContext) -> Result<Patch> {
        let mut patch = Patch::default();
        // salloc starts the user's shell as `srun --interactive`, and that shell is no task.
        if self.has("--interactive") {
            return Ok(patch);
        }
        for (component, program) in self.programs.iter().enumerate() {
            match (*program, self.prefix(component)) {
                (Some(index), Some(prefix)) => self.add(prefix, index, context, &mut patch)?,
                (Some(_), None) => {}
                (None, _) => self.check_shared_program(component)?,
            }
        }
        if patch.is_empty() {
            return Ok(patch);
        }
        let mut named = self.job_name();
        named.append(patch);
        Ok(named)
    }

    /// Returns a patch that adds `--job-name`, because srun would otherwise name a new job after
    /// the prefix and not after the user's program. A step is left alone, because there
    /// `--job-name` would also change the tasks' SLURM_JOB_NAME.
    fn job_name(&self) -> Patch {
        let mut patch = Patch::default();
        let first = self.programs.iter().enumerate().find_map(|(it, index)| Some((it, (*index)?)));
        if let Some((component, index)) = first
            && self.job.request.kind != JobKind::Step
            && self.job.components()[component].get("--job-name").is_none()
        {
            let option = assignment(b"--job-name", self.words[index].file_name());
            patch.insert(self.line.segments[component].words.start, [option]);
        }
        patch
    }

    /// Adds the prefix for the program, or for the file of `--multi-prog`, at `index`.
    fn add(
        &self,
        prefix: &ProgramPrefix,
        index: usize,
        context: &ClientContext,
        patch: &mut Patch,
    ) -> Result<()> {
        let command = &self.words[index..];
        if self.has("--multi-prog") {
            if self.programs.len() > 1 {
                let why = "--multi-prog does not go with several components";
                return Err(prefix.conflict(why, "give each component its program"));
            }
            let name = ValuePosition::whole(index);
            return multi_prog::add_prefix(prefix, self.words, name, context, patch);
        }
        if command[0].file_name().is_one_of(MPI_DAEMONS) || !prefix.is_missing_from(command) {
            return Ok(());
        }
        if self.has("--bcast") {
            let why =
                "--bcast would copy the first of these words to the nodes, and not the program";
            return Err(prefix.conflict(why, "copy the program with sbcast, and run that copy"));
        }
        patch.insert(index, prefix.words.clone());
        Ok(())
    }

    /// Fails if a component without a program needs another prefix than it would get. Such a
    /// component runs the program of the next component that has one (srun_job.c, `_copy_args`),
    /// and so also gets that component's prefix.
    fn check_shared_program(&self, component: usize) -> Result<()> {
        let mut later = component..self.programs.len();
        let Some(owner) = later.find(|&it| self.programs[it].is_some()) else { return Ok(()) };
        let (own, shared) = (self.prefix(component), self.prefix(owner));
        match own.or(shared) {
            Some(prefix) if own.map(|it| &it.words) != shared.map(|it| &it.words) => {
                let why = format!(
                    "components {} and {} share one program, and need different words before it",
                    component + 1,
                    owner + 1
                );
                Err(prefix.conflict(why, "give each component its program"))
            }
            _ => Ok(()),
        }
    }

    fn prefix(&self, component: usize) -> Option<&ProgramPrefix<'_>> {
        self.prefixes.get(component).or(self.prefixes.last())?.as_ref()
    }

    /// Whether any component has this option, from the command line or from a variable.
    fn has(&self, key: &str) -> bool {
        self.job.components().iter().any(|options| options.get(key).is_some())
    }
}
