//! Throttles relinking of the program while compiles finish, because each link invalidates all
//! hints.

use std::time::{Duration, Instant};

/// The interval between links, as a multiple of the duration of the previous link.
const URGENT_INTERVAL_FACTOR: u32 = 5;
const BACKGROUND_INTERVAL_FACTOR: u32 = 20;
const MIN_BACKGROUND_INTERVAL: Duration = Duration::from_secs(2);

pub(crate) struct LinkThrottle {
    last_link_end: Instant,
    last_link_duration: Duration,
    /// Whether the next link may affect an open file.
    pub is_urgent: bool,
}

impl LinkThrottle {
    /// Creates a throttle that allows the first link immediately.
    pub fn new() -> LinkThrottle {
        LinkThrottle { is_urgent: true, ..LinkThrottle::from_link_start(Instant::now()) }
    }

    pub fn from_link_start(link_started: Instant) -> LinkThrottle {
        LinkThrottle {
            last_link_end: Instant::now(),
            last_link_duration: link_started.elapsed(),
            is_urgent: false,
        }
    }

    pub fn get_next_link_time(&self) -> Instant {
        let background_interval =
            (self.last_link_duration * BACKGROUND_INTERVAL_FACTOR).max(MIN_BACKGROUND_INTERVAL);
        self.last_link_end
            + if self.is_urgent {
                self.last_link_duration * URGENT_INTERVAL_FACTOR
            } else {
                background_interval
            }
    }
}
