//! The evaluator has the user's request parsed once, however many rules test it or add to it.

use std::ffi::CString;

use fastrand::Rng;
use hpcshim::base::bytes::Word;
use hpcshim::base::environment::Environment;
use hpcshim::base::error::Result;
use hpcshim::base::source::{Origin, Source};
use hpcshim::grammar::{ClientContext, JobGrammar, ParseError, Scripts};
use hpcshim::job::{Facts, Request};
use hpcshim::plan::ProcessCaller;
use hpcshim::policy::{Call, CallSource, HookOutput, Need, evaluate};
use hpcshim::profile::{Hook, Settings};

use super::generated::DIALECTS;

#[derive(Default)]
struct CountingSource {
    parse_count: usize,
}

impl<'p> CallSource<'p> for CountingSource {
    fn parse(
        &mut self,
        grammar: &dyn JobGrammar,
        words: &[Word],
        settings: &Settings<'p>,
        env: &Environment,
        _: Need,
    ) -> Result<Request, ParseError> {
        self.parse_count += 1;
        grammar.parse(words, &ClientContext::without_files(env, settings), &mut Scripts::default())
    }

    fn run_hook(&mut self, _: &Hook, _: Origin<'p>, _: &[Facts]) -> Result<Option<HookOutput<'p>>> {
        unreachable!("no generated rule has a hook")
    }
}

#[test]
fn with_rules_args_variables_and_a_log() {
    let mut accepted_count = 0;
    for (dialect, seed) in DIALECTS.iter().flat_map(|it| (0..500).map(move |seed| (it, seed))) {
        let mut random = Rng::with_seed(seed);
        let (request, policy) = (dialect.request(&mut random), dialect.policy(&mut random));
        let text = format!("log.file = '/calls'\n{}", policy.text(dialect, None));
        let variables = request.variables.iter().map(|(name, value)| format!("{name}={value}"));
        let variables: Vec<_> = variables.map(|entry| CString::new(entry).unwrap()).collect();
        let variables: Vec<_> = variables.iter().map(CString::as_c_str).collect();
        let args: Vec<_> = request.args.iter().map(String::as_bytes).collect();
        let env = Environment::new(&variables);
        let call = Call::new(dialect.command.as_bytes(), &args, &env);

        let file = Source::new("/profile.toml".into(), text.clone());
        let profile = call.read_profile(&file).unwrap();
        let settings = profile.settings(call.command);
        let (rules, mut source) = (settings.parsed_rules(), CountingSource::default());
        let caller = ProcessCaller::new(call);
        let evaluation = evaluate(&profile, settings.into(), &rules, call, &caller, &mut source);
        accepted_count += usize::from(evaluation.verdict.is_ok());
        // Grid Engine's `-clear` takes back `-b y` and `-C`, and so changes what there is to parse.
        let most = 1 + text.matches("-clear").count();
        assert!((1..=most).contains(&source.parse_count), "{:?}\n{text}", request.args);
    }
    assert!(accepted_count > 2000, "a call that is refused early has no chance of a second parse");
}
