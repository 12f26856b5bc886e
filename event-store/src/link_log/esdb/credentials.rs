//! Puts the user into the client's settings, which is the only place where its gossip requests look for one.
//!
//! The client's parser would leave the percent-escapes in a password, and it has no setter. So the settings go through
//! their serialised form.

use eventstore::ClientSettings;
use percent_encoding::percent_decode_str;
use serde::{
    Deserialize, Deserializer,
    de::{IntoDeserializer, Visitor, value::MapDeserializer},
    forward_to_deserialize_any,
};
use serde_json::{Error, Map, Value, json};

/// `user` is `NAME:PASSWORD`, as it stands in a URL.
pub(super) fn with_credentials(settings: &ClientSettings, user: &str) -> Result<ClientSettings, Error> {
    let (name, password) = user.split_once(':').unwrap_or((user, ""));
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
    let mut fields = Map::deserialize(serde_json::to_value(settings)?)?;
    fields.insert("default_user_name".into(), json!({"login": decoded(name), "password": decoded(password)}));
    ClientSettings::deserialize(MapDeserializer::new(
        fields.into_iter().map(|(name, value)| (name, Signed(value))),
    ))
}

/// Gives numbers as signed ones. The client writes its durations as `u64`, and reads them only as `i64`.
struct Signed(Value);

impl<'de> Deserializer<'de> for Signed {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0.as_u64() {
            Some(number) => visitor.visit_i64(number.cast_signed()),
            None => self.0.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.0.deserialize_enum(name, variants, visitor)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct newtype_struct seq
        tuple tuple_struct map struct identifier ignored_any
    }
}

impl IntoDeserializer<'_, Error> for Signed {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
