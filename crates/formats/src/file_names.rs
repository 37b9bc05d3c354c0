//! Interns the source paths that a dump names.

/// Interns the file names of a unit, and numbers them in order of first use.
#[derive(Default)]
pub struct FileNames(pub indexmap::IndexSet<String, rustc_hash::FxBuildHasher>);

impl FileNames {
    pub fn intern(&mut self, name: &str) -> u32 {
        self.0.get_index_of(name).unwrap_or_else(|| self.0.insert_full(name.into()).0) as u32
    }

    pub fn into_vec(self) -> Vec<String> {
        self.0.into_iter().collect()
    }
}
