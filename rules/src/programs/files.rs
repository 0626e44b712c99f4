//! Programs that delete and empty files.

use crate::eval::{Call, Damage, Eval};
use crate::paths::Removal;
use crate::value;
use crate::world::FileKind;

impl Eval<'_> {
    pub(super) fn rm(&mut self, call: &Call<'_>) {
        if self.setting.bulk {
            self.report("strict.bulk-rm", Damage::default());
        }
        // A folder beside an unknown word: only `-r` there would make sense.
        let operands = call.args.after(0);
        let may_recurse = !self.setting.sensed
            && operands.first().is_some_and(|word| word.parse() == Ok(value::UNKNOWN))
            && operands
                .iter()
                .any(|file| self.kind_of(&self.resolve(file, false)) == Some(FileKind::Folder));
        let how =
            if call.args.has("-r") || may_recurse { Removal::RECURSIVE } else { Removal::FILES };
        self.remove(&call.args.operands, how);
    }

    pub(super) fn shred(&mut self, call: &Call<'_>) {
        let is_device = |file: &&str| self.is_block_device(&self.resolve(file, true));
        let (devices, files): (Vec<&str>, Vec<&str>) =
            call.args.operands.iter().copied().partition(is_device);
        for device in &devices {
            self.format(device);
        }
        self.remove(&files, Removal { recursive: call.args.has("-r"), rule: Some("delete.shred") });
    }

    pub(super) fn truncate(&mut self, call: &Call<'_>) {
        self.empty(&call.args.operands);
        if !call.args.value("-s").is_some_and(|size| size.starts_with(['+', '>', '%'])) {
            for file in &call.args.operands {
                self.replace(file, None);
            }
        }
    }

    /// Emptying all that a search finds is deleting it.
    pub(super) fn empty(&mut self, files: &[&str]) {
        let mut found = files.to_vec();
        found.retain(|file| self.selection_in(file).is_some());
        self.remove(&found, Removal::FILES);
    }
}
