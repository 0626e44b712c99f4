//! `test` and `[`, as far as their answer is known before the run.

use super::Eval;
use crate::value;
use crate::world::FileKind;

impl Eval<'_> {
    pub(super) fn test(&self, words: &[String]) -> Option<bool> {
        if words.len() > 4 || !words.iter().all(|word| value::is_exact(word)) {
            return None;
        }
        match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["!", _, ..] => self.test(&words[1..]).map(|holds| !holds),
            [text] | ["-n", text] => Some(!text.is_empty()),
            ["-z", text] => Some(text.is_empty()),
            [left, "=" | "==", right] => Some(left == right),
            [left, "!=", right] => Some(left != right),
            [test @ ("-e" | "-d" | "-f"), file] if self.setting.sensed => {
                // What is missing now, an earlier command may make.
                let kind = self.kind_of(&self.resolve(file, true))?;
                Some(
                    test == "-e"
                        || kind == if test == "-d" { FileKind::Folder } else { FileKind::File },
                )
            }
            ["-e" | "-f" | "-s", file] => {
                self.note_tested(file);
                None
            }
            _ => None,
        }
    }
}
