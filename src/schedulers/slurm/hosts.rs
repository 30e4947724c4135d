//! Finds the hosts that a request names: in a list such as `a1,b[01-04,7]`, or in a file.

use std::rc::Rc;

use crate::base::bytes::{Bytes, Word};
use crate::grammar::ClientContext;
use crate::job::{JobOption, JobOptions, Parsed, Request, Unreadable, ValueSource};

/// The variable that names a file with a host for each task. It has no option, so its name is also
/// its key.
pub const VARIABLE: &str = "SLURM_HOSTFILE";
/// A file's hosts are kept among the request's options, under this prefix and the file's name. So
/// the log has them, and nothing but the parser reads a file.
const FILE_PREFIX: &[u8] = b"hosts in ";
/// The most hosts that a list may expand to, which is what Slurm allows in one range.
const MAX_HOSTS: usize = 1 << 16;
const MAX_LIST_BYTES: usize = 1 << 20;

/// The hosts that a component must run on.
pub struct Hosts {
    /// The names in their order, with any repetitions.
    pub names: Vec<Word>,
    /// Whether each name stands for one task, as under `--distribution=arbitrary`.
    pub is_one_per_task: bool,
}

/// Adds the hosts of each file that the request names and that can be read.
pub fn read_files(request: &mut Request, context: &ClientContext) {
    let typed = request.segments.iter().flat_map(|segment| segment.iter());
    let options = typed.chain(request.in_files.iter().flatten());
    let names = options.filter_map(|it| file_name(it)).chain(context.env.get(VARIABLE.as_bytes()));
    let mut names: Vec<_> = names.filter(|_| !context.is_remote()).collect();
    names.sort_unstable();
    names.dedup();
    let files = names.into_iter().filter_map(|name| {
        let (key, list) = ([FILE_PREFIX, name].concat(), as_list(&context.read_options(name))?);
        Some(Rc::new(JobOption::new(key, list, ValueSource::File("a file of hosts"))))
    });
    let files: Vec<_> = files.collect();
    if !files.is_empty() {
        Rc::make_mut(&mut request.in_files)[0].extend(files);
    }
}

/// Whether this entry lists the hosts of a file, rather than a real option.
pub fn is_file_content(option: &JobOption) -> bool {
    option.key.starts_with(FILE_PREFIX)
}

/// A list with a slash is the name of a file (common/proc_args.c, `verify_node_list`).
pub fn names_a_file(list: &[u8]) -> bool {
    list.contains(&b'/')
}

/// Returns the name of the file of hosts that an option names, if it names one.
pub fn file_name(option: &JobOption) -> Option<&[u8]> {
    let is_file = option.key == b"--nodefile"
        || option.key == b"--nodelist" && names_a_file(&option.value)
        || option.key == VARIABLE.as_bytes();
    is_file.then_some(&option.value)
}

/// Joins the lines of a file, without their comments (api/allocate.c, `slurm_read_hostfile`).
/// Returns `None` for anything but names of hosts, so that no other file's text reaches the log.
fn as_list(content: &[u8]) -> Option<Word> {
    let lines = content.fields(b'\n').filter_map(|line| line.fields(b'#').next());
    let list = lines.flat_map(Bytes::words).collect::<Vec<_>>().join(&b',');
    let is_plain =
        (1..=MAX_LIST_BYTES).contains(&list.len()) && list.is_alphanumeric_or(b"-_.,[]*");
    is_plain.then_some(list)
}

/// Returns the hosts that the options require. `--nodefile` overrides `--nodelist`, and either
/// overrides the variable (common/slurm_opt.c, `_validate_nodelist`).
pub fn required(options: &JobOptions) -> Parsed<Hosts> {
    let sources = ["--nodefile", "--nodelist", VARIABLE].map(|key| options.get(key));
    let Some(option) = sources.into_iter().flatten().find(|it| !it.value.is_empty()) else {
        return Ok(None);
    };
    let list = match file_name(option) {
        None => &option.value[..],
        Some(name) => options.value([FILE_PREFIX, name].concat()).ok_or_else(|| {
            Unreadable::because(option, "names a file whose hosts hpcshim cannot read")
        })?,
    };
    // In a file, `a*2` is `a,a`. But newer releases drop such an entry from a --nodefile.
    let names = expand_with(list, option.key != b"--nodefile");
    Ok(Some(Hosts {
        names: names.ok_or_else(|| Unreadable::spelling_of(option))?,
        is_one_per_task: option.key == VARIABLE.as_bytes() || is_arbitrary(options),
    }))
}

