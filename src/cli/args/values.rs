//! Reading a flag's value.

use std::time::Duration;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use jiff::civil::Date;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

use crate::model::checks::window;
use crate::model::choice::Choice;
use crate::model::error::Error;
use crate::model::source::selection::Days;

pub fn choice<C: Choice>() -> impl TypedValueParser<Value = C> {
    PossibleValuesParser::new(
        C::VARIANTS
            .iter()
            .map(|choice| PossibleValue::new(choice.word()).help(choice.meaning())),
    )
    .try_map(|word| C::from_word(&word).ok_or("not one of the choices"))
}

pub fn days(text: &str) -> Result<Days, String> {
    let today: Date = Offset::UTC.to_datetime(Timestamp::now()).date();
    Days::parse(text, today).map_err(|Error { message, hint, .. }| format!("{message}. {}", hint))
}

pub fn day(text: &str) -> Result<Date, String> {
    days(text)?.single().ok_or("write one day".into())
}

pub fn moment(text: &str) -> Result<Timestamp, String> {
    window::moment(text, Timestamp::now()).map_err(|failure| failure.hint.to_string())
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let signed: Option<SignedDuration> = text.parse().ok();
    signed
        .and_then(|signed| signed.try_into().ok())
        .ok_or("write a length of time with its unit, such as 500ms, 60s or 5m")
}
