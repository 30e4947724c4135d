//! The preset `mpi`, for sites where a module chooses the MPI. The launcher that a call has found
//! decides between Open MPI's grammar and Hydra's.

use std::path::Path;

use super::{mpich, openmpi};
use crate::base::bytes::{Bytes, Word, path_bytes, show};
use crate::base::error::Result;
use crate::family::trial::Trials;
use crate::family::{Family, Launcher};
use crate::grammar::secrets::{Secret, SecretFinder};
use crate::grammar::{ClientContext, ParseError, Patch, ProgramPrefix, RanksGrammar, RanksRequest};
use crate::job::{Exports, Forwarding};

/// The names that every MPI gives its launcher.
pub const COMMON_NAMES: &str = "mpirun mpiexec";

/// The family behind `preset = "mpi"`. Its launcher is a placeholder, which `Role::with_program_at`
/// replaces with Open MPI's or Hydra once the program has been found. The placeholder remains only
/// if `family_of` does not recognise the program.
pub static FAMILY: Family = Family {
    name: "mpi",
    title: "MPI",
    commands: "mpirun mpiexec mpirun.openmpi mpiexec.openmpi orterun oshrun shmemrun prterun \
        mpiexec.hydra mpirun.mpich mpiexec.mpich mpirun_rsh",
    launchers: &[Launcher::of_mpi(
        "mpirun mpiexec mpirun.openmpi mpiexec.openmpi orterun oshrun shmemrun prterun \
            mpiexec.hydra mpirun.mpich mpiexec.mpich",
        &UnknownLauncher,
    )],
    client_variables: "",
    reads_input: |_, _| false,
    is_installed_in: |_| false,
    trials: Trials { calls: &[], diagnoses: &[] },
};

/// Each family, with the programs that only it installs beside its launcher.
static COMPANIONS: [(&Family, &str); 2] = [
    (&openmpi::FAMILY, "ompi_info orted prted"),
    (&mpich::FAMILY, "hydra_pmi_proxy hydra_bstrap_proxy"),
];

/// Returns the MPI whose launcher this program is, without running or reading it.
///
/// Symbolic links are followed first, because Debian installs both MPIs in /usr/bin, where only the
/// name at the end of the links tells them apart. Open MPI 5 and Intel MPI have a real file named
/// mpirun, which is known by the programs beside it.
pub fn family_of(program: &[u8]) -> Option<&'static Family> {
    let real = program.contains(&b'/').then(|| program.as_path().canonicalize().ok()).flatten();
    let Some(real) = real else { return family_named(program.file_name()) };
    match path_bytes(&real).file_name() {
        name if name.is_one_of(COMMON_NAMES) => family_beside(&real),
        // prterun is a link to PRRTE's prte.
        b"prte" => Some(&openmpi::FAMILY),
        name => family_named(name),
    }
}

/// Returns the only MPI that has a launcher of this name.
fn family_named(name: &[u8]) -> Option<&'static Family> {
    only_family(|family, _| name.is_one_of(family.launchers[0].names))
}

fn family_beside(launcher: &Path) -> Option<&'static Family> {
    only_family(|_, names| names.split(' ').any(|name| launcher.with_file_name(name).exists()))
}

fn only_family(fits: impl Fn(&Family, &str) -> bool) -> Option<&'static Family> {
    let mut fitting = COMPANIONS.iter().filter(|(family, companions)| fits(family, companions));
    let (family, _) = fitting.next()?;
    fitting.next().is_none().then_some(family)
}

/// The grammar of a launcher that belongs to no known MPI, to whose arguments nothing can be added.
struct UnknownLauncher;

/// A call of such a launcher.
struct UnknownCall {
    /// The reason why nothing can be added to the arguments, for the message of a conflict.
    why: String,
}

const FIX: &str = "load Open MPI or an MPI that has Hydra, \
    or set `preset` to openmpi or mpich if this launcher takes their options";

impl RanksGrammar for UnknownLauncher {
    fn parse<'w>(
        &self,
        _: &'w [Word],
        context: &ClientContext,
    ) -> Result<Box<dyn RanksRequest + 'w>, ParseError> {
        let why = match context.program {
            Some(path) => format!("{} is not known to be Open MPI's launcher or Hydra", show(path)),
            None => "preset = \"mpi\" cannot see which MPI the remote host has".into(),
        };
        Ok(Box::new(UnknownCall { why }))
    }
}

impl SecretFinder for UnknownLauncher {
    /// The log chooses its grammar before the program is known, so it hides what either MPI would.
    fn secret_at(&self, words: &[Word], index: usize) -> Option<Secret> {
        COMPANIONS
            .iter()
            .find_map(|(family, _)| family.launchers[0].grammar.secret_at(words, index))
    }
}

impl RanksRequest for UnknownCall {
    fn exports(&self) -> Exports {
        Exports::default()
    }

    fn forward(&self, forwarding: &Forwarding) -> Result<(Patch, &'static str)> {
        match forwarding.is_empty() {
            true => Ok((Patch::default(), "")),
            false => Err(forwarding.conflict(&self.why, FIX)),
        }
    }

    fn add_prefix(&self, prefix: &ProgramPrefix, _: Patch, _: &ClientContext) -> Result<Patch> {
        Err(prefix.conflict(&self.why, FIX))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_preset_has_the_names_of_both_families() {
        let lists: [fn(&Family) -> &'static str; 2] =
            [|it| it.commands, |it| it.launchers[0].names];
        for list in lists {
            let both = COMPANIONS.iter().flat_map(|(family, _)| list(family).split(' '));
            assert_eq!(list(&FAMILY).split(' ').collect::<BTreeSet<_>>(), both.collect());
        }
    }
}
