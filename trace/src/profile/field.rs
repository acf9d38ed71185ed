//! A field of an event in Chrome's trace format.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

/// What the reader needs of an event's `args`.
#[derive(Default)]
pub(super) struct Args {
    pub correlation: Option<f64>,
    pub bytes: Option<f64>,
    pub grid: Option<[u64; 3]>,
}

/// A value of any type, since exports differ in theirs and users add events of their own. Only a little of it is kept.
#[derive(Default)]
pub(super) enum Field {
    #[default]
    Other,
    Number(f64),
    Id(i128),
    Text(String),
    Grid([u64; 3]),
    Args(Args),
}

impl Field {
    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Id(number) => Some(*number as f64),
            _ => self.text().parse().ok().filter(|number: &f64| number.is_finite()),
        }
    }

    pub fn grid(&self) -> Option<[u64; 3]> {
        if let Self::Grid(grid) = self { Some(*grid) } else { None }
    }

    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => text.trim().into(),
            Self::Number(number) => number.to_string().into(),
            Self::Id(number) => number.to_string().into(),
            _ => "".into(),
        }
    }
}

impl<'de> Deserialize<'de> for Field {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_any(Self::Other)
    }
}

impl<'de> Visitor<'de> for Field {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(Self::Other)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(Self::Other)
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self, E> {
        Ok(Self::Id(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self, E> {
        Ok(Self::Id(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self, E> {
        Ok(Self::Number(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self, E> {
        Ok(Self::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        let (mut grid, mut axes) = ([1; 3], 0..3);
        while let Some(item) = items.next_element::<Self>()? {
            if let (Some(axis), Some(blocks)) = (axes.next(), item.number()) {
                grid[axis] = blocks as u64;
            }
        }
        Ok(Self::Grid(grid))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        let mut args = Args::default();
        while let Some(key) = map.next_key()? {
            match key {
                Arg::Correlation => args.correlation = map.next_value::<Self>()?.number(),
                Arg::Bytes => args.bytes = map.next_value::<Self>()?.number(),
                Arg::Grid => args.grid = map.next_value::<Self>()?.grid(),
                Arg::Other => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(Self::Args(args))
    }
}

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "lowercase")]
enum Arg {
    Correlation,
    Bytes,
    Grid,
    #[serde(other)]
    Other,
}
