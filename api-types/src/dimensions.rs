//! A filter and a breakdown for each dimension of a click. Their names and descriptions come from [`Dimension`].

use std::{collections::BTreeMap, fmt, marker::PhantomData};

use linkstone_domain::click::Dimension;
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, IgnoredAny, MapAccess, Visitor},
};
use serde_json::json;
use utoipa::{
    IntoParams, PartialSchema, ToSchema,
    openapi::{
        ObjectBuilder, RefOr, Required, Schema,
        path::{Parameter, ParameterBuilder, ParameterIn},
        schema::AdditionalProperties,
    },
};

/// The value that a click must have in each of these dimensions, as it was typed.
#[derive(Clone, Debug, Default)]
pub struct ClickFilter(pub BTreeMap<Dimension, String>);

/// The same parameters in the description of a route for many links, which has no destinations.
pub struct ClickFilterOfMany;

/// Clicks by value, for each dimension that the report has.
#[derive(Clone, Debug, Default)]
pub struct Breakdowns(pub BTreeMap<Dimension, BTreeMap<String, u64>>);

impl<'de> Deserialize<'de> for ClickFilter {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Fields { name_of: Dimension::name, value: PhantomData }).map(Self)
    }
}

impl IntoParams for ClickFilter {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        Dimension::ALL.iter().copied().map(parameter).collect()
    }
}

impl IntoParams for ClickFilterOfMany {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        Dimension::ALL.iter().copied().filter(|it| *it != Dimension::Destination).map(parameter).collect()
    }
}

fn parameter(dimension: Dimension) -> Parameter {
    let described = dimension.described();
    ParameterBuilder::new()
        .name(described.name)
        .parameter_in(ParameterIn::Query)
        .required(Required::False)
        .description(Some(format!(
            "Only clicks with this value in `{}`. {}",
            described.plural, described.meaning
        )))
        .schema(Some(String::schema()))
        .build()
}

impl Serialize for Breakdowns {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self.0.iter().map(|(dimension, counts)| (dimension.described().plural, counts)))
    }
}

impl<'de> Deserialize<'de> for Breakdowns {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Fields { name_of: |it| it.described().plural, value: PhantomData }).map(Self)
    }
}

impl PartialSchema for Breakdowns {
    fn schema() -> RefOr<Schema> {
        let mut object = ObjectBuilder::new();
        for &dimension in Dimension::ALL {
            let described = dimension.described();
            let counts = ObjectBuilder::new()
                .additional_properties(Some(AdditionalProperties::RefOr(u64::schema())))
                .description(Some(format!("Clicks by {}. {}", described.name, described.meaning)))
                .examples([json!({described.example: 3})]);
            object = object.property(described.plural, counts);
            if dimension != Dimension::Destination {
                object = object.required(described.plural);
            }
        }
        object.into()
    }
}

impl ToSchema for Breakdowns {}

/// Reads the fields that are named after a dimension, and passes the others by.
struct Fields<T> {
    name_of: fn(Dimension) -> &'static str,
    value: PhantomData<T>,
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Fields<T> {
    type Value = BTreeMap<Dimension, T>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("named fields")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        let mut values = BTreeMap::new();
        while let Some(name) = fields.next_key::<String>()? {
            let Some(&dimension) = Dimension::ALL.iter().find(|it| (self.name_of)(**it) == name) else {
                fields.next_value::<IgnoredAny>()?;
                continue;
            };
            if values.insert(dimension, fields.next_value()?).is_some() {
                return Err(de::Error::duplicate_field((self.name_of)(dimension)));
            }
        }
        Ok(values)
    }
}
