//! Generates options from the grammar in Grid Engine's source, whether or not hpcshim knows them.

use fastrand::Rng;

/// Returns one of the alternatives, which are separated by semicolons.
pub fn one_of(random: &mut Rng, alternatives: &str) -> String {
    let all: Vec<_> = alternatives.split(';').map(str::trim).collect();
    random.choice(all).unwrap().into()
}

fn list(random: &mut Rng, most: usize, item: fn(&mut Rng) -> String) -> String {
    (0..random.usize(1..=most)).map(|_| item(random)).collect::<Vec<_>>().join(",")
}

/// `sge_parse_num_val` reads times, sizes and counts alike.
fn amount(random: &mut Rng, suffixes: &str) -> String {
    let number = random.u32(..100);
    let field = |random: &mut Rng| one_of(random, "; 0; 00; 1; 08; 30; 90; 1.5; 0x10");
    let digits = match random.u8(..16) {
        0 => format!("0{number:o}"),
        1 => format!("0x{number:x}"),
        2 => format!("{number}.{}", one_of(random, "; 0; 5; 25")),
        3 => format!("{number}e{}", one_of(random, "0; 1; +2")),
        4 => format!("{}{number}", one_of(random, "+; +0; .")),
        5 => format!("0{number}.0"),
        6 | 7 => return format!("{}:{}:{}", field(random), field(random), field(random)),
        8 => return one_of(random, "true; FALSE; INFINITY; infinity; inf; 1:30; 4gb"),
        _ => number.to_string(),
    };
    let trailer = if random.u8(..12) == 0 { "/slot" } else { "" };
    format!("{digits}{}{trailer}", one_of(random, suffixes))
}

/// `range_parse_from_string`.
fn range(random: &mut Rng, is_for_array: bool) -> String {
    let (one, other) = (random.u32(1..12), random.u32(1..30));
    let hyphen = one_of(random, "-; -; -; -; :; _");
    match random.u8(..8) {
        0 | 1 => format!("{}{one}", one_of(random, ";;; 0; +")),
        2 => format!("{one},{other}"),
        3 => format!("1-{one},{}-{}", one + random.u32(..2), one + other),
        4 if is_for_array => format!("{one}{hyphen}{other}:{}", one_of(random, "1; 2; 7; 3.0")),
        4 => one_of(random, &format!("-{one}; {one}-; -; 1")),
        _ => format!("{one}{hyphen}{other}"),
    }
}

/// `sge_eval_expression`, over the lab's queues.
pub fn expression(random: &mut Rng, depth: u8) -> String {
    let inner = |random: &mut Rng| expression(random, depth - 1);
    match if depth == 0 { 9 } else { random.u8(..9) } {
        0 => format!("!{}", inner(random)),
        1 => format!("({})", inner(random)),
        2 | 3 => format!("{}|{}", inner(random), inner(random)),
        4 => format!("{}&{}", inner(random), inner(random)),
        _ => one_of(random, "gpu; long; all.q; gpu; long; g*; *.q; *; l?ng; [gl]*; *g*; [^a]*"),
    }
}

pub fn queues(random: &mut Rng, depth: u8) -> String {
    let reference = |_| expression(random, depth) + &one_of(random, ";;; @gridlab; @*");
    let count = 1 + usize::from(depth % 2 == 1);
    (0..count).map(reference).collect::<Vec<_>>().join(",")
}

fn resource(random: &mut Rng) -> String {
    let (names, suffixes) = match random.u8(..10) {
        0..=2 => ("h_rt; h_rt; s_rt; h_cpu", ";;;;; k"),
        3..=5 => {
            ("mem_free; mf; h_vmem; s_vmem; vf; virtual_free; jobmem; jm", "; k; K; m; M; g; G")
        }
        6 | 7 => ("gpu; ng; card; cd", ""),
        8 => return format!("{}={}", one_of(random, "q; qname"), expression(random, 1)),
        _ => return one_of(random, "gpu; a=lx*; arch=x; h=gridlab; excl; exclusive=TRUE; excl=0"),
    };
    format!("{}={}", one_of(random, names), amount(random, suffixes))
}

/// Returns one option with its values, for the command line, for directives and for files alike.
pub fn option(random: &mut Rng) -> String {
    match random.u8(..24) {
        0..=6 => format!("-l {}", list(random, 3, resource)),
        7 | 8 => {
            let depth = random.u8(..2);
            format!("-q {}", queues(random, depth))
        }
        9 | 10 => format!("-pe {} {}", one_of(random, "smp; smp; s*"), range(random, false)),
        11 => format!("-t {}", range(random, true)),
        12 => {
            one_of(random, "-soft -q long -hard; -soft -l a=x,q=gpu -hard; -soft -l h_rt=5; -soft")
        }
        13 => one_of(random, "-hard; -clear; -@ more; -@ more; -b n"),
        14 => one_of(random, "-pe smp 2 -masterq gpu; -pe smp 3 -masterq l*; -t 1-4 -tc 2"),
        15 | 16 => one_of(random, "-A chem; -A bio; -N one; -N two; -cwd; -wd /tmp; -wd /var/tmp"),
        17 | 18 => one_of(random, "-m b; -m ea; -m n; -m s,e; -M ana; -M ana@x; -M bo@y,cy@site"),
        19 => one_of(random, "-o a; -o :b; -o gridlab:c; -e d; -i e; -S /bin/bash; -j y; -j n"),
        20 | 21 => one_of(
            random,
            "-ac a=1; -ac a=2,site=0; -ac site=1; -dc site; -sc b; -hold_jid x; -hold_jid y,z",
        ),
        _ => one_of(
            random,
            "-r y; -r no; -R y; -R n; -p -5; -p 0; -js 3; -notify; -v A=1; -V; -w n; \
             -binding linear:2; -binding env linear:1; -a 203601010000; -shell n",
        ),
    }
}
