//! What the evaluator learns of a case. All of it comes from the case, and none from this process.

use std::rc::Rc;

use super::case::Case;
use crate::base::bytes::{Bytes, Word};
use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::base::source::Origin;
use crate::grammar::{ClientContext, JobGrammar, ParseError, Scripts};
use crate::job::{Caller, Facts, Forwarding, Reasons, Request};
use crate::plan::edits::Edits;
use crate::plan::forward;
use crate::policy::variables::client_environment;
use crate::policy::{Call, CallSource, HookOutput, Need, Role};
use crate::profile::fact::{Fact, FactValue};
use crate::profile::{Expander, Hook, Settings};
use crate::server::{EMPTY_SCRIPT, RuleHookRunner};

/// The `Caller` that a case describes.
pub struct CaseCaller<'c> {
    pub case: &'c Case<'c>,
    /// The expander over the case's variables.
    pub expander: Expander<'c>,
}

/// The `CallSource` for one case. Apart from the case's script, every file of the client is empty.
pub struct CaseSource<'s, 'p> {
    caller: &'s CaseCaller<'p>,
    call: Call<'p>,
    pub hooks: RuleHookRunner<'p>,
    scripts: Scripts,
    /// Why the last parse gave no request, if it gave none.
    pub parse_error: Option<ParseError>,
}

/// Returns a reader that finds the case's script under any name.
pub fn scripts_of(case: &Case) -> Scripts {
    Scripts::given(Rc::new(case.script.unwrap_or(EMPTY_SCRIPT).into()))
}

impl Caller for CaseCaller<'_> {
    fn fact(&self, fact: Fact) -> Option<FactValue> {
        let case = self.case;
        Some(match fact {
            Fact::Command => FactValue::Text(case.words[0].file_name().to_vec()),
            Fact::Env(name) => FactValue::Text(case.env.get(name.as_bytes())?.to_vec()),
            Fact::Terminal => FactValue::Switch(case.has_terminal),
            Fact::Cwd => FactValue::Text(case.cwd.clone()),
            Fact::Host => FactValue::Text(case.host.into()),
            Fact::User => FactValue::Text(case.user.into()),
            Fact::Group if !case.groups.is_empty() => FactValue::List(case.groups.clone()),
            Fact::Via | Fact::Modifies => return None,
            Fact::Group | Fact::Submits | Fact::Job(_) | Fact::Expression(_) => return None,
        })
    }

    fn current_directory(&self) -> Option<Word> {
        Some(self.case.cwd.clone())
    }

    fn home(&self) -> Option<Word> {
        self.case.env.get_nonempty(b"HOME").map(<[u8]>::to_vec)
    }

    fn expander(&self) -> &Expander<'_> {
        &self.expander
    }
}

impl<'s, 'p> CaseSource<'s, 'p> {
    pub fn new(caller: &'s CaseCaller<'p>, call: Call<'p>, hooks: RuleHookRunner<'p>) -> Self {
        Self { caller, call, hooks, scripts: scripts_of(caller.case), parse_error: None }
    }
}

impl<'p> CallSource<'p> for CaseSource<'_, 'p> {
    fn parse(
        &mut self,
        grammar: &dyn JobGrammar,
        words: &[Word],
        settings: &Settings<'p>,
        _: &Environment,
        _: Need,
    ) -> Result<Request, ParseError> {
        let env = client_environment(settings, self.call, &self.caller.expander, &|_| true)?;
        let scripts = &mut self.scripts;
        scripts.state = Default::default();
        let parsed = grammar.parse(words, &ClientContext::without_files(&env, settings), scripts);
        self.parse_error = parsed.as_ref().err().cloned();
        Ok(Request { script: scripts.state, script_content: scripts.content(), ..parsed? })
    }

    fn run_hook(
        &mut self,
        hook: &Hook,
        at: Origin<'p>,
        components: &[Facts],
    ) -> Result<Option<HookOutput<'p>>> {
        let script = self.scripts.text()?;
        self.hooks.run(hook, at, components, script.as_deref().map(Word::as_slice))
    }

    /// Works out the forwarded variables as the planner does, but needs no program and no library.
    fn prepare(
        &mut self,
        settings: &Settings<'p>,
        role: Role,
        reasons: &mut Reasons<'p>,
    ) -> Result<Forwarding<'p>> {
        if self.call.is_bypassed() {
            return Ok(Forwarding::default());
        }
        let (edits, mut env) =
            (Edits::new(settings, &self.caller.expander)?, self.call.env.clone());
        edits.apply(&mut env, false, reasons);
        match role.launcher {
            Some(_) => forward::forwarding(settings, role, &edits, &env),
            None => Ok(Forwarding::default()),
        }
    }
}
