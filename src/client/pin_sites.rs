//! The line from which each of a session's present pins has come.

use super::source::Site;
use crate::sql::Pin;

pub struct PinSite {
    pub pin: Pin,
    pub site: Site,
    /// It has begun in the last call.
    pub is_new: bool,
}

#[derive(Default)]
pub struct PinSites {
    pins: Vec<PinSite>,
    /// How many commands the session had sent at the last update.
    commands: u64,
}

impl PinSites {
    /// After each call, with all that pins the session now.
    pub fn update(&mut self, present: impl Iterator<Item = Pin> + Clone, commands: u64, locate: fn() -> Site) {
        let has_sent = std::mem::replace(&mut self.commands, commands) != commands;
        // A pin through the next statement that is still there after one is that statement's own.
        self.pins.retain(|known| present.clone().any(|pin| pin == known.pin) && !(has_sent && known.pin.is_passing()));
        for known in &mut self.pins {
            known.is_new = false;
        }
        for pin in present {
            if self.of(pin).is_none() {
                self.pins.push(PinSite { pin, site: locate(), is_new: true });
            }
        }
    }

    pub fn of(&self, pin: Pin) -> Option<&Site> {
        self.pins.iter().find(|known| known.pin == pin).map(|known| &known.site)
    }

    pub fn all(&self) -> &[PinSite] {
        &self.pins
    }
}
