//! Prints how the cases fared, for people and as JSON.

use serde_json::json;

use super::result::{CaseResult, NamedPlace};
use crate::admin::output::{BAD, FAINT, GOOD, Report, count, paint};
use crate::base::bytes::show;

pub fn text(results: &[CaseResult], unreached: &[NamedPlace]) -> Report {
    let verdict = |is_fine| if is_fine { paint(GOOD, "ok") } else { paint(BAD, "FAILED") };
    let mut lines = vec![format!("running {}", count(results.len(), "test"))];
    for result in results {
        let name = result.case.name.as_deref().unwrap_or_default();
        lines.push(format!("test {} ... {}", show(name.as_bytes()), verdict(result.has_passed())));
    }
    let failed: Vec<_> = results.iter().filter(|result| !result.has_passed()).collect();
    lines.extend(failed.iter().flat_map(|result| failure_lines(result)));

    let (passed, failed) = (results.len() - failed.len(), failed.len());
    lines
        .push(format!("\ntest result: {}. {passed} passed; {failed} failed", verdict(failed == 0)));
    if !unreached.is_empty() {
        lines.push(format!("\nno case reached {}:", count(unreached.len(), "rule")));
        lines.extend(unreached.iter().map(|rule| format!("    {}", rule.label())));
    }
    Report::lines(&lines)
}

fn failure_lines(result: &CaseResult) -> Vec<String> {
    let line = |title: &str, text: &str| {
        format!("{} {}", paint(FAINT, format!("{title:8}")), text.replace('\n', "\n         "))
    };
    let run = show(result.run.as_bytes()).to_string();
    let mut lines = vec![format!("\n---- {} ----", result.case.label()), line("run", &run)];
    for failure in &result.failures {
        lines.extend([line("expected", &failure.expected), line("happened", &failure.happened)]);
    }
    let rules: Vec<_> =
        result.rules.iter().map(|it| format!("{}: {}", it.rule.label(), it.text)).collect();
    lines.push(line(
        "rules",
        &if rules.is_empty() { "none acted".into() } else { rules.join("\n") },
    ));
    lines
}

pub fn json(results: &[CaseResult], unreached: &[NamedPlace]) -> Report {
    let passed = results.iter().filter(|result| result.has_passed()).count();
    Report::json(&json!({
        "ok": passed == results.len(),
        "passed": passed,
        "failed": results.len() - passed,
        "tests": results,
        "unreached": unreached,
    }))
}
