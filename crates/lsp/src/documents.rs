//! The documents that the client has open, and the text of the other files that responses refer to.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use dashmap::DashMap;
use hotlens_ide::document::text::Text;
use hotlens_project::fs::canonicalize_path;
use lru::LruCache;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tower_lsp_server::gen_lsp_types::Uri;

const MAX_CACHED_TEXTS: NonZeroUsize = NonZeroUsize::new(256).unwrap();

#[derive(Clone)]
pub(crate) struct Document {
    pub uri: Uri,
    pub real_path: Arc<Path>,
    pub text: Arc<Text>,
    pub has_requested_hints: bool,
}

#[derive(Default)]
pub(crate) struct Documents {
    /// Keyed by decoded path, since clients differ in how they escape a URI.
    open: DashMap<PathBuf, Document>,
    disk_cache: DiskCache,
    /// The workspace root as the client wrote it, and its real path.
    pub root: OnceLock<(PathBuf, PathBuf)>,
    pub changed: Notify,
}

impl Documents {
    pub fn get(&self, uri: &Uri) -> Option<Document> {
        Some(self.open.get(&uri.to_file_path().ok()?)?.clone())
    }

    /// Adds the document and returns its real path, or `None` if `uri` is not a file URI.
    pub fn open(&self, uri: Uri, text: Text) -> Option<Arc<Path>> {
        let path = uri.to_file_path().ok()?;
        let real_path: Arc<Path> = canonicalize_path(&path).into();
        let text = Arc::new(text);
        self.open.insert(
            path,
            Document { uri, real_path: real_path.clone(), text, has_requested_hints: false },
        );
        self.changed.notify_one();
        Some(real_path)
    }

    /// Returns the real path, unless the file is still open under another path.
    pub fn close(&self, uri: &Uri) -> Option<Arc<Path>> {
        let (_, document) = self.open.remove(&uri.to_file_path().ok()?)?;
        self.changed.notify_one();
        self.find_by_real_path(&document.real_path).is_none().then_some(document.real_path)
    }

    pub fn edit(&self, uri: &Uri, apply_edit: impl FnOnce(&Text) -> Text) {
        if let Some(mut document) =
            uri.to_file_path().ok().and_then(|path| self.open.get_mut(&path))
        {
            document.text = Arc::new(apply_edit(&document.text));
            self.changed.notify_one();
        }
    }

    /// Returns the document's real path on the first call for `uri`, and `None` afterward.
    pub fn take_first_hint_request(&self, uri: &Uri) -> Option<Arc<Path>> {
        let mut document = self.open.get_mut(&uri.to_file_path().ok()?)?;
        if document.has_requested_hints {
            return None;
        }
        document.has_requested_hints = true;
        Some(document.real_path.clone())
    }

    fn find_by_real_path(&self, real_path: &Path) -> Option<Document> {
        self.open
            .iter()
            .find(|document| document.real_path.as_os_str() == real_path.as_os_str())
            .map(|document| document.clone())
    }

    /// Returns the text of the open document at `real_path`, or else the file's content on disk.
    pub fn get_text(&self, real_path: &Path) -> Option<Arc<Text>> {
        self.find_by_real_path(real_path)
            .map(|document| document.text)
            .or_else(|| self.disk_cache.get_text(real_path))
    }

    /// Returns the URI of `path` under the client's form of the root. A URI with symlinks resolved
    /// would make the client open the file twice.
    pub fn get_uri(&self, path: &Path) -> Option<Uri> {
        let client_path =
            self.root.get().and_then(|(root, real)| Some(root.join(path.strip_prefix(real).ok()?)));
        self.find_by_real_path(path)
            .map(|document| document.uri)
            .or_else(|| Uri::from_file_path(client_path.as_deref().unwrap_or(path)).ok())
    }
}

/// The modification time and text of unopened files, keyed by real path.
struct DiskCache(Mutex<LruCache<PathBuf, (SystemTime, Arc<Text>)>>);

impl Default for DiskCache {
    fn default() -> DiskCache {
        DiskCache(Mutex::new(LruCache::new(MAX_CACHED_TEXTS)))
    }
}

impl DiskCache {
    fn get_text(&self, path: &Path) -> Option<Arc<Text>> {
        let modified = path.metadata().ok()?.modified().ok()?;
        if let Some((cached_modified, text)) = self.0.lock().get(path)
            && *cached_modified == modified
        {
            return Some(text.clone());
        }
        let text = Arc::new(Text::read(path).ok()?);
        self.0.lock().put(path.into(), (modified, text.clone()));
        Some(text)
    }
}
