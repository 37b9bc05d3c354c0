//! Memoization across snapshots: the one mechanism that decides whether a result is still valid.
//!
//! A result is stored with its input, under an ID that survives relinking. Each snapshot derives
//! the input again on first use, and gets the stored result if the inputs are equal. Nothing is
//! invalidated explicitly. An input holds large immutable values by address, and uses unit-local
//! indices only, because `DefinitionId` and `BodyId` change on every link.

use std::hash::Hash;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

/// An `Arc` that is compared and hashed by address.
pub type Shared<T> = by_address::ByAddress<Arc<T>>;

pub(crate) fn share<T>(value: &Arc<T>) -> Shared<T> {
    by_address::ByAddress(value.clone())
}

/// A value that is computed from `input` at most once.
pub(crate) struct Memo<I, V> {
    input: I,
    value: OnceLock<V>,
}

impl<I, V> Memo<I, V> {
    /// Returns the value. The result of `compute` must be determined by its argument.
    pub fn get_or_compute(&self, compute: impl FnOnce(&I) -> V) -> &V {
        self.value.get_or_init(|| compute(&self.input))
    }

    pub fn is_computed(&self) -> bool {
        self.value.get().is_some()
    }
}

/// The most recently requested memo of each ID. Successive snapshots share one table.
pub(crate) struct MemoTable<K, I, V>(Mutex<FxHashMap<K, Arc<Memo<I, V>>>>);

impl<K, I, V> Default for MemoTable<K, I, V> {
    fn default() -> Self {
        MemoTable(Mutex::default())
    }
}

impl<K: Hash + Eq, I: PartialEq, V> MemoTable<K, I, V> {
    /// Returns the memo of `id` if it has `input`, and otherwise replaces it with an empty one.
    pub fn get_memo(&self, id: K, input: I) -> Arc<Memo<I, V>> {
        let mut memos = self.0.lock();
        if let Some(memo) = memos.get(&id).filter(|memo| memo.input == input) {
            return memo.clone();
        }
        let memo = Arc::new(Memo { input, value: OnceLock::new() });
        memos.insert(id, memo.clone());
        memo
    }

    pub fn retain_ids(&self, is_live: impl Fn(&K) -> bool) {
        self.0.lock().retain(|id, _| is_live(id));
    }
}

/// A value that is derived lazily from the other fields of a struct. A clone starts empty, so
/// changing a field of the clone cannot leave the value outdated.
pub struct Derived<T>(pub(crate) OnceLock<T>);

impl<T> Default for Derived<T> {
    fn default() -> Self {
        Derived(OnceLock::new())
    }
}

impl<T> Clone for Derived<T> {
    fn clone(&self) -> Self {
        Derived::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recomputes_only_when_input_changes() {
        let table = MemoTable::default();
        let first = table.get_memo("id", 2);
        assert_eq!(*first.get_or_compute(|input| input * 10), 20);
        assert!(table.get_memo("id", 2).is_computed());
        assert!(!table.get_memo("other id", 2).is_computed());

        assert_eq!(*table.get_memo("id", 3).get_or_compute(|input| input * 10), 30);
        // An earlier snapshot keeps its own result.
        assert_eq!(*first.get_or_compute(|_| unreachable!()), 20);

        table.retain_ids(|&id| id != "id");
        assert!(!table.get_memo("id", 3).is_computed());
    }
}
