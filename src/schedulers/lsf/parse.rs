//! Parses a call of bsub into a request.

use std::rc::Rc;

use super::conf::Conf;
use super::semantics::Bsub;
use super::{directives, options};
use crate::base::bytes::Word;
use crate::grammar::secrets::{Secret, SecretFinder, SecretForm};
use crate::grammar::{ClientContext, JobGrammar, ParseError, Scripts, ValuePosition};
use crate::job::{JobKind, JobOption, Request, Segment, ValueSource};

/// The setting that makes bsub parse the directives of a script that is named on its command line.
const PARSE_SETTING: &str = "LSB_BSUB_PARSE_SCRIPT";

impl JobGrammar for Bsub {
    fn parse(
        &self,
        words: &[Word],
        context: &ClientContext,
        scripts: &mut Scripts,
    ) -> Result<Request, ParseError> {
        let conf = Conf::read(context);
        let (typed, end) = options::read_command_line(words, conf.is_volclava())?;

        // `bsub < job.sh` always parses the directives. `bsub job.sh` does so only on IBM's LSF,
        // under -Zs or `PARSE_SETTING`.
        let parse_setting = conf.get(PARSE_SETTING, context.env);
        let parses_named_script = typed.iter().any(|option| option.name == b"-Zs")
            || parse_setting.is_some_and(|value| matches!(value[..], [b'y' | b'Y', ..]));
        let mut depends_on = "LSF_ENVDIR LSB_BSUB_PARSE_SCRIPT";
        let script = match words[end..].iter().find(|word| *word != b"--") {
            None => match scripts.read_in_place(None, None, context) {
                Err(ParseError::MissingScript(_)) => Rc::default(),
                script => script?,
            },
            Some(name) if parses_named_script && !conf.is_volclava() => {
                depends_on = "LSF_ENVDIR LSB_BSUB_PARSE_SCRIPT PATH";
                context.read_options(&context.search(name, b"")).into()
            }
            Some(_) => Rc::default(),
        };
        let directives = directives::read(&script);
        let in_script = options::read_directives(&directives, conf.is_volclava());

        let in_script_options = in_script
            .iter()
            .map(|it| JobOption::new(it.name, it.value, ValueSource::Directive(None)));
        let in_files = in_script_options.chain(conf.as_options()).map(Rc::new).collect();
        let options = typed.iter().map(|it| {
            let option = JobOption::new(it.name, it.value, ValueSource::CommandLine);
            (option, it.index, it.position.index)
        });
        let session = typed.iter().chain(&in_script).find(|option| option.name.starts_with(b"-I"));
        let kind = if session.is_some() { JobKind::Interactive } else { JobKind::Batch };
        Ok(Request {
            wants_terminal: session.is_some_and(|option| option.name != b"-I"),
            depends_on,
            ..Request::new(kind, vec![Segment::new(words, options, end)], vec![in_files])
        })
    }

    fn reads_site_config(&self) -> bool {
        true
    }

    fn affects_parsing(&self, option: &JobOption) -> bool {
        option.key == b"-Zs" || option.key.starts_with(b"-I")
    }
}

impl SecretFinder for Bsub {
    fn secret_at(&self, words: &[Word], index: usize) -> Option<Secret> {
        if !words[index].starts_with(b"-env") {
            return None;
        }
        // Any other word is a mistyped `-env`, such as `-env=A=1`, and contains the list itself.
        let option = options::read_one(words, index, false).ok()?;
        let position = option.map_or(ValuePosition::whole(index), |it| it.position);
        Some(Secret { position, form: SecretForm::List })
    }
}

#[cfg(test)]
mod tests {
    use super::Bsub;
    use crate::grammar::testing::summary;

    #[test]
    fn a_named_scripts_directives_count_only_on_request() {
        let three = "#BSUB -odd -R 'rusage[mem=9:clc=3/job]'";
        let cases = [
            ("job", three, "Batch"),
            ("-Zs job", three, "Batch, 3 from a directive"),
            ("LSB_BSUB_PARSE_SCRIPT=Y job", three, "Batch, 3 from a directive"),
            ("-n4 -Rrusage[clc=1] -Zs job", three, "Batch, 1 from the command line"),
            ("-Zs job", "#BSUB -n 1 2\n#BSUB -R rusage[clc=3]", "Batch"),
            ("-R big -Zs job", three, "Batch"),
            ("-Zs job", "run\n#BSUB -R \\\n rusage[clc=3]", "Batch, 3 from a directive"),
            ("job -R rusage[clc=1]", "", "Batch"),
            ("-Is bash", "", "Interactive"),
            ("-nx job", "", "unknown -nx"),
            ("-pack job", "", "Ambiguous"),
            ("-V", "", "Rejected"),
        ];
        for (line, script, expected) in cases {
            assert_eq!(summary(&Bsub, line, script), expected, "{line}");
        }
    }
}
