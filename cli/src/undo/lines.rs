//! Comparing texts line by line. As for git, a line ends only at the byte 10, in any encoding.

use std::ops::{AddAssign, Range};
use std::time::{Duration, Instant};

use serde::Serialize;
use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline, group_diff_ops};

/// After this long a coarser diff is taken.
const PATIENCE: Duration = Duration::from_secs(2);
const CONTEXT: usize = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct LineCounts {
    pub added: usize,
    pub removed: usize,
}

impl AddAssign for LineCounts {
    fn add_assign(&mut self, other: Self) {
        self.added += other.added;
        self.removed += other.removed;
    }
}

fn lines_of(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').collect()
}

fn operations(old: &[&[u8]], new: &[&[u8]]) -> Vec<DiffOp> {
    capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + PATIENCE))
}

pub fn count(old: &[u8], new: &[u8]) -> LineCounts {
    let old = lines_of(old);
    let new = lines_of(new);
    if old.is_empty() || new.is_empty() {
        return LineCounts { added: new.len(), removed: old.len() };
    }
    let mut counts = LineCounts::default();
    for operation in operations(&old, &new).iter().filter(|it| it.tag() != DiffTag::Equal) {
        counts.added += operation.new_range().len();
        counts.removed += operation.old_range().len();
    }
    counts
}

/// The hunks of a unified diff.
pub fn hunks(old: &[u8], new: &[u8]) -> Vec<u8> {
    let old = lines_of(old);
    let new = lines_of(new);
    let mut text = Vec::new();
    for group in group_diff_ops(operations(&old, &new), CONTEXT) {
        let old_span = span(group.iter().map(DiffOp::old_range));
        let new_span = span(group.iter().map(DiffOp::new_range));
        text.extend(format!("@@ -{old_span} +{new_span} @@\n").bytes());
        for operation in group {
            if operation.tag() == DiffTag::Equal {
                add_lines(&mut text, b' ', &old[operation.old_range()]);
            } else {
                add_lines(&mut text, b'-', &old[operation.old_range()]);
                add_lines(&mut text, b'+', &new[operation.new_range()]);
            }
        }
    }
    text
}

/// Where a hunk begins on one side, and how long it is. With context, only an empty file has no line.
fn span(ranges: impl Iterator<Item = Range<usize>>) -> String {
    let ranges: Vec<_> = ranges.filter(|range| !range.is_empty()).collect();
    match ranges.iter().map(Range::len).sum() {
        0 => "0,0".into(),
        1 => format!("{}", ranges[0].start + 1),
        length => format!("{},{length}", ranges[0].start + 1),
    }
}

fn add_lines(text: &mut Vec<u8>, sign: u8, lines: &[&[u8]]) {
    for line in lines {
        text.push(sign);
        text.extend(*line);
        if !line.ends_with(b"\n") {
            text.extend(b"\n\\ No newline at end of file\n");
        }
    }
}

/// `later` without what is left in it of the edit from `base` to `edited`. It is for when the two
/// edits clash: the later one keeps each line that it wrote.
pub fn without_edit(base: &[u8], edited: &[u8], later: &[u8]) -> Vec<u8> {
    let base = lines_of(base);
    let edited = lines_of(edited);
    let later = lines_of(later);
    // Where each line of `edited` is in `later`.
    let mut places = vec![None; edited.len()];
    for kept in operations(&edited, &later).iter().filter(|it| it.tag() == DiffTag::Equal) {
        for (from, to) in kept.old_range().zip(kept.new_range()) {
            places[from] = Some(to);
        }
    }
    let mut is_added = vec![false; later.len()];
    let mut removed_before: Vec<Vec<&[u8]>> = vec![Vec::new(); later.len() + 1];
    for edit in operations(&base, &edited).iter().filter(|it| it.tag() != DiffTag::Equal) {
        let written = edit.new_range();
        let survivors: Vec<usize> = places[written.clone()].iter().flatten().copied().collect();
        let place = match survivors.first() {
            Some(&first) => first,
            None if written.is_empty() => {
                places[written.start..].iter().flatten().next().copied().unwrap_or(later.len())
            }
            None => continue,
        };
        removed_before[place].extend(&base[edit.old_range()]);
        for line in survivors {
            is_added[line] = true;
        }
    }
    let mut text: Vec<u8> = Vec::new();
    for (place, removed) in removed_before.iter().enumerate() {
        let kept = later.get(place).filter(|_| !is_added[place]);
        for line in removed.iter().chain(kept) {
            if text.last().is_some_and(|&byte| byte != b'\n') {
                text.push(b'\n');
            }
            text.extend(*line);
        }
    }
    text
}

/// The bytes of each line that are left between their common start and their common end.
pub fn differing_parts(old: &str, new: &str) -> (Range<usize>, Range<usize>) {
    fn common(one: impl Iterator<Item = char>, other: impl Iterator<Item = char>) -> usize {
        one.zip(other).take_while(|(one, other)| one == other).map(|(it, _)| it.len_utf8()).sum()
    }
    let start = common(old.chars(), new.chars());
    let end = common(old[start..].chars().rev(), new[start..].chars().rev());
    (start..old.len() - end, start..new.len() - end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_return_ends_no_line() {
        assert_eq!(
            hunks(b"a\rb\n\xe9", b"a\rc\n\xe9"),
            b"@@ -1,2 +1,2 @@\n-a\rb\n+a\rc\n \xe9\n\\ No newline at end of file\n"
        );
        assert_eq!(count(b"a\rb\n", b"a\rc\nd"), LineCounts { added: 2, removed: 1 });
        assert_eq!(hunks(b"", b"a\n"), b"@@ -0,0 +1 @@\n+a\n");
    }

    #[test]
    fn hunks_apply_to_any_text() {
        let mut random = fastrand::Rng::with_seed(24);
        let mut text = || -> Vec<u8> {
            (0..random.usize(..60)).map(|_| b"ab\r\n\n\n"[random.usize(..6)]).collect()
        };
        for _ in 0..500 {
            let old = text();
            let new = text();
            let patch = [&b"--- a\n+++ b\n"[..], &hunks(&old, &new)].concat();
            let patch = diffy::Patch::from_bytes(&patch).unwrap();
            assert_eq!(diffy::apply_bytes(&old, &patch).unwrap(), new);
            assert_eq!(without_edit(&old, &new, &new), old);
        }
    }

    #[test]
    fn in_a_clash_each_line_is_its_last_writers() {
        let base = b"1\n2\n3\n4\n5\n";
        assert_eq!(
            without_edit(base, b"1\nA\n3\nB\n5\n", b"1\nmine\n3\nB\n5\n"),
            b"1\nmine\n3\n4\n5\n"
        );
        assert_eq!(
            without_edit(base, b"1\nA\n3\n4\n5\n", b"1\nA\nmine\n4\n5\n"),
            b"1\n2\nmine\n4\n5\n"
        );
        assert_eq!(without_edit(b"", b"A\nB\n", b"A\nmine\nB\n"), b"mine\n");
    }

    #[test]
    fn the_differing_part_is_whole_characters() {
        assert_eq!(differing_parts("x é y", "x è y"), (2..4, 2..4));
        assert_eq!(differing_parts("aa", "aaa"), (2..2, 2..3));
    }
}
