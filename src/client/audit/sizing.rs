//! From the connections that are in use on average to a `host_max`.

/// A cap, and how it was worked out.
pub struct Sizing {
    pub host_max: u64,
    pub method: String,
}

/// `busy` is the average in a busy second. `uses_second` tells that callers need a connection beside a pinned one.
///
/// The number of callers that come at random has the square root of its average as its standard deviation. With a
/// margin of two of those, few wait, and few connections change hands.
pub fn size(busy: f64, uses_second: bool) -> Sizing {
    // As the report shows them, so that its sum can be checked.
    let in_hundredths = |value: f64| (value * 100.0).round();
    let margin = 2.0 * busy.sqrt();
    let mut method = format!("{busy:.2} in a busy second + {margin:.2} for bursts (twice the square root)");
    if uses_second {
        method += " + 1 kept for second connections";
    }
    let needed = ((in_hundredths(busy) + in_hundredths(margin)) / 100.0).ceil() as u64 + u64::from(uses_second);
    // With one, each slow statement would hold up all workers.
    let host_max = needed.max(2);
    method += if host_max > needed { ", and at least 2" } else { ", rounded up" };
    Sizing { host_max, method }
}
