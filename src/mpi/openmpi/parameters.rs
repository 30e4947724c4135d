//! Resolves Open MPI's MCA parameters from the command line, the environment and parameter files.

use std::path::{Path, PathBuf};

use super::parameter_file::ParameterFile;
use crate::base::bytes::{Bytes, Word};
use crate::base::environment::Environment;

/// The names and values of MCA parameters in order of precedence, so that the first match wins.
pub struct Parameters(Vec<(Word, Word)>);

/// The parameters that the arguments of one mpirun call supply, as names and values.
#[derive(Default)]
pub struct CallParameters {
    /// The parameters given directly on the command line.
    pub typed: Vec<(Word, Word)>,
    /// The parameters from the files that `--tune` names. A later entry overrides an earlier one.
    pub tuned: Vec<(Word, Word)>,
}

impl Parameters {
    /// Collects parameters in order of precedence: the command line, `OMPI_MCA_*` variables,
    /// `--tune` files, and then the configuration files. From the configuration files, only
    /// parameters whose names begin with `prefix` are read.
    pub fn read(
        prefix: &str,
        call: CallParameters,
        env: &Environment,
        mpirun: Option<&Path>,
    ) -> Self {
        let mut parameters = Self(call.typed);
        for (variable, value) in env.variables() {
            if let Some(name) = variable.strip_prefix(b"OMPI_MCA_") {
                parameters.0.push((name.to_vec(), value.to_vec()));
            }
        }
        parameters.0.extend(call.tuned.into_iter().rev());
        for path in parameters.files(env, mpirun) {
            let mut file = ParameterFile::default();
            file.add(&std::fs::read(path).unwrap_or_default(), prefix);
            parameters.0.extend(file.parameters.into_iter().rev());
        }
        parameters
    }

    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.0.iter().find(|(found, _)| found == name.as_bytes()).map(|(_, value)| value.as_slice())
    }

    /// Returns the configuration files to read. Unless a parameter lists them, they are the user's
    /// file followed by the site's.
    fn files(&self, env: &Environment, mpirun: Option<&Path>) -> Vec<PathBuf> {
        if let Some(list) = self.get("mca_base_param_files").or(self.get("mca_param_files")) {
            return list
                .split(|byte| b",:".contains(byte))
                .map(|file| file.as_path().to_owned())
                .collect();
        }
        let variable = |name: &[u8]| env.get_nonempty(name).map(Bytes::as_path);
        let real = mpirun.and_then(|path| path.canonicalize().ok());
        let prefix = variable(b"OPAL_PREFIX").or_else(|| real.as_deref()?.parent()?.parent());
        let site = match (variable(b"OPAL_SYSCONFDIR"), prefix.and_then(Path::to_str)) {
            (Some(directory), _) => Some(directory.to_owned()),
            // Debian's and Red Hat's builds keep their configuration outside the prefix.
            (_, Some("/usr")) => Some("/etc/openmpi".into()),
            (_, Some("/usr/lib64/openmpi")) => {
                Some(format!("/etc/openmpi-{}", std::env::consts::ARCH).into())
            }
            _ => prefix.map(|prefix| prefix.join("etc")),
        };
        let own = variable(b"HOME").map(|home| home.join(".openmpi/mca-params.conf"));
        own.into_iter()
            .chain(site.map(|directory| directory.join("openmpi-mca-params.conf")))
            .collect()
    }
}
