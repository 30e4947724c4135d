//! Finds out how a file's rows are laid out, and splits a row into its columns.

use std::borrow::Cow;

use super::columns::{Column, Shape, USED};
use crate::base::bytes::{Bytes, Word};

/// The delimiters that are tried on a file without a header. Those that occur in values come last.
const DELIMITERS: [&[u8]; 5] = [b"\x1f", b"|", b"\t", b";", b","];
/// The most delimiters inside the values of one row. It bounds the search for their columns.
const MAX_SURPLUS: usize = 2000;

type Fields<'t> = Vec<Cow<'t, [u8]>>;

/// The delimiter and the columns of one file.
pub struct Layout {
    delimiter: Word,
    columns: Vec<Column>,
}

/// The values of one row in the columns that are read.
pub struct Row {
    text: Word,
    /// For each of `USED`, where its value is in `text`.
    cells: [Option<(u32, u32)>; USED.len()],
    /// Whether a delimiter inside a value has left it unclear where some column's value is.
    pub is_ambiguous: bool,
}

impl Row {
    /// Returns `None` if the file lacks the column, or if its value is ambiguous.
    pub fn get(&self, column: &str) -> Option<&[u8]> {
        let index = USED.iter().position(|&name| name == column).expect("the column is in USED");
        self.cells[index].map(|(start, end)| &self.text[start as usize..end as usize])
    }

    /// Returns the first of these columns' values that is not empty.
    pub fn first_of(&self, columns: &[&str]) -> Option<&[u8]> {
        columns.iter().find_map(|column| self.get(column).filter(|value| !value.is_empty()))
    }

    pub fn job_id(&self) -> Option<&[u8]> {
        self.first_of(&["JobID", "JobIDRaw"])
    }

    /// Returns the user's name, or else the uid.
    pub fn user(&self) -> Option<&[u8]> {
        self.first_of(&["User", "UID"])
    }
}

impl Layout {
    /// Parses a header. Returns `None` if any field cannot be a column's name. The delimiter is
    /// what follows the first name.
    pub fn of_header(line: &[u8]) -> Option<Self> {
        let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'%';
        let after_name =
            line.iter().skip_while(|it| b"\" ".contains(it)).skip_while(|it| is_in_name(it));
        let gap = after_name.take_while(|it| !is_in_name(it)).filter(|it| !b"\" ".contains(it));
        let mut delimiter: Word = gap.copied().collect();
        if delimiter.is_empty() {
            delimiter.push(b'|');
        }
        let names = split(line, &delimiter, true);
        let layout = Self::new(delimiter, names.iter().map(|name| &name[..]));
        let is_name = |name: &[u8]| {
            name.is_alphanumeric_or(b"%_- ") && !name.first().is_some_and(u8::is_ascii_digit)
        };
        let are_names = names.iter().all(|name| is_name(name));
        are_names.then_some(layout)
    }

    /// Returns the layout of a file whose columns were named by the user, from one of its lines.
    pub fn of_names(names: &[String], line: &[u8]) -> Option<Self> {
        DELIMITERS.into_iter().find_map(|delimiter| {
            let fields = split(line, delimiter, true);
            let is_closed = fields.len() > names.len() && line.ends_with(delimiter);
            let names = names.iter().map(String::as_bytes).chain(is_closed.then_some(&b""[..]));
            let layout = Self::new(delimiter.into(), names);
            layout.row(line).is_some().then_some(layout)
        })
    }

