//! Grid Engine's qsub, qrsh, qsh and qlogin.
//!
//! The last request for a resource wins, so the rules go behind the user's options.

mod request;

use std::path::Path;

use super::forward::variable_name;
use super::{Forwarded, Launch, License, Patch, Rules, Unread, Work};
use crate::base::bytes::{Bytes, Word, path_bytes};
use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::preset::Grammar;
use request::{Request, Resource};

pub fn cell<'e>(env: &'e Environment) -> &'e Path {
    env.get_nonempty(b"SGE_CELL").unwrap_or(b"default").as_path()
}

#[inline(never)]
pub(super) fn apply<'a>(
    grammar: Grammar,
    args: &[Word],
    launch: &mut Launch<'a, '_>,
    rules: &Rules<'a>,
) -> Result<Patch> {
    let mut patch = Patch::default();
    let is_batch = grammar == Grammar::GridEngineBatch;
    // The command line is read twice: it says where the script is, and then it overrides it.
    let (first, end) = match read(args, launch, None) {
        Ok((request, _)) if request.creates_no_job => return Ok(patch),
        Ok(read) => read,
        Err(why) => return launch.unread(why, rules).map(|()| patch),
    };
    let operand = args.get(end).filter(|word| *word != b"--").map(Word::as_slice);
    let mut request = first;
    if !request.is_binary.unwrap_or(!is_batch) && (is_batch || operand.is_some()) {
        let Some(script) = launch.read_script_in_place(operand)? else { return Ok(patch) };
        let prefix = request.prefix.take().unwrap_or(b"#$".to_vec());
        if let Ok((again, _)) =
            read(args, launch, Some((&script[..], &prefix[..])).filter(|_| !prefix.is_empty()))
        {
            request = again;
        }
    }

    launch.outcome.work = if is_batch {
        Work::Batch
    } else {
        Work::Interactive { asks_for_terminal: operand.is_none() || request.wants_terminal }
    };
    launch.outcome.exports.all = request.exports_all;
    launch.export_named(&request.variables);
    // A login session takes no variables.
    if is_batch || operand.is_some() {
        let words = variable_words(&request, &launch.forwarded);
        if words.iter().any(|word| word.contains(&b',')) {
            launch.cannot_forward(
                "a merged value would hold a comma",
                "export that variable, and give -v its name alone",
            )?;
        } else if !words.is_empty() {
            patch.insert(end, [b"-v".to_vec(), words.join(&b',')]);
        }
        launch.note_forwarding("-v");
    }
    for license in &rules.licenses {
        let own = request.resources.iter().rfind(|resource| resource.name == license.name);
        let user = own.map(|own| (own.value.as_slice(), &own.from as _));
        launch.note(
            license.at,
            "licenses",
            user,
            &license.request(license.count),
            &requests_for(license, &request).join(&b','),
        );
    }
    let words = license_words(&request, rules);
    if !args[..end].ends_with(&words) {
        patch.insert(end, words);
    }
    Ok(patch)
}

/// Every source in the client's order, and the place behind the command line's last option.
fn read(
    args: &[Word],
    launch: &Launch,
    script: Option<(&[u8], &[u8])>,
) -> Result<(Request, usize), Unread> {
    let read_file = |name: &[u8]| launch.read_options(name);
    let below = |variable: &[u8], file: &Path| {
        launch.env.get_nonempty(variable).map(|directory| directory.as_path().join(file))
    };
    let files = [
        (
            below(b"SGE_ROOT", &cell(&launch.env).join("common/sge_request")),
            "the cell's sge_request",
        ),
        (below(b"HOME", Path::new(".sge_request")), "~/.sge_request"),
        (Some(".sge_request".into()), "./.sge_request"),
    ];
    let mut request = Request::default();
    for (path, from) in files {
        request.add_lines(
            &path.map(|path| read_file(path_bytes(&path))).unwrap_or_default(),
            b"",
            from,
            &read_file,
        );
    }
    if let Some((text, prefix)) = script {
        request.add_lines(text, prefix, "a directive", &read_file);
    }
    let end = request.add_command_line(args, &read_file)?;
    Ok((request, end))
}

/// What a file of defaults must end with for the rules to hold, unless it does already.
pub fn words_for_request_file(text: &[u8], rules: &Rules, forwarded: &Forwarded) -> Vec<Word> {
    let mut request = Request::default();
    request.add_lines(text, b"", "the cell's sge_request", &|_| Word::new());
    let variables = variable_words(&request, forwarded);
    let mut words =
        if variables.is_empty() { Vec::new() } else { vec![b"-v".to_vec(), variables.join(&b',')] };
    let licenses = license_words(&request, rules);
    if !words.is_empty() || !text.trim_ascii_end().ends_with(&licenses.join(&b' ')) {
        words.extend(licenses);
    }
    words
}

fn variable_words(request: &Request, forwarded: &Forwarded) -> Vec<Word> {
    let word =
        |name: &[u8]| match request.variables.iter().rfind(|item| variable_name(item) == name) {
            Some(item) => forwarded.merge_assignment(item),
            None => Some(name.to_vec()),
        };
    forwarded.names().filter_map(word).collect()
}

fn license_words(request: &Request, rules: &Rules) -> Vec<Word> {
    let requests: Vec<Word> =
        rules.licenses.iter().flat_map(|license| requests_for(license, request)).collect();
    if requests.is_empty() {
        Vec::new()
    } else {
        vec![b"-hard".to_vec(), b"-l".to_vec(), requests.join(&b',')]
    }
}

/// The request under the full name, and behind it those that may outrank it.
///
/// Only the server knows a resource's short name. So a later request that suffices, under any name
/// that could be one, is repeated, which does no harm if it is another resource's.
fn requests_for(license: &License, request: &Request) -> Vec<Word> {
    let count = |resource: &Resource| {
        resource.value.number::<u64>().filter(|&count| count >= license.count)
    };
    let later = request
        .resources
        .rsplit(|resource| resource.name == license.name)
        .next()
        .unwrap_or_default();
    let own = request.resources.iter().rfind(|resource| resource.name == license.name);
    let is_last =
        |place: usize| later[place + 1..].iter().all(|next| next.name != later[place].name);
    let repeated = later.iter().enumerate().filter(|&(place, resource)| {
        could_abbreviate(&resource.name, license.name)
            && count(resource).is_some()
            && is_last(place)
    });
    let full = license.request(own.and_then(count).unwrap_or(license.count));
    [full]
        .into_iter()
        .chain(
            repeated.map(|(_, resource)| {
                crate::base::bytes::assignment(&resource.name, &resource.value)
            }),
        )
        .collect()
}

/// Whether the letters of `short` stand in `name`, in their order.
pub fn could_abbreviate(short: &[u8], name: &[u8]) -> bool {
    let mut letters = name.iter();
    !short.is_empty() && short.iter().all(|letter| letters.any(|found| found == letter))
}
