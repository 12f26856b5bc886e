//! What a statement can be given.

use chrono::{DateTime, Utc};
use uuid::Uuid;

/// A parameter. Even a NULL has a type, because PostgreSQL needs one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    Int(Option<i64>),
    Text(Option<String>),
    Blob(Option<Vec<u8>>),
    Uuid(Option<Uuid>),
}

macro_rules! value_from {
    ($($source:ty => $variant:ident($convert:expr);)*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Some(value).into()
            }
        }

        impl From<Option<$source>> for Value {
            fn from(value: Option<$source>) -> Self {
                Self::$variant(value.map($convert))
            }
        }
    )*};
}

value_from! {
    i64 => Int(i64::from);
    u64 => Int(|number| i64::try_from(number).unwrap_or(i64::MAX));
    usize => Int(|number| i64::try_from(number).unwrap_or(i64::MAX));
    bool => Int(i64::from);
    DateTime<Utc> => Int(|time| time.timestamp_millis());
    String => Text(String::from);
    &str => Text(String::from);
    Vec<u8> => Blob(Vec::from);
    Uuid => Uuid(Uuid::from);
}

impl Value {
    pub fn into_text(self) -> Option<String> {
        if let Self::Text(text) = self { text } else { None }
    }
}
