//! Reading a plain dump of `pg_dump --create`: what is in it, and which lines load it in place.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, Write};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

const TRAILER: &[u8] = b"-- PostgreSQL database dump complete";
const NO_SEARCH_PATH: &[u8] = b"SELECT pg_catalog.set_config('search_path', '', false);";
/// The kinds of entry whose name begins with that of their table.
const PARTS_OF_TABLES: [&str; 8] = [
    "CONSTRAINT",
    "FK CONSTRAINT",
    "CHECK CONSTRAINT",
    "DEFAULT",
    "TRIGGER",
    "POLICY",
    "RULE",
    "ROW SECURITY",
];

/// Sums of a database. They are equal for equal data, in whatever order its rows are stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contents {
    pub tables: BTreeMap<String, Table>,
    sequences: Digest,
    /// Views, functions, types, rights, settings and all else.
    rest: Digest,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Table {
    pub rows: u64,
    data: Digest,
    shape: Digest,
}

/// The sum of some sums, so that their order does not matter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Digest([u64; 2]);

impl Digest {
    fn add(&mut self, bytes: &[u8]) {
        let sum = xxh3_128(bytes);
        self.0 = [self.0[0].wrapping_add(sum as u64), self.0[1].wrapping_add((sum >> 64) as u64)];
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Line {
    Row,
    /// It tells nothing of the database: a version, or the random key of `\restrict`.
    Incidental,
    CreateDatabase,
    /// It would leave the transaction.
    Reconnect,
    Statement,
}

/// The object that the lines at hand belong to, from the comment above them.
#[derive(Default)]
struct DumpedObject {
    kind: String,
    schema: String,
    name: String,
    is_copying: bool,
    /// How many of its lines have been read.
    lines: u64,
}

impl DumpedObject {
    fn read(&mut self, line: &[u8]) -> Line {
        if self.is_copying {
            self.is_copying = line != b"\\.";
            return if self.is_copying { Line::Row } else { Line::Incidental };
        }
        let is_database = self.kind.starts_with("DATABASE");
        let starts = |words: &[&str]| words.iter().any(|word| line.starts_with(word.as_bytes()));
        if starts(&["-- Name: ", "-- Data for Name: "]) {
            *self = Self::of_comment(&String::from_utf8_lossy(line));
            return Line::Incidental;
        }
        if line.is_empty()
            || line == b"--"
            || starts(&["-- Dumped ", "\\restrict ", "\\unrestrict "])
        {
            return Line::Incidental;
        }
        if is_database && starts(&["\\connect ", "\\encoding "]) {
            return Line::Reconnect;
        }
        self.lines += 1;
        self.is_copying = self.kind == "TABLE DATA" && starts(&["COPY "]);
        if is_database && starts(&["CREATE DATABASE "]) {
            Line::CreateDatabase
        } else {
            Line::Statement
        }
    }

    /// `-- Name: orders; Type: TABLE; Schema: public; Owner: app`
    fn of_comment(comment: &str) -> Self {
        let field = |name: &str| {
            let value = comment.split_once(name).map_or("", |(_, rest)| rest);
            value.split("; ").next().unwrap_or_default().to_owned()
        };
        Self {
            kind: field("; Type: "),
            schema: field("; Schema: "),
            name: field("Name: "),
            ..Self::default()
        }
    }

    /// The table that a line is about.
    fn table(&self, line: &[u8]) -> Option<String> {
        let name = match self.kind.as_str() {
            "TABLE" | "TABLE DATA" => self.name.clone(),
            "INDEX" => {
                let line = String::from_utf8_lossy(line);
                let table = line.split_once(" ON ")?.1.split_once(" USING ")?.0;
                table.split_once('.')?.1.trim_matches('"').to_owned()
            }
            kind if PARTS_OF_TABLES.contains(&kind) => {
                self.name.rsplit_once(' ').map_or(&*self.name, |(table, _)| table).to_owned()
            }
            _ => return None,
        };
        Some(if self.schema == "public" { name } else { format!("{}.{name}", self.schema) })
    }
}

fn each_line(
    dump: impl io::Read,
    mut visit: impl FnMut(&DumpedObject, Line, &[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut entry = DumpedObject::default();
    let mut is_complete = false;
    for line in io::BufReader::with_capacity(1 << 16, dump).split(b'\n') {
        let line = line?;
        let mut kind = entry.read(&line);
        if kind == Line::Statement && line == TRAILER {
            is_complete = true;
            kind = Line::Incidental;
        }
        visit(&entry, kind, &line)?;
    }
    if is_complete { Ok(()) } else { Err(io::Error::other("the dump is cut short")) }
}

/// `((a AND b) AND c)` as `(a AND b AND c)`, which is what loading it makes of it.
fn flattened(line: &[u8]) -> Vec<u8> {
    #[derive(Default)]
    struct Group {
        start: usize,
        operator: Option<&'static str>,
        inner: Vec<(Option<&'static str>, [usize; 2])>,
    }
    let mut open: Vec<Group> = Vec::new();
    let mut needless = BTreeSet::new();
    for (at, &byte) in line.iter().enumerate() {
        if byte == b'(' {
            open.push(Group { start: at, ..Group::default() });
        } else if byte == b')'
            && let Some(group) = open.pop()
        {
            let alike = group.inner.iter().filter(|(it, _)| it.is_some() && *it == group.operator);
            needless.extend(alike.flat_map(|(_, ends)| *ends));
            if let Some(outer) = open.last_mut() {
                outer.inner.push((group.operator, [group.start, at]));
            }
        } else if let Some(group) = open.last_mut() {
            let mut operators = [" AND ", " OR "].into_iter();
            group.operator =
                group.operator.or(operators.find(|it| line[at..].starts_with(it.as_bytes())));
        }
    }
    line.iter()
        .enumerate()
        .filter(|(at, _)| !needless.contains(at))
        .map(|(_, byte)| *byte)
        .collect()
}

/// PostgreSQL prints `IN (…)` with its casts in other places once it has loaded its own dump.
fn normalised(line: &[u8]) -> Vec<u8> {
    if memchr::memmem::find(line, b"ARRAY[").is_none() {
        return flattened(line);
    }
    let text = String::from_utf8_lossy(line);
    text.replace("::text[]", "").replace("::text", "").replace(['(', ')'], "").into_bytes()
}

impl Contents {
    pub fn of_dump(dump: impl io::Read) -> io::Result<Self> {
        let mut contents = Self::default();
        let mut copying = String::new();
        each_line(dump, |entry, kind, line| {
            match kind {
                Line::Incidental | Line::Reconnect => {}
                Line::Row => {
                    if let Some(table) = contents.tables.get_mut(&copying) {
                        table.rows += 1;
                        table.data.add(line);
                    }
                }
                Line::Statement | Line::CreateDatabase => {
                    let place = format!("{} {} {} ", entry.kind, entry.name, entry.lines);
                    let digest = match entry.table(line) {
                        Some(table) => {
                            copying.clone_from(&table);
                            &mut contents.tables.entry(table).or_default().shape
                        }
                        None if entry.kind == "SEQUENCE SET" => &mut contents.sequences,
                        None => &mut contents.rest,
                    };
                    // pg_dump sets these wherever they differ from the entry before.
                    if !line.starts_with(b"SET default_table") {
                        digest.add(&[place.as_bytes(), &normalised(line)].concat());
                    }
                }
            }
            Ok(())
        })?;
        Ok(contents)
    }

    /// What is different in `later`, a phrase for each table.
    pub fn changes_to(&self, later: &Self) -> Vec<String> {
        let rows = |count: u64| if count == 1 { "1 row".into() } else { format!("{count} rows") };
        let mut phrases = Vec::new();
        for (name, old) in &self.tables {
            let Some(new) = later.tables.get(name) else {
                phrases.push(format!("table {name} dropped, with {}", rows(old.rows)));
                continue;
            };
            let of_rows = match old.rows == new.rows {
                true => (old.data != new.data).then(|| "rows changed".to_owned()),
                false => Some(format!("{} → {}", old.rows, rows(new.rows))),
            };
            let of_shape = (old.shape != new.shape).then(|| "shape changed".to_owned());
            let parts: Vec<String> = of_shape.into_iter().chain(of_rows).collect();
            if !parts.is_empty() {
                phrases.push(format!("table {name}: {}", parts.join(", ")));
            }
        }
        for (name, new) in later.tables.iter().filter(|(name, _)| !self.tables.contains_key(*name))
        {
            phrases.push(format!("table {name} created, with {}", rows(new.rows)));
        }
        if phrases.is_empty() && self.rest != later.rest {
            phrases.push("views, functions, types or rights changed".into());
        }
        if phrases.is_empty() && self.sequences != later.sequences {
            phrases.push("sequences moved".into());
        }
        phrases
    }
}

/// The statement that makes the dump's database, empty.
pub fn create_statement(dump: impl io::Read) -> io::Result<String> {
    let mut statement = String::new();
    each_line(dump, |_, kind, line| {
        if kind == Line::CreateDatabase {
            statement = String::from_utf8_lossy(line).into_owned();
        }
        Ok(())
    })?;
    Ok(statement)
}

/// Writes the lines that fill a database which exists and is empty, within one transaction.
/// With `searches_public`, functions find what they name without its schema.
pub fn write_in_place(
    dump: impl io::Read,
    script: &mut impl Write,
    searches_public: bool,
) -> io::Result<()> {
    each_line(dump, |entry, kind, line| {
        if searches_public && kind == Line::Statement && line == NO_SEARCH_PATH {
            return writeln!(script, "SET search_path = pg_catalog, public;");
        }
        // An extension brings its own comment, which only its owner may set.
        let is_of_extension = entry.kind == "COMMENT"
            && line.starts_with(b"COMMENT ON EXTENSION ")
            && line.ends_with(b"';");
        // Large objects come in a transaction of their own, whose end would end ours.
        let is_transaction = matches!(entry.kind.as_str(), "BLOBS" | "LARGE OBJECTS")
            && matches!(line, b"BEGIN;" | b"COMMIT;");
        if matches!(kind, Line::CreateDatabase | Line::Reconnect)
            || is_of_extension
            || is_transaction
        {
            return Ok(());
        }
        script.write_all(line)?;
        script.write_all(b"\n")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dump(key: &str, column: &str, rows: &str) -> String {
        format!(
            "\\restrict {key}\n-- Name: shop; Type: DATABASE; Schema: -; Owner: app\nCREATE DATABASE shop;\n\\connect shop\n\
             -- Name: orders; Type: TABLE; Schema: public; Owner: app\nCREATE TABLE public.orders (\n{column}\n);\n\
             -- Data for Name: orders; Type: TABLE DATA; Schema: public; Owner: app\n\
             COPY public.orders (note) FROM stdin;\n{rows}\\.\n-- PostgreSQL database dump complete\n"
        )
    }

    fn contents(key: &str, column: &str, rows: &str) -> Contents {
        Contents::of_dump(dump(key, column, rows).as_bytes()).unwrap()
    }

    #[test]
    fn neither_the_key_nor_the_order_of_rows_is_a_change() {
        assert_eq!(contents("k1", "note text", "a\nb\n"), contents("k2", "note text", "b\na\n"));
    }

    #[test]
    fn rows_and_shape_are_told_apart() {
        let old = contents("k", "note text", "a\na\n");
        assert_eq!(
            old.changes_to(&contents("k", "note text", "b\nb\n")),
            ["table orders: rows changed"]
        );
        assert_eq!(
            old.changes_to(&contents("k", "note int", "a\n")),
            ["table orders: shape changed, 2 → 1 row"]
        );
    }

    #[test]
    fn a_row_that_looks_like_something_else_is_a_row() {
        let rows = "\n--\n-- Name: x; Type: DATABASE; \nCREATE DATABASE x;\n-- Dumped by me\n";
        assert_eq!(contents("k", "note text", rows).tables["orders"].rows, 5);
        let mut script = Vec::new();
        write_in_place(dump("k", "note text", rows).as_bytes(), &mut script, false).unwrap();
        let script = String::from_utf8(script).unwrap();
        assert!(
            script.contains(rows)
                && !script.contains("DATABASE shop")
                && !script.contains("connect")
        );
    }

    #[test]
    fn a_cut_dump_is_an_error() {
        assert!(Contents::of_dump(&dump("k", "note text", "a\n").as_bytes()[..250]).is_err());
    }
}
