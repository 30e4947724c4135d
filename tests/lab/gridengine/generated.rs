//! Generated requests go to qsub directly and through a link. The jobs differ only by the licence
//! and the forwarded variables.

use fastrand::Rng;

use super::record::Record;
use super::request::{Request, id_and_warnings};
use crate::requests_to_generate;

/// For the command line, for directives and for files alike.
const OPTIONS: &[&str] = &[
    "-l clcgridworker=0",
    "-l clcgridworker=1",
    "-l clcgridworker=2",
    "-l clcgridworker=2.0",
    "-l clcgridworker=0x2",
    "-l clcgridworker=+2,h_rt=5",
    "-l clcgridworker=0.5",
    "-l clcgridworker",
    "-l 'h_rt=7 clcgridworker=2'",
    "-l clcgw=2",
    "-l arch=x",
    "-soft",
    "-hard",
    "-soft -l arch=y",
    "-clear",
    "-N name",
    "-A -l",
    "-j y",
    "-cwd",
    "-b n",
    "-v A=1",
    "-v F=/mine",
    "-v A=2,F=/a:/b",
    "-v W=mine",
    "-V",
    "-@ more",
];

/// What the rules must make of the job that the direct call gave.
fn with_rules(Record(mut job): Record) -> Record {
    let asks_for_enough = |count: &String| count.parse::<f64>().unwrap() >= 1.0;
    if !job.get("l clcgridworker").is_some_and(asks_for_enough) {
        job.insert("l clcgridworker".into(), "1".into());
    }
    let forwarded = job.get("v F").map_or("/site".into(), |own| format!("/site:{own}"));
    job.insert("v F".into(), forwarded);
    if job.contains_key("v HOME") {
        job.entry("v W".into()).or_insert("site".into());
    }
    Record(job)
}

#[test]
fn generated_requests() {
    let site = super::site("forward = 'F'\nenv.F.prepend = '/site'\nenv.W = 'site'");
    let (mut random, requests, mut accepted) = (Rng::with_seed(819), requests_to_generate(), 0);
    for _ in 0..requests {
        let option = |random: &mut Rng| random.choice(OPTIONS).unwrap().to_string();
        let request = Request::generate(&site, &mut random, option);
        let (direct, wrapped) = (request.direct(&site, "-h"), request.wrapped(&site, "-h"));
        assert_eq!(wrapped.status, direct.status, "{request}\n{}{}", direct.stderr, wrapped.stderr);
        if !direct.status.success() {
            continue;
        }
        let [theirs, ours] = [&direct, &wrapped].map(id_and_warnings);
        assert_eq!((ours.1, &wrapped.stderr), (theirs.1, &direct.stderr), "{request}");
        let expected = with_rules(Record::take(&site, theirs.0));
        assert_eq!(Record::take(&site, ours.0).differences(&expected), [""; 0], "{request}");
        accepted += 1;
    }
    eprintln!("{accepted} of {requests} requests were accepted");
    assert!(accepted * 2 > requests);
}
