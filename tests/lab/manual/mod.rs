//! Inside `ucx-lab` and `slurm-lab --accounting`: the pages whose examples need a real Slurm or
//! MPI. Each page is read before its `Host` is made, because the mounts may hide the checkout.

mod host;
mod page;

use host::{BIN, Host, as_root};
use page::{Page, first_block};
use serde_json::Value;

use crate::in_slurm::site;
use crate::support::Site;
use crate::{eventually, example, installed, lab, mpi};

/// `bin` is the directory of the hpcshim to use.
pub fn assert_readme_works(bin: &str) {
    Page::read("README.md")
        .given(&format!("cd; PATH=/opt/slurm/bin:{bin}:/usr/bin:/bin"))
        .assert_works(&Host::new(site()).site);
}

#[test]
fn readme() {
    assert_readme_works(BIN);
}

#[test]
fn clients() {
    let page = Page::read("docs/repair/clients.md");
    let mut host = Host::new(site());
    host.site.write(
        "modules/slurm",
        "#%Module\nprepend-path PATH /opt/slurm/bin\nprepend-path LD_LIBRARY_PATH /opt/slurm/lib\n\
        setenv SLURM_CONF /opt/slurm/etc/slurm.conf\n",
    );
    host.site.set("MODULEPATH", "@/modules");
    host.site.set("MODULESHOME", "/usr/share/lmod/lmod");
    // The labs have no TORQUE, and the page only makes links to its commands.
    as_root(
        "mkdir -p /opt/torque-2.5/lib
        for name in qsub qstat qdel; do install -D /bin/true /opt/torque-2.5/bin/$name; done",
    );
    page.given("cd")
        .before("hpcshim capture", &format!("unset SLURM_CONF; PATH={BIN}:/usr/bin:/bin"))
        .assert_works(&host.site);
    host.site.run("/usr/bin/env -i /home/me/slurm-links/sinfo").ok().prints("main");
}

#[test]
fn diagnosing() {
    let beta = "sed 's/^SlurmUser=.*/SlurmUser=nosuchuser/' $SLURM_CONF >beta.conf
        sed 's|/opt/slurm/etc/slurm.conf|/home/me/beta.conf|' slurm.toml >beta.toml";
    Page::read("docs/repair/diagnosing.md")
        .given("cd")
        .before("beta.toml", beta)
        .assert_works(&Host::new(site()).site);
}

