//! `preset = "mpi"`: one link directory in front of five MPIs, among which Lmod switches.

use super::hydras_site;
use crate::support::{Outcome, Site};
use crate::{example, installed, lab};

/// Each module, with the options that start one rank on node2 and one on node3.
pub const MODULES: [(&str, &str); 5] = [
    ("openmpi4", "-H node2,node3"),
    ("openmpi5", "-H node2,node3"),
    ("mpich", "-genvnone -hosts node2,node3"),
    ("mvapich", "-genvnone -hosts node2,node3"),
    ("impi", "-genvnone -ppn 1 -hosts node2,node3"),
];

pub fn bin(module: &str) -> String {
    if module == "openmpi4" { "@/debian".into() } else { installed(module) + "/bin" }
}

/// Has a module for each MPI, and one for the links. No MPI is on PATH when those are installed.
pub fn site(profile: &str) -> Site {
    let mut site = hydras_site();
    site.set("PRTE_MCA_plm_ssh_agent", &lab("OMPI_MCA_plm_rsh_agent"));
    std::fs::remove_file(site.path("tools/mpirun")).unwrap();
    site.link("debian/mpirun", lab("LAB_MPIRUN"));
    site.link("debian/mpiexec", lab("LAB_MPIRUN"));
    for (module, _) in MODULES {
        let text = format!("family('mpi')\nprepend_path('PATH', '{}')", bin(module));
        site.write(&format!("modules/{module}.lua"), &text);
    }
    site.write("profile.toml", profile);
    site.run("PATH=@/tools hpcshim install -p profile.toml --dir own --modulefile modules/own.lua")
        .ok();
    site
}

fn with_lmod(site: &Site, text: &str) -> Outcome {
    site.bash(&format!("export MODULEPATH=@/modules; . /usr/share/lmod/lmod/init/bash; {text}"))
}

#[test]
fn the_ranks_of_each_mpi_see_the_profiles_variable() {
    let site = site(&example("any-mpi"));
    site.script("show", "echo $(hostname) ${UCX_TLS:-unset}");
    let mut text = String::from("module load own");
    let mut expected = String::new();
    for (module, options) in MODULES {
        // The launcher by itself does not pass the variable on.
        let direct = format!("UCX_TLS=own {}/mpirun", bin(module));
        text += &format!("; module load {module} 2>/dev/null; echo {module}");
        expected += &format!("{module}\n");
        for (launcher, value) in
            [(&direct[..], "unset"), ("mpirun", "rc,sm,self"), ("UCX_TLS=own mpiexec", "own")]
        {
            // By a full path, Debian's mpirun would look for its daemon in the wrong prefix.
            let launcher = launcher.replace("@/debian/mpirun", "PATH=@/debian:/usr/bin mpirun");
            text += &format!("; {launcher} {options} ./show | sort");
            expected += &format!("node2 {value}\nnode3 {value}\n");
        }
    }
    let outcome = with_lmod(&site, &text);
    assert_eq!(outcome.exits(0).stdout, expected, "{}", outcome.stderr);
}

#[test]
fn doctor_says_when_a_fixed_preset_meets_another_mpi() {
    let mut site = site("preset = 'mpi'\nlinks = 'mpirun'\nenv.V = 1");
    // The lab's components are those of Open MPI 4.
    site.env.retain(|(name, _)| !name.as_encoded_bytes().starts_with(b"OMPI_MCA_"));
    for (module, _) in MODULES {
        let (fitting, other) =
            if module.starts_with("openmpi") { ("openmpi", "mpich") } else { ("mpich", "openmpi") };
        let path = format!("PATH={}:/usr/bin:/bin", bin(module));
        site.run(&format!("{path} hpcshim doctor -p own")).exits(0).lacks("takes the options");
        site.write("fixed.toml", &format!("preset = '{other}'\nlinks = 'mpirun'\nenv.V = 1"));
        site.run(&format!("{path} hpcshim doctor -p fixed.toml"))
            .exits(1)
            .prints(&format!("the preset is {other}, but {}/mpirun takes", bin(module)))
            .prints(&format!("or \"{fitting}\""));
    }
}

#[test]
fn doctor_judges_only_the_loaded_mpi() {
    let mut site = site(&example("any-mpi"));
    site.env.retain(|(name, _)| !name.as_encoded_bytes().starts_with(b"OMPI_MCA_"));
    // With this PATH the system's Open MPI 4 gets links too, such as mpirun.openmpi.
    site.run("PATH=/usr/bin hpcshim install -p profile.toml --dir own").ok();
    for module in ["openmpi5", "mpich"] {
        let prefix = installed(module);
        let loaded = format!("PATH=@/own:{prefix}/bin:/usr/bin LD_LIBRARY_PATH={prefix}/lib");
        site.run(&format!("{loaded} hpcshim doctor -p own")).exits(0).prints("has no link for");
    }
}

#[test]
fn placing_the_launcher_starts_no_process() {
    let site = site("preset = 'mpi'\nenv.V = 1");
    let path = format!("PATH={}", bin("openmpi5"));
    site.run(&format!("{path} /usr/bin/strace -o trace -e trace=%process own/mpirun --version"))
        .exits(0);
    let trace = site.read("trace");
    let second_call = trace.lines().nth(1).unwrap();
    assert!(second_call.starts_with(&format!("execve(\"{}/mpirun\"", bin("openmpi5"))), "{trace}");
}
