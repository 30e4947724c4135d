//! `libs`: how it finds the profile and the command.

use crate::support::Site;

const OLD: &str = "UCX comes from @/old [RUNPATH]";
const NEW: &str = "UCX comes from @/new [preload]";
const PRELOAD: &str = "libraries.preload = '@/new/libucp.so.0'\nforward = 'LD_PRELOAD'\n";
const COMMAND: &str = "[command.mpirun-ucx]\npreset = 'openmpi'\ntarget = 'mpirun'\n";

fn site() -> Site {
    let mut site = Site::new();
    site.library("old/libucp.so.0", "", "");
    site.library("new/libucp.so.0", "", "");
    let flags = "old/libucp.so.0 -Wl,--enable-new-dtags,-rpath,@/old";
    site.compile("real/mpirun", "int main(void) { return 0; }", flags);
    site.set("PATH", "@/links:@/real:@/tools");
    site
}

#[test]
fn a_program_needs_no_profile() {
    let site = site();
    for program in ["./real/mpirun", "mpirun"] {
        site.run(&format!("hpcshim libs {program}")).ok().prints(OLD);
    }
    site.run("LD_LIBRARY_PATH=@/new hpcshim libs mpirun").ok().prints("from @/new [library path]");
    site.run("hpcshim libs ./gone").fails(1, "./gone does not exist");
    site.run("HPCSHIM_PROFILE=@/gone hpcshim libs mpirun").fails(1, "HPCSHIM_PROFILE names");
    site.write("home/.config/hpcshim/hpcshim.toml", PRELOAD);
    site.run("hpcshim libs ./real/mpirun").ok().prints(NEW);
}

#[test]
fn a_link_brings_its_profile() {
    let site = site();
    site.install(&format!("{COMMAND}{PRELOAD}"));
    for command in ["mpirun-ucx", "links/mpirun-ucx"] {
        site.run(&format!("hpcshim libs {command}")).ok().prints(NEW);
    }
    site.run("hpcshim libs mpirun").ok().prints(OLD);
    site.chmod("profile.toml", 0o666);
    site.run("hpcshim libs mpirun-ucx").fails(1, "writable by anyone");
}

#[test]
fn a_launcher_needs_no_family_and_its_other_name_is_pointed_out() {
    let site = site();
    for (profile, origin) in [([PRELOAD, COMMAND], NEW), ([COMMAND, PRELOAD], OLD)] {
        site.write("profile.toml", &profile.concat());
        site.run("hpcshim libs -p profile.toml mpirun")
            .exits(0)
            .prints(origin)
            .complains("wraps mpirun only as mpirun-ucx");
    }
}

#[test]
fn the_profiles_arguments_play_no_part() {
    let site = site();
    for arguments in [
        "args_before_program = ['tool']",
        "preset = 'openmpi'\nargs_before_program = ['apptainer', 'exec', '$IMG']",
        "preset = 'openmpi'\n[command.mpirun]\nargs = ['-np', '$NP']\nargs_after = ['$LAST']",
    ] {
        site.write("profile.toml", &format!("{PRELOAD}{arguments}"));
        site.run("hpcshim libs -p profile.toml mpirun").ok().prints(NEW);
    }
}

#[test]
fn bin_does_not_hide_a_program_that_has_no_link() {
    let site = site();
    site.script("slurm/srun", "");
    site.write("site.toml", "preset = 'slurm'\nbin = '@/slurm'");
    site.write("profile.toml", &format!("include = 'site.toml'\n{COMMAND}{PRELOAD}"));
    let libs = |command: &str| site.run(&format!("hpcshim libs -p profile.toml {command}"));
    libs("mpirun").exits(0).prints(OLD).complains("wraps mpirun only as mpirun-ucx");
    site.script("real/sbatch", "");
    libs("sbatch").fails(1, "sbatch is not in @/slurm. Fix: set `bin`");
}

#[test]
fn a_missing_program_or_a_script_gets_advice_that_needs_no_profile() {
    let site = site();
    site.script("solver", "");
    site.run("hpcshim libs ./gone").fails(1, "Fix: correct the path");
    site.run("hpcshim libs gone").fails(1, "Fix: give the program's path");
    site.run("hpcshim libs solver").fails(1, "Fix: write ./solver");
    site.run("hpcshim libs ./solver").ok().prints("is a script").prints("libs ./PROGRAM");
    site.run("hpcshim libs mpirun").ok().lacks("libs ./PROGRAM");
}
