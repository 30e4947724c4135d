//! `args_before_program`, on the command line and in each dialect of a file of programs.

use std::fs::{self, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use hpcshim::base::bytes::{Bytes, lossy};
use hpcshim::base::source::Source;
use hpcshim::profile::toml_text;

use super::planning::{CALLER, is_name, parse, plan_with_file, source};
use super::requests::any_request;

/// One way in which a launcher is installed.
struct Installation {
    /// The first word of an input, which chooses this installation.
    name: &'static str,
    preset: &'static str,
    /// The launcher, and then the program beside it by which hpcshim knows its dialect.
    files: &'static [&'static str],
    /// A call that starts `PROGRAM`.
    call: &'static str,
    /// The options that are followed by a file of programs, and such a file.
    file_of_programs: Option<(&'static str, &'static str)>,
}

const OPEN_MPI: Installation = Installation {
    name: "openmpi4",
    preset: "mpi",
    files: &["mpirun", "orted"],
    call: "-n 1 PROGRAM a : PROGRAM",
    file_of_programs: Some(("--app", "-n 1 PROGRAM a\nPROGRAM\n")),
};
const HYDRA: Installation = Installation {
    name: "hydra",
    files: &["mpirun", "hydra_pmi_proxy"],
    file_of_programs: Some(("-configfile", "-n 1 PROGRAM a :\nPROGRAM\n")),
    ..OPEN_MPI
};
const INSTALLATIONS: [Installation; 6] = [
    OPEN_MPI,
    Installation { name: "openmpi5", files: &["mpirun", "prted"], ..OPEN_MPI },
    HYDRA,
    Installation { name: "intel", files: &["mpirun", "hydra_bstrap_proxy"], ..HYDRA },
    Installation {
        name: "mvapich",
        preset: "mpich",
        files: &["mpirun_rsh"],
        call: "-np 1 -hostfile hosts PROGRAM a",
        file_of_programs: None,
    },
    Installation {
        name: "slurm",
        preset: "slurm",
        files: &["srun"],
        call: "-J j -n 1 PROGRAM a : PROGRAM",
        file_of_programs: Some(("-J j --multi-prog", "0 PROGRAM a\n1-3 PROGRAM\n")),
    },
];

/// The first word names an installation, and the rest is a call as for `requests.rs`. A second pass
/// changes neither the arguments nor the copy of the file, so no program gets the words twice.
///
/// A call and a file whose programs have a name taken from the input must be accepted. Each program
/// gets the words, and nothing else changes.
pub fn check(input: &[u8], scratch: &Path) {
    let Some((name, call)) = input.cut(b' ') else { return };
    let Some(installation) = INSTALLATIONS.iter().find(|it| name.is_one_of(it.name)) else {
        return;
    };
    let command = installation.files[0];
    let forwarding = "forward = ['A', 'L']\nenv.L.prepend = '/site'";
    any_request(&installation.profile(forwarding, scratch), command, call, scratch);

    let word = call.split(|byte| !byte.is_ascii_alphanumeric()).rfind(|it| is_name(it));
    let program = format!("x{:.20}", lossy(word.unwrap_or_default()));
    let [bare, prefixed] = ["", "box -v "].map(|words| format!("{words}{program}"));
    let profile = installation.profile("", scratch);
    let planned = |args: Vec<&str>| {
        let args: Vec<&[u8]> = args.into_iter().map(str::as_bytes).collect();
        let (args, copy) =
            plan_with_file(&parse(&profile).unwrap(), command.as_bytes(), &args, &CALLER).unwrap();
        (lossy(&args.join(&b' ')), copy.map(|it| lossy(&it)))
    };
    let (args, _) = planned(installation.call.replace("PROGRAM", &bare).split(' ').collect());
    assert_eq!(args, installation.call.replace("PROGRAM", &prefixed));
    if let Some((options, lines)) = installation.file_of_programs {
        let file = scratch.join("script");
        fs::write(&file, lines.replace("PROGRAM", &bare)).unwrap();
        let (_, copy) = planned(options.split(' ').chain(file.to_str()).collect());
        assert_eq!(copy, Some(lines.replace("PROGRAM", &prefixed)));
    }
}

impl Installation {
    /// Makes the installation of empty files, and returns a profile for its launcher.
    fn profile(&self, more: &str, scratch: &Path) -> Source {
        let directory = scratch.join(self.name);
        fs::create_dir_all(&directory).unwrap();
        for name in self.files {
            let path = directory.join(name);
            OpenOptions::new().append(true).create(true).mode(0o755).open(path).unwrap();
        }
        let (preset, bin) = (self.preset, toml_text::value(directory.to_str().unwrap()));
        source(&format!(
            "preset = '{preset}'\nbin = {bin}\nargs_before_program = ['box', '-v']\n{more}"
        ))
    }
}