/// `hostfile` is another name for `arbitrary` (common/proc_args.c, `_parse_dist_base`).
fn is_arbitrary(options: &JobOptions) -> bool {
    let distribution = options.value("--distribution").unwrap_or_default().to_ascii_lowercase();
    distribution.fields(b',').next().is_some_and(|it| it.is_one_of("arbitrary hostfile"))
}

/// Returns the names in a list (common/hostlist.c, `_hostlist_create_bracketed`).
pub fn expand(list: &[u8]) -> Option<Vec<Word>> {
    expand_with(list, true)
}

fn expand_with(list: &[u8], keeps_repeated: bool) -> Option<Vec<Word>> {
    // Braces name a part of the network's topology, whose hosts only the controller knows.
    if list.contains(&b'{') || names_a_file(list) {
        return None;
    }
    let (mut names, mut bytes) = (Vec::new(), 0);
    for entry in entries(list) {
        let (pattern, times) = match entry.cut(b'*') {
            Some(_) if !keeps_repeated => continue,
            Some((pattern, times)) => (pattern, times.number()?),
            None => (entry, 1_usize),
        };
        for name in expand_pattern(pattern)? {
            bytes = name.len().saturating_mul(times).saturating_add(bytes);
            if times > MAX_HOSTS - names.len() || bytes > 8 * MAX_LIST_BYTES {
                return None;
            }
            names.extend(std::iter::repeat_n(name, times));
        }
    }
    Some(names)
}

/// Splits a list at the commas and blanks that are outside brackets.
pub fn entries(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut is_inside = false;
    let parts = list.split(move |&byte| {
        is_inside = byte == b'[' || is_inside && byte != b']';
        !is_inside && (byte == b',' || byte.is_ascii_whitespace())
    });
    parts.filter(|entry| !entry.is_empty())
}

/// Expands one entry such as `r[1-2]n[08-10]`. A range's numbers are as wide as its first.
fn expand_pattern(pattern: &[u8]) -> Option<Vec<Word>> {
    // No host has a longer name, and the limit bounds the memory that a range can take.
    const MAX_NAME: usize = 255;
    let mut parts = pattern.fields(b'[');
    let mut names = vec![parts.next()?.to_vec()];
    for part in parts {
        let (ranges, suffix) = part.cut(b']')?;
        let mut longer = Vec::new();
        for name in &names {
            for range in ranges.fields(b',') {
                let (first, last) = range.cut(b'-').unwrap_or((range, range));
                let width = first.len();
                for number in first.number::<u64>()?..=last.number()? {
                    if longer.len() == MAX_HOSTS || name.len() + width + suffix.len() > MAX_NAME {
                        return None;
                    }
                    longer.push([name, format!("{number:0width$}").as_bytes(), suffix].concat());
                }
            }
        }
        names = longer;
    }
    Some(names)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::bytes::lossy;

    #[test]
    fn a_list_expands_to_its_names() {
        let cases = [
            ("a", Some("a")),
            (",a  b,", Some("a b")),
            ("a,b[08-10,7]x", Some("a b08x b09x b10x b7x")),
            ("r[1-2]n[1-2]", Some("r1n1 r1n2 r2n1 r2n2")),
            ("a*2,b", Some("a a b")),
            ("a[1", None),
            ("a[1-9999999999]", None),
            ("a*9999999999", None),
            ("switch{s1}", None),
        ];
        for (list, expected) in cases {
            let names = expand(list.as_bytes()).map(|names| lossy(&names.join(&b' ')));
            assert_eq!(names.as_deref(), expected, "{list}");
        }
    }
}
