//! Finds the printed esub among those that bsub runs for every job, for `doctor`.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::super::conf::Conf;
use super::parameters::FORMAT;
use crate::base::bytes::{Bytes, Word, show_path};
use crate::base::environment::Environment;
use crate::base::error::Error;
use crate::family::doctor::Doctor;

const CHECK: &str = "server-hook";

pub fn examine(doctor: &mut dyn Doctor) -> Option<bool> {
    let mut env = Environment::new(&[]);
    for name in ["LSF_ENVDIR", "LSF_SERVERDIR", "LSB_ESUB_METHOD"] {
        env.set(name.as_bytes(), doctor.client_variable("bsub", name));
    }
    let conf = Some(Conf::of_this_host(&env)).filter(|conf| !conf.text.is_empty())?;
    let directory = conf.get("LSF_SERVERDIR", &env)?;
    let methods = conf.get("LSB_ESUB_METHOD", &env).unwrap_or_default();

    // bsub runs the plain esub first, and then the methods in their order (`runBatchEsub`).
    let named = methods.words().map(|method| [b"esub.", method].concat());
    let names = [Word::from("esub")].into_iter().chain(named);
    let paths = names.map(|name| directory.as_path().join(name.as_path()));
    let (ours, others): (Vec<PathBuf>, _) =
        paths.filter(|path| path.is_file()).partition(|path| is_printed_by_hpcshim(path));
    let Some(path) = ours.first() else { return Some(false) };

    if path.metadata().is_ok_and(|it| it.permissions().mode() & 0o005 != 0o005) {
        let cause =
            format!("not every user can run {}, and LSF then lets jobs in", show_path(path));
        doctor.error(CHECK, Error::new(cause).fix("give it mode 755"));
    }
    if conf.is_volclava() && !path.ends_with("esub") {
        let cause = format!("a user who sets LSB_ESUB_METHOD skips {}", show_path(path));
        let fix = "name it esub, and move any other esub to LSB_ESUB_METHOD";
        doctor.warn(CHECK, Error::new(cause).fix(fix));
    }
    for other in others {
        let cause = format!(
            "{} runs for every job too, and the rules may not see what it changes",
            show_path(&other)
        );
        let fix = "let it and the profile change different options, or move it into the profile";
        doctor.warn(CHECK, Error::new(cause).fix(fix));
    }
    Some(true)
}

fn is_printed_by_hpcshim(path: &Path) -> bool {
    std::fs::read(path).is_ok_and(|text| text.find(FORMAT.as_bytes()).is_some())
}
