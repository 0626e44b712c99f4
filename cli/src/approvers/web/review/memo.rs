//! The few results that were last asked for, each kept while its part of the history is unchanged.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use crate::base::sync::lock;
use crate::undo::Error;

pub struct Memo<K, V> {
    capacity: usize,
    /// The most recently used first.
    entries: Mutex<VecDeque<CachedValue<K, V>>>,
}

struct CachedValue<K, V> {
    key: K,
    revision: String,
    value: Arc<V>,
}

impl<K: PartialEq, V> Memo<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, entries: Mutex::default() }
    }

    /// The lock is held while `make` runs, so that fifty diffs that open at once share one sum.
    pub fn get(
        &self,
        key: K,
        revision: &str,
        make: impl FnOnce() -> Result<V, Error>,
    ) -> Result<Arc<V>, Error> {
        let mut entries = lock(&self.entries);
        let position = entries.iter().position(|entry| entry.key == key);
        let entry = match position.and_then(|position| entries.remove(position)) {
            Some(entry) if entry.revision == revision => entry,
            _ => CachedValue { key, revision: revision.to_owned(), value: Arc::new(make()?) },
        };
        let value = Arc::clone(&entry.value);
        entries.push_front(entry);
        entries.truncate(self.capacity);
        Ok(value)
    }
}
