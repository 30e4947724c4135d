//! Settings that would beat users' directives, or that a job would not get.

use super::Linked;
use crate::admin::findings::Findings;
use crate::base::bytes::show;
use crate::base::error::Error;
use crate::launchers::slurm::Client;
use crate::plan::{Environment, drmaa};
use crate::preset::Grammar;
use crate::profile::{Expander, Source};

pub fn check(linked: &[Linked], source: &Source, env: &Environment, findings: &mut Findings) {
    for Linked { command, plan } in linked {
        let settings = &command.settings;
        let reads_directives = matches!(
            command.grammar(),
            Some(
                Grammar::Slurm(Client::Sbatch)
                    | Grammar::GridEngineBatch
                    | Grammar::Pbs
                    | Grammar::Torque
                    | Grammar::Lsf
            )
        );
        if let Some(first) = settings.args.first().filter(|_| reads_directives) {
            let cause = format!(
                "`args` go on the command line of {}, where they beat a script's directives",
                command.name
            );
            findings.warn("beats-directives", first.error(cause).fix("if users are to have the last word, use submit.defaults or the scheduler's own defaults"));
        }
        let variables = plan
            .iter()
            .flat_map(|plan| plan.env.variables())
            .filter(|_| command.grammar() == Some(Grammar::Slurm(Client::Sbatch)));
        for (name, _) in variables.filter(|(name, _)| name.starts_with(b"SBATCH_")) {
            let problem =
                Error::new(format!("{} is set, and beats a script's #SBATCH lines", show(name)))
                    .fix("unset it, and use submit.defaults, which lose to directives");
            let own = settings.env.iter().find(|variable| variable.name.bytes() == name);
            findings.warn(
                "beats-directives",
                own.iter().fold(problem, |problem, variable| problem.at(variable.name.at)),
            );
        }

        let Some((family, rules)) = command.job_rules(&Expander::new(source, env)) else {
            continue;
        };
        if let Some(constraint) = rules
            .constraint
            .as_ref()
            .filter(|constraint| constraint.has_bracket_that_begins_with_group())
        {
            let problem =
                Error::new("Slurm before 23.02.1 misreads a bracket that begins with parentheses")
                    .at(constraint.at);
            findings.warn("constraint", problem.fix("put a plain feature first in the bracket"));
        }
        if let Some(library) =
            settings.submit.drmaa.as_ref().filter(|_| command.submits_through_library())
            && let Some(specification) = drmaa::native_specification(family, &rules)
        {
            let cause = format!(
                "the jobs that {} submits through DRMAA get the rules only from its own settings",
                command.name
            );
            findings.warn(
                "drmaa",
                library
                    .error(cause)
                    .fix(format!("see that its native specification holds:\n{specification}")),
            );
        }
    }
}
