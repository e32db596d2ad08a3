//! Finds each label of a picture a place beside its point where it covers nothing.

use crate::results::frontier::Position;

#[derive(Clone, Copy)]
pub(super) struct Area {
    pub(super) left: f64,
    pub(super) top: f64,
    pub(super) right: f64,
    pub(super) bottom: f64,
}

/// The sides to try, as steps across and down. The frontier falls to the right, so the room is above that side.
const SIDES: [Position; 8] =
    [(1.0, -1.0), (0.0, -1.0), (1.0, 0.0), (-1.0, 1.0), (0.0, 1.0), (-1.0, 0.0), (1.0, 1.0), (-1.0, -1.0)];

pub(super) struct Labels {
    within: Area,
    taken: Vec<Area>,
}

impl Area {
    fn around((x, y): Position, half_width: f64, half_height: f64) -> Self {
        Self { left: x - half_width, top: y - half_height, right: x + half_width, bottom: y + half_height }
    }

    fn overlaps(&self, other: &Area) -> bool {
        self.left < other.right && other.left < self.right && self.top < other.bottom && other.top < self.bottom
    }

    fn holds(&self, other: &Area) -> bool {
        self.left <= other.left && other.right <= self.right && self.top <= other.top && other.bottom <= self.bottom
    }
}

impl Labels {
    pub(super) fn within(within: Area) -> Self {
        Self { within, taken: Vec::new() }
    }

    /// Keeps labels off a mark or a piece of a line.
    pub(super) fn avoid(&mut self, center: Position, radius: f64) {
        self.taken.push(Area::around(center, radius, radius));
    }

    /// The center of a label of this size beside a mark of this radius, or `None` if there is no room.
    pub(super) fn place(&mut self, (x, y): Position, radius: f64, (width, height): (f64, f64)) -> Option<Position> {
        for (across, down) in SIDES {
            let center = (x + across * (radius + width / 2.0), y + down * (radius + height / 2.0));
            let area = Area::around(center, width / 2.0, height / 2.0);
            if self.within.holds(&area) && !self.taken.iter().any(|taken| taken.overlaps(&area)) {
                self.taken.push(area);
                return Some(center);
            }
        }
        None
    }
}
