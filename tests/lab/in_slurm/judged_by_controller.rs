//! The nodes that the controller grants for a merged constraint are those that it grants for both
//! sides alone. `sbatch --test-only` is wrong about brackets, so each node is really asked for.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::{by_hand, profile, site};
use crate::support::Site;

const NODES: [&str; 9] = ["i14", "i16", "i18a", "i18v", "nvf1", "amr1", "acm1", "nal1", "nif1"];
const FEATURES: [&str; 10] =
    ["intel14", "intel16", "intel18", "intel18", "v100", "v100", "nvf", "amr", "acm", "nal"];

fn joined(random: &mut Rng, operators: &str, term: fn(&mut Rng) -> String) -> String {
    let mut text = term(random);
    for _ in 0..random.usize(..4) {
        text.extend(random.choice(operators.chars().collect::<Vec<_>>()));
        text += &term(random);
    }
    text
}

fn feature(random: &mut Rng) -> String {
    random.choice(FEATURES).unwrap().into()
}

fn term(random: &mut Rng) -> String {
    if random.u8(..3) == 0 {
        format!("({})", joined(random, "|||&", feature))
    } else {
        feature(random)
    }
}

fn bracket(random: &mut Rng) -> String {
    format!("[{}|{}]", feature(random), joined(random, "|", term))
}

fn expression(random: &mut Rng) -> String {
    match random.u8(..20) {
        0 => format!("{}*1", feature(random)),
        1..4 => bracket(random),
        4 => format!("{}&{}", bracket(random), term(random)),
        5 => format!("{}&{}", feature(random), bracket(random)),
        _ => joined(random, "||||&,", term),
    }
}

/// A site's bracket cannot be one of several alternatives, but a user's can.
fn users_expression(random: &mut Rng) -> String {
    match random.u8(..16) {
        0 => format!("{}|{}", bracket(random), term(random)),
        1 => format!("{}|{}", term(random), bracket(random)),
        _ => expression(random),
    }
}

fn granted(site: &Site, salloc: &str, constraint: &str) -> BTreeSet<&'static str> {
    let is_granted = |node: &&str| {
        let call = site.run(&format!("{salloc} -Q -I -N1 -w {node} -C '{constraint}' true"));
        if !call.status.success() {
            let answers = ["configuration is not available", "Invalid feature specification"];
            assert!(answers.iter().any(|answer| call.stderr.contains(answer)), "{}", call.stderr);
        }
        call.status.success()
    };
    NODES.into_iter().filter(is_granted).collect()
}

#[test]
fn merged_constraints() {
    let (site, mut random) = (site(), Rng::with_seed(16259));
    site.install(&profile("slurm"));
    let mut alone = BTreeMap::new();
    let (mut judged, mut refused, mut with_nodes) = (0, 0, 0);
    let pairs = std::env::var("CONSTRAINT_PAIRS").map_or(200, |count| count.parse().unwrap());
    while judged < pairs {
        let ours = match judged {
            0 => "[intel14|intel16|intel18|(amr|acm)|nvf|nal|nif]".into(),
            _ => expression(&mut random),
        };
        site.write("profile.toml", &format!("{}submit.constraint = '{ours}'", profile("slurm")));
        for _ in 0..5 {
            let theirs = users_expression(&mut random);
            let pair = format!("the site's {ours} and the user's {theirs}");
            if !site.run(&format!("hpcshim explain -p links salloc -C '{theirs}'")).status.success()
            {
                assert!(
                    pair.contains('*') || pair.matches('[').count() == 2,
                    "{pair} were refused"
                );
                refused += 1;
                continue;
            }
            // The controller would misread the site's own bracket behind a feature (bug 16259).
            let in_order = ours
                .split_once("&[")
                .map_or(ours.clone(), |(feature, rest)| format!("[{rest}&{feature}"));
            let [first, second] = [&in_order, &theirs].map(|side| {
                alone
                    .entry(side.clone())
                    .or_insert_with(|| granted(&site, &by_hand("salloc"), side))
                    .clone()
            });
            let merged = granted(&site, "links/salloc", &theirs);
            assert_eq!(merged, &first & &second, "{pair}");
            judged += 1;
            with_nodes += usize::from(!merged.is_empty());
        }
    }
    eprintln!("{judged} pairs judged, {with_nodes} of them with nodes; {refused} refused");
    assert!(with_nodes * 4 > judged);
}
