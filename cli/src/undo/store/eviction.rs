//! Keeping the store within its age and its size, and off a disk that is nearly full.
//! What is evicted stays listed, with the cause.

use rusqlite::params;

use super::Store;
use super::contents::ContentId;
use super::index::Index;
use crate::undo::error::Result;
use crate::undo::model::now;

const DAY: i64 = 86_400_000_000;
const MINUTE: i64 = 60_000_000;
const MOST_KEPT_FREE: u64 = 1 << 30;

/// Folded ones first, then large and old before small and recent, and last what an undo replaced.
/// With ?3, never what the latest step of a workspace needs, nor what was promised since ?2.
const CANDIDATES: &str = "
    WITH kept_steps AS (
        SELECT id FROM (SELECT id, max(time) FROM steps WHERE is_shown GROUP BY place)
        UNION SELECT id FROM steps WHERE is_promised AND time > ?2
    ), kept AS (
        SELECT content FROM kept_steps JOIN changes ON step = kept_steps.id JOIN uses ON change = changes.id
        WHERE is_needed_by_undo AND class = 'shown'
    )
    SELECT id FROM contents
    WHERE lost IS NULL AND size > 0 AND id NOT IN (SELECT content FROM claims WHERE is_needed) AND NOT (?3 AND id IN kept)
    ORDER BY id IN kept, rank, size * 1.0 * (?1 - used) DESC";

/// The other contents of the units that a content belongs to, which are of no use without it.
const REST_OF_UNIT: &str = "
    SELECT DISTINCT theirs.content
    FROM uses AS own JOIN changes AS one ON one.id = own.change
    JOIN changes AS other ON other.step = one.step AND other.unit = one.unit
    JOIN uses AS theirs ON theirs.change = other.id
    WHERE own.content = ? AND own.is_needed_by_undo AND one.unit IS NOT NULL AND NOT EXISTS (
        SELECT 1 FROM uses JOIN changes ON id = change WHERE content = theirs.content AND step != one.step)";

impl Store {
    fn disk(&self) -> Option<(u64, u64)> {
        let disk = nix::sys::statvfs::statvfs(&self.root).ok().filter(|disk| disk.blocks() > 0)?;
        Some((disk.blocks_available() * disk.fragment_size(), disk.blocks() * disk.fragment_size()))
    }

    /// A file system that does not tell is taken to have room.
    pub(super) fn free_room(&self) -> u64 {
        self.disk().map_or(u64::MAX / 4, |(free, _)| free)
    }

    /// What should stay free for the user's own work.
    fn margin(&self) -> u64 {
        self.disk().map_or(0, |(_, total)| MOST_KEPT_FREE.min(total / 20))
    }

    /// How much may be copied in without evicting. On a disk that is nearly full, it is half of the rest.
    pub fn spare_room(&self) -> u64 {
        let free = self.free_room();
        free - self.margin().min(free / 2)
    }

    /// Whether a copy of this size may be made, for which older ones are evicted if that is enough.
    pub(in crate::undo) fn make_room(&self, wanted: u64) -> bool {
        let evict = || self.index()?.evict_for_disk(wanted + self.margin());
        wanted <= self.spare_room() || evict().is_ok_and(|is_enough| is_enough)
    }

    /// For now and then, as other programs may have filled the disk.
    pub fn mind_the_disk(&self) -> Result<()> {
        match self.free_room() < self.margin() {
            true => self.index()?.evict_for_disk(self.margin()).map(drop),
            false => Ok(()),
        }
    }
}

impl Index {
    /// The room that the index and the whole files take.
    pub(super) fn size(&self) -> Result<u64> {
        let size: i64 = self.value(
            "SELECT (page_count - freelist_count) * page_size + (SELECT total(room) FROM contents WHERE whole_mtime IS NOT NULL)
             FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
            [],
        )
        .map(|size: f64| size as i64)?;
        Ok(size as u64)
    }

    pub(super) fn keep_limits(&self) -> Result<()> {
        let limit = self.store.limits.max_size;
        if self.size()? > limit {
            // A little more than is needed, so that the next step need not evict again.
            let goal = limit - limit / 16;
            self.transaction(|| {
                self.evict_down_to(goal, true, "the store was over undo.max_size")
            })?;
            self.shrink()?;
        }
        self.store.renew_reserve();
        Ok(())
    }

    /// Evicts until this much is free, or not at all if that cannot be reached.
    fn evict_for_disk(&self, wanted_free: u64) -> Result<bool> {
        let missing = wanted_free.saturating_sub(self.store.free_room());
        let Some(goal) = self.size()?.checked_sub(missing) else { return Ok(false) };
        let cause = "the store's disk was nearly full";
        let evict = || {
            self.transaction_if(|| self.evict_down_to(goal, false, cause), |is_reached| *is_reached)
        };
        let is_reached = self.store.with_reserve(evict)?;
        if is_reached {
            self.store.with_reserve(|| self.shrink())?;
        }
        Ok(is_reached)
    }

    /// Says whether the goal is reached.
    fn evict_down_to(&self, goal: u64, spares_latest: bool, cause: &str) -> Result<bool> {
        let values = params![now() + MINUTE, now() - DAY, spares_latest];
        let mut size = self.size()?;
        for id in self.column::<ContentId>(CANDIDATES, values)? {
            if size <= goal {
                break;
            }
            if self.lose(id, cause)? {
                for rest in self.column(REST_OF_UNIT, [id])? {
                    self.lose(rest, cause)?;
                }
                size = self.size()?;
            }
        }
        Ok(size <= goal)
    }

    /// Removes the ended sessions that have recorded nothing for `undo.max_age`.
    pub(super) fn expire(&self) -> Result<()> {
        let age = i64::try_from(self.store.limits.max_age.as_micros()).unwrap_or(i64::MAX);
        let oldest = now().saturating_sub(age);
        let sql = "SELECT id, run_id FROM sessions WHERE active < ?";
        let mut expired =
            self.rows(sql, [oldest], |row| Ok((row.get::<_, i64>(0)?, row.get::<_, String>(1)?)))?;
        expired.retain(|(_, run_id)| !self.store.journal_path(run_id).exists());
        if !expired.is_empty() {
            self.transaction(|| {
                for (session, _) in expired {
                    self.remove_session(session)?;
                }
                self.execute("DELETE FROM checkpoints WHERE time < ?", [oldest])?;
                self.sweep_whole_files()
            })?;
        }
        match self.value::<i64>("PRAGMA freelist_count", [])? > 64 {
            true => self.shrink(),
            false => Ok(()),
        }
    }
}
