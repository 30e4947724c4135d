//! The manual and the examples. `tests/lab/manual` runs the pages that need a real scheduler.

#[path = "../../lab/manual/page.rs"]
mod page;

use std::fs;
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};

use hpcshim::profile::schema::{PROFILE, Shape};
use page::{NOT_RUN, Page, blocks, first_block};

use crate::support::{PROBE, Site, binary, checkout, example};

pub fn files(directory: &Path) -> Vec<PathBuf> {
    directory.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// The path of each page, relative to the checkout.
fn pages() -> Vec<String> {
    let in_docs = files(&checkout().join("docs")).into_iter().flat_map(|folder| files(&folder));
    let relative = |path: PathBuf| path.strip_prefix(checkout()).unwrap().display().to_string();
    in_docs.map(relative).chain(["README.md".into()]).collect()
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
    let shown = pages().into_iter().flat_map(|page| blocks(&page));
    profiles.extend(shown.filter(|block| block.language == "toml").map(|block| block.text));
    assert!(examples > 10 && profiles.len() > examples + 10);
    let site = site();
    site.write("opt/hpcshim/site.toml", "preset = 'slurm'");
    site.link("opt/hpcshim/alpha/hpcshim.toml", "../site.toml");
    for profile in profiles {
        eprintln!("{profile}");
        // The lab runs the cases that docs/policy/rollout.md shows.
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

/// The anchor that GitHub gives to this line, if it is a heading.
fn anchor_of_heading(line: &str) -> Option<String> {
    let title = line.strip_prefix('#')?.trim_start_matches('#').trim().to_lowercase();
    Some(title.replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), ""))
}

#[test]
fn every_link_leads_somewhere() {
    for page in pages().iter().map(|page| checkout().join(page)) {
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
                let text = fs::read_to_string(&file).unwrap();
                text.lines().filter_map(anchor_of_heading).any(|found| found == anchor)
            };
            assert!(
                file.exists() && (anchor.is_empty() || has_heading()),
                "{}: {target}",
                page.display()
            );
        }
    }
}

#[test]
fn every_example_is_run_or_has_a_reason_not_to_be() {
    let tests = [include_str!("manual.rs"), include_str!("../../lab/manual/mod.rs")].concat();
    let mut unused = NOT_RUN.to_vec();
    for page in pages() {
        let has_test = tests.contains(&format!("Page::read(\"{page}\")"));
        for block in blocks(&page) {
            let text = &block.text;
            assert!(has_test || !block.must_run(), "no test runs {page}, which has:\n{text}");
            let has_prompt = text.lines().any(|line| line.starts_with("$ "));
            assert!(!has_prompt || block.language == "console", "{page}: mark as console:\n{text}");
            unused.retain(|(exception, _)| !text.contains(exception));
        }
    }
    assert!(unused.is_empty(), "no block needs these exceptions: {unused:?}");
}

/// Moves all the directories that the pages name into the site.
fn in_site(text: &str) -> String {
    let moved = ["/image/", "/opt/", "/etc/hpcshim/", "/etc/ood/", "/var/lib/"];
    let text = moved.iter().fold(text.to_owned(), |text, it| text.replace(it, &format!("@{it}")));
    // A directory below /image moves with /image, and must not be moved a second time.
    text.replace("/image@/", "/image/").replace("/home/me", "@/home")
}

/// Runs a page's examples in the home directory of a site whose programs are probes.
#[track_caller]
fn follow(page: Page, site: &Site) {
    site.write("opt/slurm/etc/slurm.conf", "");
    for directory in ["opt/hpcshim", "opt/slurm/lib", "etc/hpcshim"] {
        fs::create_dir_all(site.path(directory)).unwrap();
    }
    page.given("cd").rewritten(in_site).assert_works(site);
}

/// Commands that install the links for a profile, and put them first on PATH.
fn install_links(profile: &str) -> String {
    format!("hpcshim install -p {profile} --dir ~/links; PATH=~/links:$PATH")
}

const GPU_JOB: &str = "#!/bin/sh\n#SBATCH -p gpu\n";

#[test]
fn my_job() {
    let site = site();
    site.write("opt/hpcshim/site.toml", &in_site(&first_block("docs/policy/rules.md", "toml")));
    site.write("home/job.sh", GPU_JOB);
    let page = Page::read("docs/job/my-job.md")
        .given(&install_links("/opt/hpcshim/site.toml"))
        .before("hpcshim explain", "echo '#!/bin/sh' >job.sh");
    follow(page, &site);
}

#[test]
fn rules() {
    let site = site();
    let hook = first_block("docs/policy/rules.md", "python");
    site.executable("opt/site/check-budget", &in_site(&hook));
    site.write("var/lib/billing/hours.json", r#"{"trial-7": 900}"#);
    site.write("home/job.sh", GPU_JOB);
    follow(Page::read("docs/policy/rules.md"), &site);
}

#[test]
fn constraints_and_licences() {
    let site = site();
    site.write("home/job.sh", "#!/bin/sh\n#SBATCH --constraint=intel18\n");
    let page = Page::read("docs/policy/constraints-and-licences.md")
        .before("explain sbatch", &install_links("slurm.toml"))
        .before("explain qsub", &install_links("gridengine.toml"));
    follow(page, &site);
}

#[test]
fn installing() {
    let site = site();
    site.write("etc/hpcshim/foobar.toml", &relocated(&example("slurm")));
    site.write("home/chem/lib/libchem.so", "");
    site.write("opt/hpcshim/job.sh", "#!/bin/sh\n");
    follow(Page::read("docs/repair/install.md").before("--offline", "cd /opt/hpcshim"), &site);
    assert_eq!(
        site.path("opt/hpcshim/foobar/sbatch").canonicalize().ok(),
        binary().canonicalize().ok()
    );
}

#[test]
fn containers() {
    let site = site();
    site.copy_program(&binary(), "image/usr/bin/hpcshim");
    site.write("image/etc/hpcshim/alpha.toml", &relocated(&example("slurm")));
    follow(Page::read("docs/repair/containers.md"), &site);
    fs::rename(site.path("image"), site.path("mounted")).unwrap();
    assert_eq!(site.run("mounted/opt/links/squeue --me").seen().args(), "--me");
}

#[test]
fn portals_and_workflow_engines() {
    let site = site();
    for name in ["sacct", "sacctmgr", "scancel", "scontrol", "sinfo"] {
        site.copy_program(&PROBE, &format!("opt/slurm/bin/{name}"));
    }
    let _syslog = UnixDatagram::bind(site.path("syslog")).unwrap();
    let cluster_file = in_site(&first_block("docs/repair/portals-and-workflows.md", "yaml"));
    site.write("etc/ood/config/clusters.d/foobar.yml", &cluster_file);
    site.write("home/work/3f/a1c9/.command.run", "#!/bin/sh\n#SBATCH -J nf-align -t 10\n");
    site.script("tools/nextflow", "PROBE_OUT=@/submitted sbatch work/3f/a1c9/.command.run");
    let cluster = "hpcshim install -p /etc/hpcshim/foobar.toml --dir /opt/hpcshim/alpha
        PATH=/opt/hpcshim/alpha:$PATH";
    let page = Page::read("docs/repair/portals-and-workflows.md")
        .before("explain sbatch", cluster)
        .rewritten(|text| text.replace("syslog = true", "syslog = '@/syslog'"));
    follow(page, &site);
    site.run("hpcshim ood -p opt/hpcshim/foobar").ok().prints(&cluster_file);
    let submitted = site.read("submitted");
    assert!(submitted.contains("--account=chem") && submitted.contains("--partition=short"));
}
