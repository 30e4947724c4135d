//! Open MPI's MCA parameters, from its variables and its files.

use std::path::{Path, PathBuf};

use crate::base::bytes::{Bytes, Word};
use crate::base::environment::Environment;

/// Names and values, strongest first.
pub struct Parameters(Vec<(Word, Word)>);

impl Parameters {
    /// Those whose names begin with `prefix`. `typed` are the command line's.
    pub fn read(
        prefix: &str,
        typed: Vec<(Word, Word)>,
        env: &Environment,
        mpirun: Option<&Path>,
    ) -> Self {
        let mut parameters = Self(typed);
        for (variable, value) in env.variables() {
            if let Some(name) = variable.strip_prefix(b"OMPI_MCA_") {
                parameters.0.push((name.to_vec(), value.to_vec()));
            }
        }
        for file in parameters.files(env, mpirun) {
            parameters.add_file(&std::fs::read(file).unwrap_or_default(), prefix);
        }
        parameters
    }

    /// Lines of `name = value`, of which the last wins.
    fn add_file(&mut self, text: &[u8], prefix: &str) {
        for line in text.fields(b'\n').rev().map(<[u8]>::trim_ascii) {
            if line.starts_with(prefix.as_bytes())
                && let Some((name, value)) = line.cut(b'=')
            {
                let value = match value.trim_ascii() {
                    [b'"', inner @ .., b'"'] | [b'\'', inner @ .., b'\''] => inner,
                    value => value,
                };
                self.0.push((name.trim_ascii().to_vec(), value.to_vec()));
            }
        }
    }

    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.0.iter().find(|(found, _)| found == name.as_bytes()).map(|(_, value)| value.as_slice())
    }

    /// The user's file, and then the site's.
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
            // Debian's and Red Hat's builds.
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
