//! ETags, each with the parsed value that it stands for. Bodies are many times larger, and are not kept.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use url::Url;

/// By the size of the values as JSON. The cache holds two generations.
const GENERATION_BYTES: usize = 16 << 20;

pub struct Tagged<T> {
    pub etag: Option<String>,
    pub value: T,
}

/// One address may be read for two purposes, which keep different things.
type Key = (String, TypeId);

struct Cached {
    tagged: Arc<dyn Any + Send + Sync>,
    bytes: usize,
}

/// When the young generation is full it becomes the old one, so what was not asked for meanwhile is dropped.
#[derive(Default)]
pub struct Cache(Mutex<Generations>);

#[derive(Default)]
struct Generations {
    young: HashMap<Key, Cached>,
    young_bytes: usize,
    old: HashMap<Key, Cached>,
}

impl Cache {
    pub fn get<T: Send + Sync + 'static>(&self, url: &Url) -> Option<Arc<Tagged<T>>> {
        let key = (url.to_string(), TypeId::of::<T>());
        let mut generations = self.0.lock();
        if let Some((key, cached)) = generations.old.remove_entry(&key) {
            generations.insert(key, cached);
        }
        generations.young.get(&key)?.tagged.clone().downcast().ok()
    }

    pub fn put<T: Serialize + Send + Sync + 'static>(&self, url: &Url, tagged: Arc<Tagged<T>>) {
        let Some(etag) = &tagged.etag else { return };
        let bytes = url.as_str().len() + etag.len() + serde_json::to_vec(&tagged.value).map_or(0, |json| json.len());
        self.0.lock().insert((url.to_string(), TypeId::of::<T>()), Cached { tagged, bytes });
    }
}

impl Generations {
    fn insert(&mut self, key: Key, cached: Cached) {
        self.young_bytes -= self.young.remove(&key).map_or(0, |replaced| replaced.bytes);
        if self.young_bytes + cached.bytes > GENERATION_BYTES {
            self.old = std::mem::take(&mut self.young);
            self.young_bytes = 0;
        }
        self.old.remove(&key);
        self.young_bytes += cached.bytes;
        self.young.insert(key, cached);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_what_is_asked_for_and_drops_the_rest() {
        let cache = Cache::default();
        let url = |n: usize| Url::parse(&format!("http://127.0.0.1/{n}")).unwrap();
        let large = Arc::new(Tagged { etag: Some("tag".into()), value: "x".repeat(GENERATION_BYTES / 4) });
        for n in 0..9 {
            cache.put(&url(n), large.clone());
            assert!(cache.get::<String>(&url(0)).is_some());
        }
        assert!(cache.get::<String>(&url(1)).is_none());
        assert!(Arc::strong_count(&large) <= 7);
    }
}