#[test]
fn mpi_and_its_libraries() {
    let (page, alpha) = (Page::read("docs/repair/mpi.md"), example("slurm"));
    let mut host = Host::new(mpi::site());
    let (mpich, dapl) = (installed("mpich"), installed("dapl"));
    host.site.write("alpha.toml", &alpha);
    host.site.write("modules/mpich.lua", &format!("prepend_path('PATH', '{mpich}/bin')"));
    host.site.set("MODULEPATH", "/opt/modules:@/modules");
    host.site.script("ucx-solver", "@/probe >>@/ucx-ranks");
    host.site.script("any-solver", "echo $UCX_TLS >>@/mpich-ranks");
    // No DAPL application gets far without an RDMA device. machine.rs starts a real one.
    host.site.script("dapl-solver", "echo $LD_LIBRARY_PATH $DAT_OVERRIDE >@/dapl");
    page.given(&format!(
        "cd; PATH=/opt/hpcshim/alpha:$PATH:@/tools
        hpcshim install -p @/alpha.toml --dir /opt/hpcshim/alpha
        mkdir ucx; mount --bind {} ucx; cp @/ucx-solver solver",
        lab("LAB_UCX_NEW")
    ))
    .before("module load", ". /usr/share/lmod/lmod/init/bash; cp @/any-solver solver")
    .before(
        "-p dapl.toml",
        &format!(
            "install -D @/dapl-solver /opt/solver/bin/solver
            install -D /dev/null /opt/dapl1/etc/dat64.conf
            ln -s {dapl}/usr/lib/*-linux-gnu /opt/dapl1/lib64"
        ),
    )
    .assert_works(&host.site);

    let new_ucx = format!("ucx={} exchange=ok", lab("LAB_UCX_NEW_VERSION"));
    let ranks = host.site.read("ucx-ranks");
    assert_eq!(ranks.matches(&new_ucx).count(), 5, "four of mpirun and one of srun:\n{ranks}");
    assert_eq!(host.site.read("mpich-ranks"), "rc,sm,self\n".repeat(4));
    assert_eq!(host.site.read("dapl"), "/opt/dapl1/lib64 /opt/dapl1/etc/dat64.conf\n");
}

/// The rules that the page's replay of a log shows, on the lines that it names.
const DRAFT: &str = "preset = 'slurm'\nbin = '/opt/slurm/bin'\n
[[rule]]\nwhen = { time = '> 24h' }\nsubmit.defaults.queue = 'long'\n
[[rule]]\nname = 'needs-gpu'\nwhen = { queue = 'gpu', gpus = false }\nrefuse = 'Add a GPU.'\n
[[rule]]\nname = 'budget'\nwhen = { cpus = '> 256' }\nrefuse = 'Too large.'\n";

/// Makes the log that the page replays. Each kind of call is really made once, and its line is then
/// repeated for several users.
fn busy_sites_log(site: &Site) -> String {
    const USERS: &str = "ana bo cy di ed flo gus hal ida";
    site.install("preset = 'slurm'\nbin = '/opt/slurm/bin'\nlog.file = 'calls.jsonl'");
    site.write("run.sh", "#!/bin/sh\n");
    site.write("train.sh", "#!/bin/sh\n");
    let mut log = String::new();
    for (time, args, calls, users) in [
        ("2026-12-01T09:12:44.120Z", "-t 2-0 run.sh", 180, USERS),
        ("2026-12-02T14:03:10.551Z", "-p gpu train.sh", 27, "bo cy di"),
        ("2026-12-02T15:40:02.007Z", "-p gpu -n 400 train.sh", 4, "bo"),
        ("2026-12-03T08:00:00.000Z", "-p main -t 2-0 run.sh", 32, "ana"),
        ("2026-12-03T08:00:00.000Z", "run.sh", 4877, "ana"),
    ] {
        site.run(&format!("links/sbatch {args}")).ok();
        let mut line: Value =
            serde_json::from_str(site.read("calls.jsonl").lines().last().unwrap()).unwrap();
        line["time"] = time.into();
        for user in users.split(' ').cycle().take(calls) {
            line["uid"] = (1000 + USERS.find(user).unwrap()).into();
            line["user"] = user.into();
            log += &format!("{line}\n");
        }
    }
    log
}

#[test]
fn rolling_out_a_policy() {
    let page = Page::read("docs/policy/rollout.md");
    let host = Host::with_healthy_slurm(site());
    let site = &host.site;
    let id = site.bash("sbatch --parsable -n 40 -t 2-0 --wrap true").ok().stdout.trim().to_owned();
    // A period ends before the current second, so a job of that second is not yet in it.
    eventually("the job in the database", || {
        let listed = site.bash("sacct -naXP -S now-365days -o jobid,state").stdout;
        listed.lines().any(|line| line == format!("{id}|COMPLETED"))
    });
    site.write("all.jsonl", &busy_sites_log(site));
    site.write("draft.toml", DRAFT);
    as_root("mkdir -m 1777 /var/log/hpcshim");
    page.given(
        "cd /opt/hpcshim; cp @/draft.toml .; cp @/all.jsonl /var/log/hpcshim
        head -2 draft.toml >site.toml
        hpcshim install -p site.toml --dir links; PATH=/opt/hpcshim/links:$PATH",
    )
    .assert_works(site);
    let report =
        site.run("hpcshim replay --json --sacct -p /opt/hpcshim/links /opt/hpcshim/jobs.gz");
    assert!(report.exits(1).json()["rules"][0]["refused"].as_u64().unwrap() >= 1);
}

#[test]
fn on_the_server() {
    let page = Page::read("docs/policy/server.md");
    let host = Host::with_healthy_slurm(Site::new());
    // slurmctld loads the file again only if its time is at least a whole second later than before.
    let hook = lab("LAB_PREFIX") + "/etc/job_submit.lua";
    let install = |file: &str| {
        format!(
            "touch -r {hook} -d '+1 second' {file}; cp -p {file} {hook}; cp {hook} /opt/slurm/etc"
        )
    };
    as_root(&format!("cp {hook} /opt/accepting.lua"));
    let add_ana = "{ cat /etc/passwd; echo ana:x:62000:62000::/:; } >/opt/passwd
        mount --bind /opt/passwd /etc/passwd";
    page.given("cd /opt/hpcshim")
        .before("sbatch -p gpu", &install("hook.new"))
        .before("--user ana", add_ana)
        .before("--user ana", &install("/opt/accepting.lua"))
        .assert_works(&host.site);
    as_root("umount /etc/passwd");
}

#[test]
fn the_call_log() {
    let page = Page::read("docs/reference/call-log.md");
    let profile = first_block("docs/reference/call-log.md", "toml");
    let host = Host::with_healthy_slurm(site());
    host.site.install(&profile.replace("syslog = true", "syslog = '@/syslog'"));
    page.given("cd; PATH=@/links:$PATH").assert_works(&host.site);
}
