//! What a Grid Engine client has been asked for, by its files, the script and the command line.

use crate::base::bytes::{Bytes, Word};
use crate::launchers::script::directive_words;
use crate::launchers::{Unread, variable_list};

const FLAGS: &str = "-clear -cwd -h -hard -soft -help -inherit -notify -noshell -nostdin -terse -verbose -verify -V";
const TAKES_ONE: &str = "-@ -a -A -ac -ar -b -bgio -binding -c -C -ckpt -clearp -dc -display -dl -e -hold_jid \
    -hold_jid_ad -i -j -jc -js -jsv -l -m -M -masterl -masterq -mbind -N -now -o -P -p -par -petask -pty -q -R -r \
    -rdi -rou -S -sc -shell -si -suspend_remote -sync -t -tc -tcon -umask -v -w -wd -xd -xdv -xd_run_as_image_user";
const MOST_NESTING: usize = 4;

#[derive(Default)]
pub struct Request {
    /// The hard requests of `-l`, weakest first.
    pub resources: Vec<Resource>,
    /// The items of `-v`, weakest first.
    pub variables: Vec<Word>,
    pub exports_all: bool,
    pub is_binary: Option<bool>,
    pub prefix: Option<Word>,
    pub wants_terminal: bool,
    pub creates_no_job: bool,
    is_soft: bool,
}

pub struct Resource {
    pub name: Word,
    pub value: Word,
    pub from: &'static str,
}

/// Reads a file that `-@` names.
pub type ReadFile<'r> = &'r dyn Fn(&[u8]) -> Word;

impl Request {
    /// Returns the place behind the last option.
    pub fn add_command_line(
        &mut self,
        words: &[Word],
        read_file: ReadFile,
    ) -> Result<usize, Unread> {
        self.is_soft = false;
        let mut index = 0;
        while words.get(index).is_some_and(|word| word.starts_with(b"-") && word != b"--")
            && !self.creates_no_job
        {
            index += self.add_option(&words[index..], "the command line", read_file, 0)?;
        }
        Ok(index)
    }

    /// The lines that begin with `prefix`. What is unknown there cannot be taken for the script.
    pub fn add_lines(
        &mut self,
        text: &[u8],
        prefix: &[u8],
        from: &'static str,
        read_file: ReadFile,
    ) {
        self.is_soft = false;
        self.add_nested(text, prefix, from, read_file, 0);
    }

    fn add_nested(
        &mut self,
        text: &[u8],
        prefix: &[u8],
        from: &'static str,
        read_file: ReadFile,
        depth: usize,
    ) {
        for words in
            text.fields(b'\n').filter_map(|line| line.strip_prefix(prefix)).map(directive_words)
        {
            let mut index = 0;
            while index < words.len() {
                index += self.add_option(&words[index..], from, read_file, depth).unwrap_or(1);
            }
        }
    }

    /// Returns how many words it takes up.
    fn add_option(
        &mut self,
        words: &[Word],
        from: &'static str,
        read_file: ReadFile,
        depth: usize,
    ) -> Result<usize, Unread> {
        let option = words[0].as_slice();
        let value = words.get(1).map_or(&b""[..], Word::as_slice);
        let length = match option {
            b"-binding" if value.is_one_of("env pe set") => 3,
            b"-pe" | b"-clears" => 3,
            b"-adds" | b"-mods" => 4,
            _ if option.is_one_of(TAKES_ONE) => 2,
            _ if option.is_one_of(FLAGS) => 1,
            b"--help" | b"--version" => return Err(Unread::Rejected),
            _ => return Err(Unread::UnknownOption(option.to_vec())),
        };
        if words.len() < length {
            return Err(Unread::Rejected);
        }
        match option {
            b"-clear" => *self = Self::default(),
            b"-hard" | b"-soft" => self.is_soft = option == b"-soft",
            b"-help" | b"-inherit" => self.creates_no_job = true,
            b"-V" => self.exports_all = true,
            b"-b" => self.is_binary = Some(is_yes(value)),
            b"-pty" => self.wants_terminal = is_yes(value),
            b"-C" => self.prefix = Some(value.to_vec()),
            b"-v" => {
                self.variables.extend(variable_list::split(value).into_iter().map(<[u8]>::to_vec))
            }
            b"-l" if !self.is_soft => {
                let items =
                    value.split(|byte| b", ".contains(byte)).filter_map(|item| item.cut(b'='));
                self.resources.extend(items.map(|(name, value)| Resource {
                    name: name.to_vec(),
                    value: value.to_vec(),
                    from,
                }));
            }
            b"-@" if depth < MOST_NESTING => {
                self.add_nested(&read_file(value), b"", "a -@ file", read_file, depth + 1)
            }
            _ => {}
        }
        Ok(length)
    }
}

fn is_yes(value: &[u8]) -> bool {
    value.to_ascii_lowercase().starts_with(b"y")
}
