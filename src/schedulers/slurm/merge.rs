//! Which value of an option wins: the command line beats a variable, which beats the script.

use std::rc::Rc;

use super::client::Client;
use super::variables;
use crate::job::{JobOption, JobOptions, Request, ValueSource};

pub fn merge(client: Client, request: &Request) -> Vec<JobOptions> {
    let is_foreign =
        |option: &&Rc<JobOption>| matches!(option.source, ValueSource::ForeignDirective(_));
    let is_ignore_pbs = |option: &JobOption| option.key == b"--ignore-pbs";
    let foreign: Vec<_> = request.in_files[0].iter().filter(is_foreign).collect();

    // On the command line, --ignore-pbs holds for all components, whichever segment has it. As a
    // directive it holds from its own component on.
    let mut typed = request.segments.iter().flat_map(|segment| segment.iter());
    let mut ignores_foreign = foreign.is_empty() || typed.any(|option| is_ignore_pbs(option));
    let mut components = Vec::new();
    for component in 0..request.component_count() {
        let in_script = request.in_files.get(component).into_iter().flatten();
        let mut options: JobOptions = in_script.filter(|it| !is_foreign(it)).cloned().collect();
        let in_variables = variables::options(client, &request.variables, component);
        ignores_foreign = ignores_foreign || options.iter().chain(&in_variables).any(is_ignore_pbs);
        if !ignores_foreign {
            add_foreign(&foreign, &mut options);
        }
        options.extend(in_variables);
        options.extend(request.segment(component).iter().cloned());
        components.push(options);
    }
    components
}

/// Adds what sbatch makes of `#PBS` and `#BSUB` lines. It reads them after the `#SBATCH` lines, and
/// again for every component (sbatch/opt.c, `process_options_second_pass`).
fn add_foreign(foreign: &[&Rc<JobOption>], options: &mut JobOptions) {
    for &option in foreign {
        match (option.key.as_slice(), options.get(&option.key)) {
            (b"--export" | b"--gres", _) => options.accumulate(option, b','),
            // A feature goes before the earlier ones: `-C a` and `#PBS -l proc=b` make `b,a`.
            (b"--constraint", Some(earlier)) => {
                let value = [&option.value[..], &earlier.value].join(&b',');
                options.put(JobOption { value, ..JobOption::clone(option) });
            }
            _ => options.put(option.clone()),
        }
    }
}
