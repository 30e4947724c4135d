//! The manual and the examples.

use std::fs;
use std::path::{Path, PathBuf};

use hpcshim::profile::schema::{PROFILE, Shape};

use crate::support::{PROBE, Site, checkout};

pub fn files(directory: &Path) -> Vec<PathBuf> {
    directory.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn pages() -> Vec<PathBuf> {
    let folders = files(&checkout().join("docs"));
    folders.iter().flat_map(|folder| files(folder)).chain([checkout().join("README.md")]).collect()
}

/// Has all that the examples name, with `/opt` and ssh moved into the site.
pub fn site() -> Site {
    let mut site = Site::new();
    let programs = "slurm/bin/sbatch slurm/bin/srun slurm/bin/squeue slurm/bin/mpirun \
        slurm-24.11/bin/sbatch \
        torque/bin/qsub torque-2.5/bin/qsub torque-2.5/bin/qstat torque-2.5/bin/qdel \
        sge/bin/lx-amd64/qsub \
        solver/bin/solver CLCGenomicsServer/CLCGenomicsServer ssh";
    programs.split_whitespace().for_each(|name| site.copy_program(&PROBE, &format!("opt/{name}")));
    for name in [
        "slurm-drmaa/lib/libdrmaa.so.1",
        "sge/lib/lx-amd64/libdrmaa.so.1.0",
        "sge/default/common/act_qmaster",
    ] {
        site.write(&format!("opt/{name}"), "");
    }
    for name in ["ucp", "uct", "ucm", "ucs"] {
        site.write(&format!("home/ucx/lib/lib{name}.so.0"), "");
    }
    site.set("PATH", "@/opt/slurm/bin:@/tools");
    site
}

pub fn relocated(profile: &str) -> String {
    profile.replace("/opt/", "@/opt/").replace("/usr/bin/ssh", "@/opt/ssh")
}

#[test]
fn every_profile_that_is_shown_can_be_installed() {
    let mut profiles: Vec<String> = files(&checkout().join("config"))
        .iter()
        .filter(|path| path.is_file())
        .map(|path| fs::read_to_string(path).unwrap())
        .collect();
    let examples = profiles.len();
    for page in pages().iter().map(|path| fs::read_to_string(path).unwrap()) {
        profiles.extend(
            page.split("```toml\n")
                .skip(1)
                .map(|rest| rest.split("```").next().unwrap().to_owned()),
        );
    }
    assert!(examples > 10 && profiles.len() > examples + 10);
    let site = site();
    site.write("opt/hpcshim/site.toml", "preset = 'slurm'");
    site.link("opt/hpcshim/alpha/hpcshim.toml", "../site.toml");
    for profile in profiles {
        eprintln!("{profile}");
        // The lab runs the cases that docs/policy/policy.md shows.
        if !profile.contains("[[test]]") {
            site.install(&relocated(&profile));
        }
    }
}

#[test]
fn the_reference_has_every_key_subcommand_and_flag() {
    let reference = fs::read_to_string(checkout().join("docs/reference/reference.md")).unwrap();
    let mut names = Vec::new();
    for key in PROFILE {
        match &key.shape {
            Shape::Table(keys) => {
                names.extend(keys.iter().map(|inner| format!("`{}.{}`", key.name, inner.name)))
            }
            _ if key.name == "command" => {
                let own = key
                    .shape
                    .keys()
                    .iter()
                    .filter(|own| PROFILE.iter().all(|common| common.name != own.name));
                names.extend(own.map(|own| format!("`command.X.{}`", own.name)));
            }
            _ => names.push(format!("`{}`", key.name)),
        }
    }
    let site = Site::new();
    site.run("hpcshim generate --dir share").ok();
    for page in site.list("share/man/man1") {
        let Some(subcommand) =
            page.strip_prefix("hpcshim-").and_then(|rest| rest.strip_suffix(".1"))
        else {
            continue;
        };
        let help = site.run(&format!("hpcshim {subcommand} --help"));
        let options = help.ok().prints("Examples:").stdout.split("Examples:").next().unwrap();
        let flags = options.split_whitespace().filter(|word| word.starts_with("--"));
        names.extend(flags.filter(|flag| *flag != "--help").map(String::from));
        names.push(format!("`{subcommand} "));
    }
    assert!(names.len() > 50);
    names.retain(|name| !reference.contains(name));
    assert!(names.is_empty(), "{names:?}");
}

#[test]
fn every_link_leads_somewhere() {
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        for target in text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
            .filter(|target| !target.starts_with("http"))
        {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || {
                fs::read_to_string(&file)
                    .unwrap()
                    .to_lowercase()
                    .replace(' ', "-")
                    .contains(&format!("#-{anchor}\n"))
            };
            assert!(
                file.exists() && (anchor.is_empty() || has_heading()),
                "{}: {target}",
                page.display()
            );
        }
    }
}
