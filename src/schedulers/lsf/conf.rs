//! Reads lsf.conf, which says whose bsub this is and what unit a bare size has.
//!
//! The parser stores both findings among the request's options. So the log records them too, and
//! `replay` needs no file.

use std::path::PathBuf;

use crate::base::bytes::{Bytes, Word, assignment, path_bytes};
use crate::base::environment::Environment;
use crate::base::units::{self, KIB, MIB};
use crate::grammar::ClientContext;
use crate::job::{JobOption, JobOptions, ValueSource};

/// The setting that gives the unit of a bare size, and its key among the options.
const UNIT: &str = "LSF_UNIT_FOR_LIMITS";
/// The keys of the two variables that stand in for the settings of the same names.
pub const UNIT_VARIABLE: &str = "$LSF_UNIT_FOR_LIMITS";
pub const VERSION_VARIABLE: &str = "$LSF_VERSION";
/// The key that records what is known of lsf.conf. Its value is `VOLCLAVA`, `UNRECOGNISED` or
/// `UNREADABLE`. The key is absent if the installation is taken for IBM's LSF.
const ORIGIN: &str = "lsf.conf";
const VOLCLAVA: &[u8] = b"volclava";
const UNRECOGNISED: &[u8] = b"unrecognised";
const UNREADABLE: &[u8] = b"unreadable";
/// The names of `stand_ins`. No shell can export such a name, so no user has one by chance.
const ORIGIN_STAND_IN: &[u8] = b"file:lsf.conf";
const UNIT_STAND_IN: &[u8] = b"file:LSF_UNIT_FOR_LIMITS";

/// The implementation of LSF that is installed.
#[derive(Clone, Copy, PartialEq)]
pub enum Product {
    Ibm,
    /// volclava, or OpenLava from which it descends.
    Volclava,
    Unknown,
}

/// The text of lsf.conf, which is empty if the file cannot be read.
pub struct Conf {
    pub text: Word,
    /// The value that the request gets under the key `ORIGIN`, which is `None` for IBM's LSF.
    origin: Option<&'static [u8]>,
}

impl Conf {
    /// Reads lsf.conf and works out which product it belongs to. IBM's installer writes
    /// `LSF_VERSION` and `LSF_TOP` into the file. volclava's installer writes its own name in the
    /// heading, and puts `volclava.sh` beside the file.
    pub fn read(context: &ClientContext) -> Self {
        if !context.reads_files {
            return Self::from_stand_ins(context.env);
        }
        let path = path(context.env);
        let text = context.read_options(path_bytes(&path));
        let is_ibms = || ["LSF_VERSION", "LSF_TOP"].iter().any(|it| setting(it, &text).is_some());
        let is_signed_by = |name: &&str| {
            let script = path.with_file_name(format!("{name}.sh"));
            text.find(name.as_bytes()).is_some() || context.resolve(path_bytes(&script)).exists()
        };
        let has_no_lsf = || !context.is_remote() && is_absent(context.env);
        let origin = if is_ibms() || text.is_empty() && has_no_lsf() {
            None
        } else if text.is_empty() {
            Some(UNREADABLE)
        } else if ["volclava", "openlava"].iter().any(is_signed_by) {
            Some(VOLCLAVA)
        } else {
            Some(UNRECOGNISED)
        };
        Self { text, origin }
    }

    /// Reads the lsf.conf of a client that runs here with this environment.
    pub fn of_this_host(env: &Environment) -> Self {
        let (program, site_options) = (Some(&b""[..]), &[]);
        Self::read(&ClientContext {
            env,
            program,
            directory: None,
            reads_files: true,
            site_options,
        })
    }

    /// Returns what the variables of `stand_ins` say. Without them, IBM's defaults apply.
    fn from_stand_ins(env: &Environment) -> Self {
        let text = env.get(UNIT_STAND_IN).map(|unit| assignment(UNIT.as_bytes(), unit));
        let mut origins = [VOLCLAVA, UNRECOGNISED, UNREADABLE].into_iter();
        let origin = origins.find(|&origin| env.get(ORIGIN_STAND_IN) == Some(origin));
        Self { text: text.unwrap_or_default(), origin }
    }

    pub fn is_volclava(&self) -> bool {
        self.origin == Some(VOLCLAVA)
    }

    /// Returns a setting as a client sees it: a variable of the same name overrides the file.
    pub fn get(&self, name: &str, env: &Environment) -> Option<Word> {
        env.get(name.as_bytes()).map(Word::from).or_else(|| setting(name, &self.text))
    }

    /// Returns the file's origin and unit as options, for the parser to store in the request.
    pub fn as_options(&self) -> impl Iterator<Item = JobOption> {
        let entries = [(ORIGIN, self.origin.map(Word::from)), (UNIT, setting(UNIT, &self.text))];
        let source = || ValueSource::File("lsf.conf");
        entries.into_iter().filter_map(move |(key, it)| Some(JobOption::new(key, it?, source())))
    }
}

/// Returns the variables that stand in for lsf.conf when an esub's job is parsed, which is done
/// without reading a file. `options` must include those of `Conf::as_options`.
pub fn stand_ins(options: &JobOptions) -> Vec<(Word, Word)> {
    let with_value = |(name, key): (&[u8], _)| Some((name.into(), options.get(key)?.value.clone()));
    [(ORIGIN_STAND_IN, ORIGIN), (UNIT_STAND_IN, UNIT)].into_iter().filter_map(with_value).collect()
}