    fn new<'n>(delimiter: Word, names: impl Iterator<Item = &'n [u8]>) -> Self {
        Self { delimiter, columns: names.map(Column::named).collect() }
    }

    pub fn used_count(&self) -> usize {
        self.columns.iter().filter(|column| column.used.is_some()).count()
    }

    /// Whether a line has no value at all, as a spreadsheet writes an empty row.
    pub fn is_blank(&self, line: &[u8]) -> bool {
        line.iter().all(|byte| self.delimiter.contains(byte) || b"\" \t".contains(byte))
    }

    /// Whether a line is a spreadsheet's sum, which begins with a label such as `Grand Total`.
    pub fn is_total(&self, line: &[u8]) -> bool {
        let first = &line[..line.find(&self.delimiter).unwrap_or(line.len())];
        let label = first.split(|byte| b"\" :".contains(byte)).rfind(|word| !word.is_empty());
        label.is_some_and(|word| word.is_one_of("Total Totals TOTAL Subtotal Sum"))
            && !self.columns[0].shape.is_typed_by_user()
            && split(line, &self.delimiter, true).len() == self.columns.len()
    }

    /// Whether a line that follows a complete row can only be more of that row's last value.
    pub fn continues_last_value(&self, line: &[u8]) -> bool {
        if !self.columns.last().is_some_and(|it| it.shape.is_typed_by_user()) {
            return false;
        }
        let fields = split(line, &self.delimiter, true);
        let leading = self.columns.iter().take_while(|it| !it.shape.is_typed_by_user()).count();
        let mut pairs = self.columns[..leading].iter().zip(&fields);
        fields.len() < self.columns.len().min(leading.max(1) + 1)
            || !pairs.all(|(column, field)| column.shape.can_begin_with(field))
                && self.row(line).is_none()
    }

    /// Whether this text can be the start of a row's first value.
    pub fn begins_first_value(&self, text: &[u8]) -> bool {
        self.columns[0].shape.is_typed_by_user() && text.find(&self.delimiter).is_none()
    }

    /// Returns `None` if the text does not fit the columns. Quotes are first read as a
    /// spreadsheet's CSV quoting. If the row does not fit that way, they are part of the values,
    /// because sacct itself quotes nothing.
    pub fn row(&self, text: &[u8]) -> Option<Row> {
        let unquoted = || self.assign(&split(text, &self.delimiter, false));
        self.assign(&split(text, &self.delimiter, true))
            .or_else(|| text.contains(&b'"').then(unquoted)?)
    }

    fn assign(&self, fields: &Fields) -> Option<Row> {
        let starts = self.starts(fields)?;
        let mut row = Row { text: Word::new(), cells: [None; USED.len()], is_ambiguous: false };
        for (index, column) in self.columns.iter().enumerate() {
            let Some(used) = column.used else { continue };
            let (Some(first), Some(end)) = (starts[index], starts[index + 1]) else {
                row.is_ambiguous = true;
                continue;
            };
            let start = row.text.len() as u32;
            match &fields[first..end] {
                [only] if column.shape.is_typed_by_user() => row.text.extend_from_slice(only),
                [only] => row.text.extend_from_slice(only.trim_ascii()),
                several => row.text.extend(several.join(&self.delimiter[..])),
            }
            row.cells[used] = Some((start, row.text.len() as u32));
        }
        Some(row)
    }

    /// Returns the index of each column's first field, and then the number of fields. An index is
    /// `None` if it differs between the ways in which the fields fit the columns.
    fn starts(&self, fields: &Fields) -> Option<Vec<Option<usize>>> {
        let count = self.columns.len();
        let surplus = fields.len().checked_sub(count).filter(|&it| it <= MAX_SURPLUS)?;
        let begins =
            |at: usize, shift: usize| self.columns[at].shape.can_begin_with(&fields[at + shift]);
        let goes_on = |at: usize, shift: usize| {
            self.columns[at].shape.can_go_on_with(&fields[at + shift], &self.delimiter)
        };
        if surplus == 0 {
            // A site may have given the client another name.
            let fits = |at: usize| self.columns[at].shape == Shape::CommandLine || begins(at, 0);
            return (0..count).all(fits).then(|| (0..=count).map(Some).collect());
        }
        // A column's shift is the number of surplus fields before it. `reached[at][shift]` says
        // whether the columns before `at` can take that many.
        let mut reached = vec![vec![false; surplus + 1]; count + 1];
        reached[0][0] = true;
        for at in 0..count {
            let mut is_open = false;
            let ends_with = |(shift, &is_reached): (usize, &bool)| {
                is_open = is_open && goes_on(at, shift) || is_reached && begins(at, shift);
                is_open
            };
            reached[at + 1] = reached[at].iter().enumerate().map(ends_with).collect();
        }
        // Going back, `completes[shift]` says whether the columns from `at` on can take the rest.
        let mut completes: Vec<bool> = (0..=surplus).map(|shift| shift == surplus).collect();
        let mut starts = vec![Some(fields.len()); count + 1];
        for at in (0..count).rev() {
            let mut can_close = false;
            for shift in (0..=surplus).rev() {
                can_close = completes[shift] || can_close && goes_on(at, shift + 1);
                completes[shift] = can_close && begins(at, shift);
            }
            let mut shifts = (0..=surplus).filter(|&shift| reached[at][shift] && completes[shift]);
            starts[at] = Some(at + shifts.next()?).filter(|_| shifts.next().is_none());
        }
        Some(starts)
    }
}

/// Splits at each delimiter. With `reads_quotes`, a field may be quoted as in CSV.
fn split<'t>(mut text: &'t [u8], delimiter: &[u8], reads_quotes: bool) -> Fields<'t> {
    let mut fields = Vec::new();
    loop {
        let is_end = |(_, rest): &(Word, &[u8])| rest.is_empty() || rest.starts_with(delimiter);
        let (field, rest) = match reads_quotes.then(|| quoted(text)).flatten().filter(is_end) {
            Some((field, rest)) => (field.into(), rest),
            None => {
                let (field, rest) = text.split_at(text.find(delimiter).unwrap_or(text.len()));
                (field.into(), rest)
            }
        };
        fields.push(field);
        let Some(rest) = rest.strip_prefix(delimiter) else { return fields };
        text = rest;
    }
}

/// Reads a text in quotes, in which a quote is doubled. Returns it and what follows it.
fn quoted(text: &[u8]) -> Option<(Word, &[u8])> {
    let (mut field, mut rest) = (Word::new(), text.strip_prefix(b"\"")?);
    loop {
        let (part, after) = rest.cut(b'"')?;
        field.extend_from_slice(part);
        let Some(more) = after.strip_prefix(b"\"") else { return Some((field, after)) };
        field.push(b'"');
        rest = more;
    }
}

/// Whether a line is the one under the header of sacct's aligned output, which cuts values short.
pub fn is_underline(line: &[u8]) -> bool {
    line.starts_with(b"---") && line.iter().all(|byte| b"- ".contains(byte))
}

/// Returns how many of these names are those of columns which are read.
pub fn used_count(names: &[String]) -> usize {
    names.iter().filter(|name| Column::named(name.as_bytes()).used.is_some()).count()
}
