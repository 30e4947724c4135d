//! The set-ups of docs/repair/containers.md with the real Apptainer, run by a user without
//! privileges.

use std::process::Command;
use std::sync::OnceLock;

use crate::in_slurm::{self, job_output, profile, ssh};
use crate::support::{Site, must};
use crate::{example, installed, lab};

/// Makes Apptainer usable on a site, with `image.sif` in it.
fn add_image(site: &mut Site) {
    static IMAGE: OnceLock<String> = OnceLock::new();
    site.link("image.sif", IMAGE.get_or_init(build_image));
    site.set("PATH", &format!("@/links:@/tools:{}/apptainer/bin:/usr/bin:/bin", lab("LAB_DIR")));
    // To mount a SIF file the user would need /dev/fuse, which not every machine allows.
    site.set("APPTAINER_UNSQUASH", "1");
    site.set("APPTAINER_QUIET", "1");
}

/// Builds an image with a shell, ssh, the system's libraries that Slurm and hpcshim need, and a
/// file `/marker` that the host lacks. Returns its path.
fn build_image() -> String {
    // The lab's user may not enter the directory in which Apptainer is installed.
    let apptainer = lab("LAB_DIR") + "/apptainer";
    must(Command::new("mount").args(["--bind", "--mkdir", &installed("apptainer"), &apptainer]));
    let (image, prefix) = (lab("LAB_DIR") + "/tmp/image.sif", lab("LAB_PREFIX"));
    in_slurm::site()
        .bash(&format!(
            "set -e; mkdir -p root/{{bin,etc,tmp,var/tmp,usr/bin}}; echo inside >root/marker
            cp /bin/sh /bin/cat root/bin; cp /usr/bin/ssh root/usr/bin
            echo root:x:0:0::/:/bin/sh >root/etc/passwd; echo root:x:0: >root/etc/group
            ldd root/bin/* root/usr/bin/ssh tools/hpcshim {prefix}/bin/sbatch |
                grep -oP '\\s\\K/(usr/)?lib\\S*' | sort -u | xargs cp --parents -t root
            PATH={apptainer}/bin:$PATH apptainer build {image} root"
        ))
        .exits(0);
    image
}

#[test]
fn srun_and_mpirun_start_their_programs_inside_an_image() {
    let mut site = in_slurm::site();
    add_image(&mut site);
    let apptainer = lab("LAB_DIR") + "/apptainer";
    site.install(&profile("tasks-in-container").replace("/opt/apptainer", &apptainer));
    site.bash("srun cat /marker").exits(1);
    let tasks = site.bash("TASK_IMAGE=@/image.sif srun -n2 cat /marker");
    assert_eq!(tasks.exits(0).stdout, "inside\ninside\n");
    // This task's PATH lacks apptainer, and has only the program that unpacks the image.
    site.link("unpack/bin/unsquashfs", format!("{apptainer}/bin/unsquashfs"));
    site.link("unpack/lib", format!("{apptainer}/lib"));
    let export = "--export=APPTAINER_UNSQUASH,APPTAINER_QUIET,PATH=@/unpack/bin:/bin";
    let without_path = site.bash(&format!("TASK_IMAGE=@/image.sif srun {export} cat /marker"));
    assert_eq!(without_path.exits(0).stdout, "inside\n");

    // The lab hides libmunge, which Open MPI needs too.
    site.set("LD_LIBRARY_PATH", &(lab("LAB_PREFIX") + "/lib"));
    site.set("OMPI_MCA_oob_tcp_if_include", "lo");
    site.install("preset = 'mpi'\nargs_before_program = ['apptainer', 'exec', '@/image.sif']");
    let ranks = site.bash("mpirun --oversubscribe -n 1 cat /marker : -n 1 cat /marker");
    assert_eq!(ranks.exits(0).stdout, "inside\ninside\n");
}

/// Submits a job from inside the image. The job must run on the host, without the container's
/// variables and links, and must be able to start a step.
fn assert_submits(site: &Site, profile: &str, mounts: &str) {
    let profile = profile.replace("/opt/slurm", &lab("LAB_PREFIX"));
    site.install(&profile.replace("/opt/hpcshim/container", "@/links"));
    site.script(
        "job.sh",
        "test -e /marker || echo on the host\necho \"$1\"\n\
        env | grep -E '^(APPTAINER|SINGULARITY)_'\n\
        command -v srun\nsrun echo step",
    );
    let call = format!(
        "apptainer exec --bind @/{mounts} --env PREPEND_PATH=@/links image.sif \
            sh -c 'test -e /marker && sbatch --parsable job.sh \"a  b\"'"
    );
    let expected = format!("on the host\na  b\n{}/bin/srun\nstep\n", lab("LAB_PREFIX"));
    assert_eq!(job_output(site, &call), expected);
}

#[test]
fn a_job_is_submitted_from_inside_with_the_hosts_slurm_mounted() {
    let mut site = in_slurm::site();
    add_image(&mut site);
    let mounts = format!(",{},/run/munge", lab("LAB_PREFIX"));
    assert_submits(&site, &example("from-container"), &mounts);
}

#[test]
fn a_job_is_submitted_from_inside_by_ssh_to_the_host() {
    let (mut site, _server) = ssh::start();
    add_image(&mut site);
    let options =
        "\"BatchMode=yes\", '-F/dev/null', '-p2222', '-i@/user', '-oUserKnownHostsFile=@/known'";
    let profile = example("from-container-by-ssh").replace("\"BatchMode=yes\"", options);
    assert_submits(&site, &profile, "");
}
