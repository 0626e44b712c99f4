//! Moments as people name them, and as they are shown: in the user's own time zone.

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime, civil};

use super::Checkpoint;
use super::model::Time;
use crate::base::text::{escape, list_some};

const LONGEST_NAME: usize = 80;
const MOST_CHOICES: usize = 20;

/// What `--since` takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    /// A step's number, in one session.
    Step(u32),
    Time(Time),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadWhen {
    #[error(
        "`{text}` names no moment; give a step's number, an age such as 10m, a time such as 12:00, a date such as 2026-03-31, or a checkpoint ({choices})"
    )]
    Unknown { text: String, choices: String },
    #[error("`{0}` is still to come; give a moment in the past")]
    Future(String),
    #[error(
        "`{0}` reads as a step's number or a time, so it cannot name a checkpoint; use a word, such as before-upgrade"
    )]
    TakenName(String),
    #[error(
        "a checkpoint's name is one line of at most {LONGEST_NAME} characters, and does not begin with a dash"
    )]
    OddName,
}

impl When {
    /// `checkpoints` are those of the workspace, oldest first.
    pub fn parse(text: &str, checkpoints: &[Checkpoint]) -> Result<Self, BadWhen> {
        Self::parse_at(text, checkpoints, &ZonedDateTime::now())
    }

    fn parse_at(
        text: &str,
        checkpoints: &[Checkpoint],
        now: &ZonedDateTime,
    ) -> Result<Self, BadWhen> {
        let text = text.trim();
        if let Some(checkpoint) = checkpoints.iter().find(|checkpoint| checkpoint.name == text) {
            return Ok(Self::Time(checkpoint.time));
        }
        if let Ok(number) = text.parse() {
            return Ok(Self::Step(number));
        }
        match time_named(text, now) {
            Some(time) if time > now.timestamp().as_microsecond() => {
                Err(BadWhen::Future(text.to_owned()))
            }
            Some(time) => Ok(Self::Time(time)),
            None => {
                let names: Vec<&str> = checkpoints.iter().rev().map(|it| &*it.name).collect();
                let choices = match names.is_empty() {
                    true => "this workspace has none".into(),
                    false => list_some(&names, MOST_CHOICES),
                };
                Err(BadWhen::Unknown { text: text.to_owned(), choices })
            }
        }
    }
}

/// The name without the space around it, if `--since` could not take it for anything else.
pub fn checkpoint_name(text: &str) -> Result<&str, BadWhen> {
    let name = text.trim();
    let is_plain = !name.is_empty() && !name.starts_with('-') && escape(name) == name;
    if !is_plain || name.chars().count() > LONGEST_NAME {
        return Err(BadWhen::OddName);
    }
    match When::parse(name, &[]) {
        Err(BadWhen::Unknown { .. }) => Ok(name),
        _ => Err(BadWhen::TakenName(name.to_owned())),
    }
}

fn time_named(text: &str, now: &ZonedDateTime) -> Option<Time> {
    if let Ok(age) = humantime::parse_duration(text.strip_suffix(" ago").unwrap_or(text)) {
        let age = i64::try_from(age.as_micros()).unwrap_or(i64::MAX);
        return Some(now.timestamp().as_microsecond().saturating_sub(age));
    }
    if let Ok(exact) = text.parse::<Timestamp>() {
        return Some(exact.as_microsecond());
    }
    let local = local_time_named(&text.to_ascii_lowercase(), now.datetime())?;
    Some(now.time_zone().to_timestamp(local).ok()?.as_microsecond())
}

fn local_time_named(text: &str, now: DateTime) -> Option<DateTime> {
    if let Some(time) = time_of_day(text) {
        // Just after midnight, 23:00 is an hour ago.
        let day = if time <= now.time() { now.date() } else { now.date().yesterday().ok()? };
        return Some(day.to_datetime(time));
    }
    let (day, time) = match text.split_once(' ') {
        Some((day, time)) => (day, time_of_day(time.trim())?),
        None => (text, civil::Time::midnight()),
    };
    let day = match day {
        "today" => now.date(),
        "yesterday" => now.date().yesterday().ok()?,
        _ if day.contains('t') => return text.parse().ok(),
        _ => Date::strptime("%Y-%m-%d", day).ok()?,
    };
    Some(day.to_datetime(time))
}