pub fn path(env: &Environment) -> PathBuf {
    env.get_nonempty(b"LSF_ENVDIR").unwrap_or(b"/etc").as_path().join("lsf.conf")
}

/// Whether LSF_ENVDIR is unset or empty, and /etc has no lsf.conf. No client on this machine could
/// then start, so the call is only being explained, and is read with the defaults of IBM's LSF.
pub fn is_absent(env: &Environment) -> bool {
    env.get_nonempty(b"LSF_ENVDIR").is_none() && !path(env).exists()
}

/// Returns the last value of a setting in the text of lsf.conf.
///
/// As in `NAME="a # b"  # note`, a value may stand in double quotes, outside which `#` begins a
/// comment. A backslash continues a line (volclava's lsf/lib/lib.words.c, `getNextLineD_`).
pub fn setting(name: &str, conf: &[u8]) -> Option<Word> {
    let (mut lines, mut found) = (conf.fields(b'\n'), None);
    while let Some(first) = lines.next() {
        let is_wanted = first.cut(b'=').is_some_and(|it| it.0.trim_ascii() == name.as_bytes());
        if !is_wanted && !first.ends_with(b"\\") {
            continue;
        }
        let mut line = first.to_vec();
        while without_comment(&line).ends_with(b"\\") && line.ends_with(b"\\") {
            line.pop();
            line.push(b' ');
            line.extend_from_slice(lines.next().unwrap_or_default());
        }
        if let Some((_, value)) = without_comment(&line).cut(b'=').filter(|_| is_wanted) {
            let unquoted: Word = value.iter().copied().filter(|&byte| byte != b'"').collect();
            found = Some(unquoted.trim_ascii().to_vec());
        }
    }
    found
}

fn without_comment(line: &[u8]) -> &[u8] {
    let mut is_quoted = false;
    let begins_comment = |&byte: &u8| {
        is_quoted ^= byte == b'"';
        byte == b'#' && !is_quoted
    };
    &line[..line.iter().position(begins_comment).unwrap_or(line.len())]
}

/// Whether a key among the options describes the installation, rather than a resource of the job.
pub fn is_setting(key: &[u8]) -> bool {
    [UNIT, UNIT_VARIABLE, VERSION_VARIABLE, ORIGIN].iter().any(|it| it.as_bytes() == key)
}

pub fn product(options: &JobOptions) -> Product {
    match options.value(ORIGIN) {
        Some(VOLCLAVA) => Product::Volclava,
        Some(_) if options.value(VERSION_VARIABLE).is_none() => Product::Unknown,
        _ => Product::Ibm,
    }
}

pub fn is_volclava(options: &JobOptions) -> bool {
    product(options) == Product::Volclava
}

/// Returns the bytes in the unit of a limit such as `-M 4`, if that unit is known. bsub itself
/// converts a limit, so the variable overrides lsf.conf (lsbatch/lib/lsb.sub.c, `getCommonParams`).
pub fn limit_unit(options: &JobOptions) -> Option<f64> {
    match (options.value(UNIT_VARIABLE).or(options.value(UNIT)), product(options)) {
        (Some(name), product) => unit_named(name, product),
        (None, Product::Volclava) => Some(MIB),
        (None, Product::Ibm) if options.value(ORIGIN) != Some(UNREADABLE) => Some(KIB),
        (None, _) => None,
    }
}

/// Returns the bytes in the unit of `rusage[mem=4]`, if that unit is known. The server converts
/// such an amount, so the variable counts only in place of an lsf.conf that cannot be read.
pub fn rusage_unit(options: &JobOptions) -> Option<f64> {
    let name = match options.value(ORIGIN) {
        Some(UNREADABLE) => options.value(UNIT_VARIABLE)?,
        _ => options.value(UNIT).unwrap_or(b"MB"),
    };
    let product = product(options);
    let mut unit = unit_named(name, product)?;
    // In volclava's `rusage`, a GB is 1000 MB (lsf/intlib/resreq.c, `parseUsage`).
    let mut scale = 1.0;
    while product == Product::Volclava && unit > MIB {
        (unit, scale) = (unit / KIB, scale * 1000.0);
    }
    Some(unit * scale)
}

/// Returns the bytes in a unit such as `GB`. volclava treats `KB`, and any name that it does not
/// know, as `MB` (`setUnitForLimits`).
fn unit_named(name: &[u8], product: Product) -> Option<f64> {
    let unit = units::size_unit(name).filter(|&unit| unit >= KIB && name.len() <= 2);
    if product == Product::Volclava { Some(unit.unwrap_or(MIB).max(MIB)) } else { unit }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_setting_is_read_as_the_clients_read_it() {
        let cases = [
            ("A=GB  # a comment", Some("GB")),
            ("A=GB#MB", Some("GB")),
            (" A=\"a # b\" # c\r\n", Some("a # b")),
            ("A=MB\nA=GB\n#A=TB\nAA=PB", Some("GB")),
            ("A=\"a\\\nb\"", Some("a b")),
            ("B=\"a \\\nA=b\"", None),
            ("# a \\\nA=b", Some("b")),
            ("A=", Some("")),
        ];
        for (text, value) in cases {
            let found = super::setting("A", text.as_bytes());
            assert_eq!(found.as_deref(), value.map(str::as_bytes), "{text}");
        }
    }
}
