//! The fuzzer's seeds, and every input with which it has found a fault.

#[path = "../../../fuzz/properties/mod.rs"]
mod properties;

use crate::support::checkout;

#[test]
fn each_case_keeps_its_property() {
    let scratch = tempfile::tempdir().unwrap();
    let mut cases = 0;
    for entry in walkdir::WalkDir::new(checkout().join("fuzz/cases")).min_depth(2) {
        let path = entry.unwrap().into_path();
        let property = path.parent().unwrap().file_name().unwrap().to_str().unwrap();
        eprintln!("{}", path.display());
        properties::check(property, &std::fs::read(&path).unwrap(), scratch.path());
        cases += 1;
    }
    assert!(cases > 10);
}
