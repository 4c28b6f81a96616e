//! A value that a reload changes under those who are using it.

use std::sync::Arc;

use arc_swap::ArcSwap;
use serde::{Deserialize, Deserializer};

/// A server's connections and sessions outlive the config that they began under. They hold their credentials in one
/// of these, so a rotated secret reaches them and nothing has to start again. Clones share the value.
#[derive(Debug, Default)]
pub struct Rotating<T>(Arc<ArcSwap<T>>);

impl<T> Rotating<T> {
    pub fn new(value: T) -> Self {
        Self(Arc::new(ArcSwap::from_pointee(value)))
    }

    pub fn current(&self) -> Arc<T> {
        self.0.load_full()
    }

    pub(super) fn rotate_to(&self, newer: &Self) {
        self.0.store(newer.current());
    }
}

impl<T> Clone for Rotating<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

/// Any two are equal, since a server whose secret has been rotated is still the same server.
impl<T> PartialEq for Rotating<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<T> Eq for Rotating<T> {}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Rotating<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::deserialize(deserializer).map(Self::new)
    }
}
