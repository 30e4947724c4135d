//! Parses the `#BSUB` directives of a job script. They count anywhere in the script, even after its
//! commands (volclava's lsbatch/cmd/cmd.sub.c, `parseScript` and `parseLine`).

use crate::base::bytes::{Bytes, Word};

/// Returns the arguments of all directives as one list, which is how bsub treats them.
pub fn read(script: &[u8]) -> Vec<Word> {
    let mut words = Vec::new();
    // Most scripts have many lines and few directives, so a line is copied only if it is continued.
    let mut lines = script.fields(b'\n');
    while let Some(line) = lines.next() {
        if line.starts_with(b"#") && line.ends_with(b"\\") && line.find(b"BSUB").is_some() {
            let mut joined = line.to_vec();
            while joined.pop_if(|last| *last == b'\\').is_some() {
                joined.extend_from_slice(lines.next().unwrap_or_default());
            }
            add_line(&joined, &mut words);
        } else {
            add_line(line, &mut words);
        }
    }
    words
}

/// Appends the arguments of `line` to `words` if the line is a directive. White space is allowed on
/// either side of the `#`, and the first argument must be an option: `# BSUB -n 2` is a directive,
/// but `#BSUB is read here` is a comment.
fn add_line(line: &[u8], words: &mut Vec<Word>) {
    let Some(comment) = line.trim_ascii_start().strip_prefix(b"#") else { return };
    let Some(mut rest) = comment.trim_ascii_start().strip_prefix(b"BSUB") else { return };
    if !rest.trim_ascii_start().starts_with(b"-") {
        return;
    }
    while let Some(word) = take_word(&mut rest).filter(|word| !word.starts_with(b"#")) {
        words.push(word);
    }
}

/// Removes the next argument from `rest` and returns it. A quote is special only at the start of an
/// argument. An unclosed quote discards the rest of the line.
fn take_word(rest: &mut &[u8]) -> Option<Word> {
    let text = rest.trim_ascii_start();
    if let [quote @ (b'"' | b'\''), inner @ ..] = text {
        let (quoted, after) = inner.cut(*quote)?;
        // bsub discards any text that directly follows the closing quote.
        *rest = &after[length_of_word(after)..];
        return Some(quoted.words().collect::<Vec<_>>().join(&b' '));
    }
    let (word, after) = text.split_at(length_of_word(text));
    *rest = after;
    if word.is_empty() { None } else { Some(word.to_vec()) }
}

fn length_of_word(text: &[u8]) -> usize {
    text.iter().take_while(|byte| !byte.is_ascii_whitespace()).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn directives_are_read_as_bsub_does() {
        let cases = [
            ("run\n#BSUB -a 1\n  # BSUB -b\r\n##BSUB -c\n#BSUB is -d", "-a|1|-b"),
            ("#BSUB -R \"a  b\"x 'c' # -d", "-R|a b|c"),
            ("#BSUB -J it's -n \\\n 2 \\\n-x\n#BSUB -y", "-J|it's|-n|2|-x|-y"),
            ("#BSUB -a \"open -b\n#BSUB -c", "-a|-c"),
        ];
        for (script, words) in cases {
            assert_eq!(read(script.as_bytes()).join(&b'|'), words.as_bytes(), "{script}");
        }
    }
}
