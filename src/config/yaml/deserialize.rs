//! From the tree to typed values, with each problem placed on its line.

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, Deserializer, IntoDeserializer, Visitor};

use super::{Value, Yaml};
use crate::config::Problem;
use crate::config::models::Extra;

impl Yaml {
    fn number<T: std::str::FromStr>(&self, what: &str) -> Result<T, Problem> {
        self.scalar()?.trim().replace('_', "").parse().map_err(|_| self.problem(format!("expected {what}")))
    }

    /// Gives a problem that has no place yet the place of this node.
    fn placed<T>(&self, result: Result<T, Problem>) -> Result<T, Problem> {
        result.map_err(|problem| if problem.line.is_none() { self.problem(problem.message) } else { problem })
    }
}

impl<'de> Deserializer<'de> for &'de Yaml {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.placed(visitor.visit_str(self.scalar()?))
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.scalar()?.to_lowercase().as_str() {
            "true" | "yes" | "on" => visitor.visit_bool(true),
            "false" | "no" | "off" => visitor.visit_bool(false),
            _ => Err(self.problem("expected true or false")),
        }
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_u64(visitor)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.placed(visitor.visit_u64(self.number("a whole number that is not negative, such as 5000")?))
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.placed(visitor.visit_f64(self.number("a number, such as 2.5")?))
    }

    /// A key that was left empty is an error, since it was probably meant to restrict something.
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.value {
            Value::Null => visitor.visit_none(),
            Value::Empty => Err(self.missing()),
            _ => self.placed(visitor.visit_some(self)),
        }
    }

    /// One value stands for a list of one.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let items = match &self.value {
            Value::Empty | Value::Null => &[],
            Value::List(items) => items.as_slice(),
            Value::Scalar(_) => std::slice::from_ref(self),
            Value::Map(_) => return Err(self.problem("expected a list; start each item with `- `")),
        };
        visitor.visit_seq(Placed(SeqDeserializer::new(items.iter()), items.iter()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if !matches!(self.value, Value::Map(_) | Value::Empty | Value::Null) {
            return Err(self.problem(
                "expected a group of keys here, each as `key: value` with a space after the colon",
            ));
        }
        let entries = MapDeserializer::new(self.entries().iter().map(|(key, value)| (key, value)));
        self.placed(visitor.visit_map(Placed(entries, self.entries().iter().map(|(_, value)| value))))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        self.deserialize_map(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &str,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        if name == Extra::NAME {
            return visitor.visit_newtype_struct(self.to_json()?).map_err(|error| self.problem(error));
        }
        visitor.visit_newtype_struct(self)
    }

    /// A variant is a word or, if it has a value, a group of one key.
    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Problem> {
        if let [(key, value)] = self.entries() {
            let entry = MapDeserializer::new(std::iter::once((key, value)));
            return self.placed(visitor.visit_enum(MapAccessDeserializer::new(entry)));
        }
        self.placed(visitor.visit_enum(self.scalar()?.into_deserializer()))
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 f32 char str string bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}

impl<'de> IntoDeserializer<'de, Problem> for &'de Yaml {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Places the problems that a type finds after it has read its value, as `try_from` does.
struct Placed<Access, Nodes>(Access, Nodes);

impl<'de, A, N: Iterator<Item = &'de Yaml>> Placed<A, N> {
    fn next<T>(&mut self, result: Result<T, Problem>) -> Result<T, Problem> {
        match self.1.next() {
            Some(node) => node.placed(result),
            None => result,
        }
    }
}

impl<'de, A, N> de::SeqAccess<'de> for Placed<A, N>
where
    A: de::SeqAccess<'de, Error = Problem>,
    N: Iterator<Item = &'de Yaml>,
{
    type Error = Problem;

    fn next_element_seed<T: de::DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Problem> {
        let item = self.0.next_element_seed(seed);
        self.next(item)
    }
}

impl<'de, A, N> de::MapAccess<'de> for Placed<A, N>
where
    A: de::MapAccess<'de, Error = Problem>,
    N: Iterator<Item = &'de Yaml>,
{
    type Error = Problem;

    fn next_key_seed<T: de::DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Problem> {
        self.0.next_key_seed(seed)
    }

    fn next_value_seed<T: de::DeserializeSeed<'de>>(&mut self, seed: T) -> Result<T::Value, Problem> {
        let value = self.0.next_value_seed(seed);
        self.next(value)
    }
}
