//! What a wrapped call costs, beside the wrappers that sites write. Start it with `benches/run`.

#[path = "../../tests/support/mod.rs"]
mod support;

mod cases;
mod controller;
mod doctor;
mod growth;
mod measure;
mod real_clients;
mod replay;

use std::path::Path;

use measure::Cost;
use support::Site;

fn main() {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["controller", binary, rounds] => {
            let prefix = std::env::var("LAB_PREFIX").expect("this needs tests/lab/slurm-lab");
            controller::compare(Path::new(binary), &prefix, rounds.parse().unwrap());
        }
        [musl, default, rounds] => compare_wrappers(musl, default, rounds.parse().unwrap()),
        _ => eprintln!("Use benches/run."),
    }
}

fn compare_wrappers(musl: &str, default: &str, rounds: usize) {
    let mut site = Site::new();
    site.copy_program(Path::new(musl), "musl/hpcshim");
    site.copy_program(Path::new(default), "default/hpcshim");
    site.copy_program(Path::new(musl), "disk/hpcshim");
    let mut on_disk = vec![site.path("disk/hpcshim")];
    if let Some(baseline) = std::env::var_os("HPCSHIM_BASELINE") {
        site.copy_program(Path::new(&baseline), "baseline/hpcshim");
        site.copy_program(Path::new(&baseline), "baseline-disk/hpcshim");
        on_disk.push(site.path("baseline-disk/hpcshim"));
    }
    let cases = cases::all(&mut site);
    on_disk.iter().for_each(|binary| measure::drop_from_cache(binary));
    let costs = measure::costs(&site, &cases, rounds);
    let cost =
        |name: &str| cases.iter().position(|case| case.name == name).map(|index| &costs[index]);

    println!(
        "| Wrapper | Overhead, µs | Against the C wrapper | System calls | Page faults | \
            Peak memory, KiB |"
    );
    println!("| --- | ---: | ---: | ---: | ---: | ---: |");
    let c_wrapper = cost(cases::C).unwrap().overhead;
    for (case, Cost { overhead, system_calls, page_faults, peak_memory }) in
        cases.iter().zip(&costs).skip(1)
    {
        let ratio = overhead / c_wrapper;
        println!(
            "| {} | {overhead:.0} | {ratio:.2} | {system_calls} | {page_faults} | {peak_memory} |",
            case.name
        );
    }

    println!("\n| Overhead of | Against | Ratio | Target |\n| --- | --- | ---: | ---: |");
    for (name, other, target) in cases::BASELINE_TARGETS.into_iter().chain(cases::TARGETS) {
        if let (Some(cost), Some(other_cost)) = (cost(name), cost(other)) {
            println!(
                "| {name} | {other} | {:.3} | at most {target} |",
                cost.overhead / other_cost.overhead
            );
        }
    }
    let logging = cost(cases::LOGGED).unwrap().overhead - cost(cases::MUSL).unwrap().overhead;
    println!("| what a log file adds | {} | {:.3} | at most 0.15 |", cases::C, logging / c_wrapper);

    let peak = cases::NAMED.map(|name| cost(name).unwrap().peak_memory).into_iter().max().unwrap();
    println!("| peak memory with a named script | 1 MB | {:.3} | under 1 |", peak as f64 * 1024e-6);

    growth::compare(&site, rounds.div_ceil(400));
    replay::compare(&site, rounds / 2);
    if let Ok(prefix) = std::env::var("LAB_PREFIX") {
        real_clients::compare(&site, &prefix, rounds);
        measure::use_all_cores();
        doctor::compare(&site, &prefix);
    }
}
