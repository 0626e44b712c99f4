//! How long to pause after a failed call, and telling the owner once rather than at each try.

use std::time::Duration;

use super::platform::Failure;
use crate::base::text::announce;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// Well within a request's usual minute, so that one that waits is still delivered.
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

pub struct Backoff {
    activity: String,
    pause: Duration,
    announced: Option<String>,
}

impl Backoff {
    pub fn new(activity: String) -> Self {
        Self { activity, pause: FIRST_PAUSE, announced: None }
    }

    /// Returns the time to wait before the next try.
    pub fn failed(&mut self, failure: &Failure) -> Duration {
        // The pause that a service names counts down, and is still the same cause.
        let cause = match failure {
            Failure::RetryAfter(_) => String::new(),
            other => other.to_string(),
        };
        if self.announced.as_ref() != Some(&cause) {
            announce(format_args!("{} failed, and will be tried again: {failure}", self.activity));
            self.announced = Some(cause);
        }
        if let Failure::RetryAfter(pause) = failure {
            return FIRST_PAUSE.max(*pause);
        }
        let pause = self.pause;
        self.pause = LONGEST_PAUSE.min(pause * 2);
        pause
    }

    pub fn succeeded(&mut self) {
        if self.announced.take().is_some() {
            announce(format_args!("{} works again", self.activity));
        }
    }

    /// Starts again from the shortest pause.
    pub fn reset(&mut self) {
        self.pause = FIRST_PAUSE;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_a_limit_but_the_service_has_the_last_word() {
        let mut backoff = Backoff::new("test".into());
        let down = Failure::Unavailable("x".into());
        backoff.announced = Some(down.to_string());
        let pauses: Vec<_> = (0..7).map(|_| backoff.failed(&down).as_millis()).collect();
        assert_eq!(pauses, [500, 1000, 2000, 4000, 8000, 15_000, 15_000]);
        let asked = Duration::from_secs(90);
        assert_eq!(backoff.failed(&Failure::RetryAfter(asked)), asked);
    }
}
