//! `capture` and `install --modulefile` with Lmod and Environment Modules.

use super::{job_output, profile, site};
use crate::support::{PROBE, Site, must};
use crate::{installed, lab};

/// Each system's directory, for `MODULESHOME`.
fn module_systems(site: &Site) -> [String; 2] {
    // Debian's two packages exclude each other, so one is unpacked, and is moved here.
    let root = site.fill("@/unpacked");
    must(std::process::Command::new("cp").args(["-r", &installed("modules"), &root]));
    let relocate = format!("s|/usr/lib/[a-z0-9_-]*/modulecmd.tcl|{root}&|g");
    must(std::process::Command::new("sed").args([
        "-i",
        &relocate,
        &format!("{root}/usr/share/modules/init/bash"),
    ]));
    ["/usr/share/lmod/lmod".into(), format!("{root}/usr/share/modules")]
}

#[test]
fn a_captured_module_submits_a_job_under_an_empty_environment() {
    let (site, prefix) = (site(), lab("LAB_PREFIX"));
    site.write(
        "modules/slurm/22.05",
        &format!(
            "#%Module\nprepend-path PATH {prefix}/bin\n\
        prepend-path LD_LIBRARY_PATH {prefix}/lib\nsetenv SLURM_CONF {prefix}/etc/slurm.conf\n"
        ),
    );
    for home in module_systems(&site) {
        let capture = |text: &str| {
            site.run(&format!("MODULESHOME={home} MODULEPATH=@/modules hpcshim capture '{text}'"))
        };
        capture("module --version").complains(if home.contains("lmod") {
            "Lua"
        } else {
            "Modules Release"
        });
        let captured = capture("module load slurm").ok().stdout.clone();
        assert!(captured.lines().skip(1).eq(profile("from-module").lines().skip(1)), "{captured}");
        site.install(&captured);
        assert_eq!(job_output(&site, "env -i links/sbatch --parsable --wrap 'echo ran'"), "ran\n");
        assert_eq!(capture("module load none").exits(1).stdout, "");
    }
}

#[test]
fn a_modulefile_puts_the_links_on_path() {
    let site = site();
    site.write("profile.toml", &profile("slurm"));
    let [lmod, environment_modules] = module_systems(&site);
    for (home, file, name) in
        [(&lmod, "a", "a"), (&lmod, "b.lua", "b"), (&environment_modules, "c", "c")]
    {
        let directory =
            format!("{name} é $x [y] {}", if file.ends_with(".lua") { "\"\\" } else { "{" });
        site.run_with(
            &format!("hpcshim install -p profile.toml --modulefile modules/{file} --dir"),
            &[&directory],
        )
        .ok();
        let text = format!(
            "export MODULEPATH=@/modules; . {home}/init/bash; module load {name}; \
                type -p sinfo; sinfo -ho %R"
        );
        for locale in ["C", "C.UTF-8", "C LMOD_FAST_TCL_INTERP=no"] {
            let found = site.bash(&format!("export LC_ALL={locale}; {text}")).ok().stdout.clone();
            assert_eq!(found, format!("@/{directory}/sinfo\nmain\n"), "{file} under {locale}");
        }
    }
}

#[test]
fn the_links_stay_in_front_of_a_module_that_is_loaded_later() {
    let site = site();
    site.write("profile.toml", &profile("slurm"));
    site.run("hpcshim install -p profile.toml --dir own --modulefile modules/own.lua").ok();
    site.write("modules/mpi.lua", "prepend_path('PATH', '@/mpi')");
    let text = "export MODULEPATH=@/modules; . /usr/share/lmod/lmod/init/bash; \
        module load own; module load mpi; echo $PATH; module purge; echo $PATH";
    let paths = site.bash(text).ok().stdout.clone();
    assert!(paths.starts_with("@/own:@/mpi:") && paths.matches("@/own").count() == 1, "{paths}");
}

#[test]
fn a_captured_module_does_for_another_caller_what_the_module_does() {
    let site = site();
    site.write(
        "modules/flags",
        "#%Module\nprepend-path FI_PROVIDER_PATH /fi\nprepend-path --delim , ITEMS new\n\
            append-path --delim { } LDFLAGS -L/a\nunsetenv GONE\nsetenv SAME 1\n",
    );
    let show = "printenv FI_PROVIDER_PATH ITEMS LDFLAGS SAME GONE";
    let other = "FI_PROVIDER_PATH=/own ITEMS=a,b 'LDFLAGS=-g -s' GONE=1 SAME=2";
    for home in module_systems(&site) {
        let modules = format!("MODULESHOME={home} MODULEPATH=@/modules");
        let captured = site.run(&format!("{modules} SAME=1 hpcshim capture 'module load flags'"));
        site.write("captured.toml", &captured.ok().stdout);
        for caller in ["", other] {
            let load = format!("bash -c '. {home}/init/bash; module load flags; {show}'");
            let theirs = site.run(&format!("{modules} {caller} {load}")).stdout;
            let ours = site.run(&format!("{caller} hpcshim run -p captured.toml {show}")).stdout;
            assert!(ours == theirs && ours.contains("-L/a"), "{ours}{theirs}{}", captured.stdout);
        }
    }
}

#[test]
fn a_modulefile_keeps_the_real_programs_manual_and_the_systems() {
    let site = site();
    site.copy_program(&PROBE, "lsf/linux/bin/bsub");
    site.write("lsf/man/man1/bsub.1", ".TH BSUB 1\n");
    site.write("system/man1/other.1", ".TH OTHER 1\n");
    site.write("home/.manpath", "MANDATORY_MANPATH @/system\n");
    site.write("profile.toml", "preset = 'lsf'\nbin = 'lsf/linux/bin'");
    let [lmod, environment_modules] = module_systems(&site);
    for (home, file, name) in
        [(&lmod, "a", "a"), (&lmod, "b.lua", "b"), (&environment_modules, "c", "c")]
    {
        let install = "hpcshim install -p profile.toml";
        site.run(&format!("{install} --dir links-{name} --modulefile modules/{file}")).ok();
        for before in ["unset MANPATH", "export MANPATH=/own:"] {
            let text = format!(
                "export MODULEPATH=@/modules; . {home}/init/bash; {before}; module load {name}; \
                    /usr/bin/man -w bsub other; module unload {name}; /usr/bin/man -w bsub other"
            );
            let other = "@/system/man1/other.1\n";
            let expected = format!("@/lsf/man/man1/bsub.1\n{other}{other}");
            assert_eq!(site.bash(&text).stdout, expected, "{file} after {before}");
        }
    }
}
