//! Edits a JSON object without understanding it.

use core::fmt;

use serde::de::{MapAccess, Visitor};
use serde_json::value::{RawValue, to_raw_value};

use crate::prelude::*;

/// The members of an object in their order, each value as the text that it was. Through a
/// [`Value`], keys would be sorted and long numbers rounded.
pub(super) struct Object(Vec<(String, Box<RawValue>)>);

impl Object {
    /// The value of a member, if there is one of this type.
    pub(super) fn get<'a, T: Deserialize<'a>>(&'a self, key: &str) -> Option<T> {
        let (_, value) = self.0.iter().find(|(name, _)| name == key)?;
        serde_json::from_str(value.get()).ok()
    }

    /// Replaces a member where it stands, or adds it at the end.
    pub(super) fn set(&mut self, key: &str, value: &impl Serialize) {
        // Serializing fails only on a map whose keys are not strings, and the core has none.
        let value = to_raw_value(value).unwrap_or_default();
        match self.0.iter_mut().find(|(name, _)| name == key) {
            Some((_, old)) => *old = value,
            None => self.0.push((key.into(), value)),
        }
    }

    pub(super) fn remove(&mut self, key: &str) {
        self.0.retain(|(name, _)| name != key);
    }

    /// Changes the object at the end of a path of keys, if there is one.
    pub(super) fn edit(&mut self, path: &[&str], change: impl FnOnce(&mut Object)) {
        let Some((key, rest)) = path.split_first() else {
            return change(self);
        };
        if let Some(mut inner) = self.get::<Object>(key) {
            inner.edit(rest, change);
            self.set(key, &inner);
        }
    }
}

impl Serialize for Object {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Object, D::Error> {
        deserializer.deserialize_map(Object(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Object {
    type Value = Object;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<Object, A::Error> {
        while let Some(member) = members.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
