//! Puts the lines of one file together into rows. A value may have line breaks in it.

use std::path::Path;

use super::layout::{self, Layout, Row};
use crate::admin::replay::tally::FileCounts;
use crate::base::bytes::{Word, show_path};
use crate::base::error::{Error, Result};

/// The most lines that may stand before the header or the first row, such as a title.
const MAX_PREAMBLE_LINES: usize = 20;
/// The most lines over which a row is searched for. It bounds the cost of a file of another kind.
const MAX_ROW_LINES: usize = 200;
const MAX_ROW_BYTES: usize = 256 << 10;

pub struct RowReader<'r> {
    path: &'r Path,
    /// The names from `--columns`. A header wins over them.
    names: &'r [String],
    layout: Option<Layout>,
    line_number: usize,
    /// The lines since the start of the current row, and the number of the first of them.
    text: Word,
    first_line: usize,
    /// Those lines as a row, if they fit the columns. More of the last value may follow.
    row: Option<Row>,
    /// This is `None` as long as the file has had only blank lines.
    pub counts: Option<FileCounts>,
}

impl<'r> RowReader<'r> {
    pub fn new(path: &'r Path, names: &'r [String]) -> Self {
        let (layout, text, row, counts) = Default::default();
        Self { path, names, layout, line_number: 0, text, first_line: 0, row, counts }
    }

    /// Takes the next line, and returns the row that has ended before it, if there is one.
    pub fn add(&mut self, line: &[u8]) -> Result<Option<Row>> {
        self.line_number += 1;
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        if self.text.is_empty() && line.trim_ascii().is_empty() {
            return Ok(None);
        }
        self.counts.get_or_insert_default();
        let row = self.layout.as_ref().and_then(|layout| layout.row(line));
        // Exports that were joined with cat have a header each.
        if self.may_be_header(row.as_ref())
            && let Some(layout) = Layout::of_header(line)
            && self.is_credible(&layout)
        {
            // Whatever stands before the first header is a title.
            if self.layout.replace(layout).is_none() {
                self.text.clear();
            }
            return Ok(self.take_row());
        }
        let Some(layout) = &self.layout else { return self.look_for_layout(line) };
        if layout.is_blank(line) && (self.row.is_some() || self.text.is_empty()) {
            return Ok(None);
        }
        if layout.is_total(line) && (self.row.is_some() || self.text.is_empty()) {
            return Ok(self.take_row());
        }
        let is_continued = match (&self.row, &row) {
            _ if self.text.is_empty() => false,
            (Some(_), Some(_)) => false,
            (Some(_), None) => layout.continues_last_value(line),
            (None, Some(_)) => layout.begins_first_value(&self.text),
            (None, None) => self.line_number - self.first_line < MAX_ROW_LINES,
        };
        if is_continued && self.text.len() < MAX_ROW_BYTES {
            self.text.extend([b"\n", line].concat());
            self.row = layout.row(&self.text);
            return Ok(None);
        }
        let ended = self.take_row();
        self.text.extend_from_slice(line);
        (self.row, self.first_line) = (row, self.line_number);
        Ok(ended)
    }

    /// Returns the file's last row.
    pub fn finish(&mut self) -> Result<Option<Row>> {
        self.line_number += 1;
        match self.layout {
            None if self.counts.is_some() => Err(self.no_layout()),
            _ => Ok(self.take_row()),
        }
    }

    /// Whether the line is worth parsing as a header. A repeated header can itself parse as a row,
    /// and then has a column's name as that column's value.
    fn may_be_header(&self, row: Option<&Row>) -> bool {
        match row {
            Some(row) => ["User", "Account", "Partition", "JobName", "QOS"]
                .iter()
                .any(|name| row.get(name) == Some(name.as_bytes())),
            None => self.row.is_some() || self.text.is_empty() || self.layout.is_none(),
        }
    }

    /// A job's name, or a line of its commands, may be a word such as `user`. So a header must name
    /// three known columns, or as many as the current layout or `--columns` has if that is fewer.
    fn is_credible(&self, header: &Layout) -> bool {
        let named = || layout::used_count(self.names);
        let expected = self.layout.as_ref().map_or_else(named, Layout::used_count);
        header.used_count() >= expected.clamp(1, 3)
    }

    fn look_for_layout(&mut self, line: &[u8]) -> Result<Option<Row>> {
        if layout::is_underline(line) {
            let cause =
                format!("{} has aligned columns, in which sacct cuts values short", self.name());
            return Err(Error::new(cause).fix("export it again with sacct --parsable2"));
        }
        if !self.names.is_empty() {
            // The first row may itself span lines.
            let joined = if self.text.is_empty() {
                line.into()
            } else {
                [&self.text, &b"\n"[..], line].concat()
            };
            for text in [line, &joined] {
                if let Some(layout) = Layout::of_names(self.names, text) {
                    if text == line {
                        self.take_row();
                    }
                    (self.row, self.text) = (layout.row(text), text.into());
                    (self.layout, self.first_line) = (Some(layout), self.line_number);
                    return Ok(None);
                }
            }
            if self.text.is_empty() {
                self.first_line = self.line_number;
            }
            self.text = joined;
        }
        if self.line_number > MAX_PREAMBLE_LINES { Err(self.no_layout()) } else { Ok(None) }
    }

    /// Ends the current row before the current line. Lines that make no row are counted as damaged.
    fn take_row(&mut self) -> Option<Row> {
        if self.row.is_none() && !self.text.is_empty() {
            let counts = self.counts.get_or_insert_default();
            counts.damaged += self.line_number - self.first_line;
            counts.first_damaged.get_or_insert(self.first_line);
        }
        self.text.clear();
        self.row.take()
    }

    fn name(&self) -> String {
        if self.path == "-" { "standard input".into() } else { show_path(self.path).to_string() }
    }

    fn no_layout(&self) -> Error {
        let name = self.name();
        match self.names.len() {
            0 => Error::new(format!("{name} has no header with the names of sacct's columns"))
                .fix("name them in their order, as in --columns JobID,User,Partition,Timelimit"),
            count => Error::new(format!("the rows of {name} do not fit the {count} --columns"))
                .fix("name every column in its order, with |, a tab, ; or , between the values"),
        }
    }
}