fn time_of_day(text: &str) -> Option<civil::Time> {
    let text = text.replace(' ', "");
    let formats = ["%H:%M", "%H:%M:%S", "%I%P", "%I:%M%P"];
    formats.into_iter().find_map(|format| civil::Time::strptime(format, &text).ok())
}

/// Shows times so that [`When::parse`] takes them back.
pub struct Clock {
    zone: TimeZone,
    today: Date,
}

impl Clock {
    pub fn local() -> Self {
        Self::at(&ZonedDateTime::now())
    }

    fn at(now: &ZonedDateTime) -> Self {
        Self { zone: now.time_zone().clone(), today: now.date() }
    }

    /// `14:03:09`, `yesterday 14:03:09` or `2026-03-31 14:03:09`.
    pub fn show(&self, time: Time) -> String {
        let exact = Timestamp::from_microsecond(time).unwrap_or(Timestamp::UNIX_EPOCH);
        let local = self.zone.to_datetime(exact);
        let format = if local.date() == self.today {
            "%H:%M:%S"
        } else if local.date().tomorrow().is_ok_and(|next| next == self.today) {
            "yesterday %H:%M:%S"
        } else {
            "%Y-%m-%d %H:%M:%S"
        };
        local.strftime(format).to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Half past nine in the morning, two hours east of Greenwich.
    fn now() -> ZonedDateTime {
        let zone = TimeZone::fixed(jiff::tz::offset(2));
        civil::date(2026, 3, 31).at(9, 30, 0, 0).to_zoned_datetime(zone).unwrap()
    }

    fn utc(text: &str) -> Time {
        text.parse::<Timestamp>().unwrap().as_microsecond()
    }

    #[test]
    fn times_are_in_the_users_zone_and_in_the_past() {
        for (text, expected) in [
            ("10m", "2026-03-31T07:20:00Z"),
            (" 1h 30m ago ", "2026-03-31T06:00:00Z"),
            ("9:15", "2026-03-31T07:15:00Z"),
            ("12:00", "2026-03-30T10:00:00Z"),
            ("8am", "2026-03-31T06:00:00Z"),
            ("5:30 PM", "2026-03-30T15:30:00Z"),
            ("today", "2026-03-30T22:00:00Z"),
            ("yesterday 08:00:05", "2026-03-30T06:00:05Z"),
            ("2026-03-01", "2026-02-28T22:00:00Z"),
            ("2026-03-01 12:00", "2026-03-01T10:00:00Z"),
            ("2026-03-01T12:00", "2026-03-01T10:00:00Z"),
            ("2026-03-01T12:00:00.250Z", "2026-03-01T12:00:00.250Z"),
        ] {
            assert_eq!(When::parse_at(text, &[], &now()), Ok(When::Time(utc(expected))), "{text}");
        }
    }

    #[test]
    fn what_is_shown_can_be_typed() {
        for text in ["2026-03-31T07:00:01Z", "2026-03-30T05:00:00Z", "2025-01-02T03:04:05Z"] {
            let shown = Clock::at(&now()).show(utc(text));
            assert_eq!(When::parse_at(&shown, &[], &now()), Ok(When::Time(utc(text))), "{shown}");
        }
    }

    #[test]
    fn what_means_nothing_is_answered_with_the_choices() {
        let checkpoints = [Checkpoint { name: "lunch".into(), time: 5 }];
        let parse = |text| When::parse_at(text, &checkpoints, &now());
        assert_eq!(parse("lunch"), Ok(When::Time(5)));
        assert_eq!(parse("7"), Ok(When::Step(7)));
        for text in ["lnuch", "25:00", "2026-02-30", ""] {
            assert!(parse(text).unwrap_err().to_string().ends_with("(lunch)"), "{text}");
        }
        assert!(matches!(parse("2026-04-01"), Err(BadWhen::Future(_))));
    }

    #[test]
    fn a_checkpoint_cannot_hide_a_number_or_a_time() {
        for name in ["3", "10m", "12:00", "today", "2999-01-01", "", "-x", "a\nb"] {
            assert!(checkpoint_name(name).is_err(), "{name}");
        }
        assert_eq!(checkpoint_name("before lunch "), Ok("before lunch"));
    }
}
