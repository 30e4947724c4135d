//! `args_before_program`: the real srun runs generated calls directly and through a link.

use fastrand::Rng;

use crate::in_slurm::{by_hand, profile, site};
use crate::mpi::programs::{PROFILE, compare, write_programs};
use crate::support::Site;
use crate::{requests_to_generate, some};

const OPTIONS: &[&str] = &[
    "-t 5",
    "-t5",
    "--time=5",
    "--comm=a",
    "-Qu",
    "--comment ./show",
    "-J own",
    "--nice",
    "--chdir .",
    "--export ALL",
    "-uc 1",
];
const ARGUMENTS: &[&str] = &["a", "-n", "2", "--", "--multi-prog", "-J", "./show", "--bcast"];
/// The ends of a line of `--multi-prog`, with its escapes, quotes and continuations.
const LINE_ENDS: &[&str] =
    &["", " %t %o", " 'a b' c\\ d", " \\\n 1 ./show", "\n\n# 1 ./other", "\ta"];

fn linked() -> Site {
    let site = site();
    write_programs(&site);
    // The job's name is part of what is compared, because srun takes it from the program.
    site.script("show", "echo \"$MARK$(printf '[%s]' \"${0##*/}\" \"$@\") $SLURM_JOB_NAME\"");
    site.install(&(profile("slurm") + PROFILE));
    site
}

fn component(random: &mut Rng, has_program: bool) -> String {
    let mut words = some(random, OPTIONS, 3);
    words.push(["-n1", "--ntasks 2"][random.usize(..2)]);
    random.shuffle(&mut words);
    if has_program {
        words.push(["./show", "-- ./show"][random.usize(..2)]);
        words.append(&mut some(random, ARGUMENTS, 3));
    }
    words.join(" ")
}

#[test]
fn every_task_gets_the_words_and_nothing_else_changes() {
    let (site, mut random) = (linked(), Rng::with_seed(22));
    // How many calls ran of each kind: with components, with a file, and plain.
    let (mut ran, count) = ([0; 3], requests_to_generate() / 20);
    for index in 0..count {
        let mut file = String::new();
        let words = match index % 3 {
            0 => {
                let has_program = random.bool();
                format!(
                    "{} : {}",
                    component(&mut random, has_program),
                    component(&mut random, true)
                )
            }
            1 => {
                for ranks in ["0", "  1,3\t", "*"] {
                    file += &format!("{ranks} ./show{}\n", random.choice(LINE_ENDS).unwrap());
                }
                let [options, arguments] =
                    [OPTIONS, ARGUMENTS].map(|pool| some(&mut random, pool, 2).join(" "));
                format!("{options} -n4 --multi-prog programs {arguments}")
            }
            _ => component(&mut random, true),
        };
        site.write("programs", &file);
        let direct = site.run(&by_hand(&format!("srun {words}")));
        let wrapped = site.run(&format!("links/srun {words}"));
        ran[index % 3] += usize::from(compare(&direct, &wrapped, &format!("{words}\n{file}")));
    }
    eprintln!("srun ran {ran:?} of {count} calls");
    assert!(ran.iter().all(|&ran| ran > count / 6));
}

#[test]
fn a_step_gets_the_words_and_an_mpis_daemon_does_not() {
    let site = linked();
    let step = site.bash("salloc -Q -J job -n1 srun ./show a");
    assert_eq!(step.exits(0).stdout, "<-n %t -->[show][a] job\n");
    // Open MPI starts its daemons through the srun on PATH.
    site.script("tools/srun", "echo srun >>@/calls; exec @/links/srun \"$@\"");
    let ranks = site.bash(
        "salloc -Q -J job -N2 env PATH=@/tools:/usr/bin \
            mpirun.openmpi --mca oob_tcp_if_include lo -n 2 --map-by node ./show",
    );
    assert_eq!(ranks.exits(0).stdout, "[show] job\n".repeat(2));
    assert_eq!(site.read("calls"), "srun\n");
}
