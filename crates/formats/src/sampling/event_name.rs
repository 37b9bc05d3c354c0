//! Event names in perf's syntax: `EVENT[:MODIFIERS]`, `EVENT/TERMS/[MODIFIERS]` and
//! `PMU/TERMS/[MODIFIERS]`. See `perf-list(1)`.

const MODIFIERS: &str = "ukhIGHpPSDWebRX";
/// The terms that configure how an event is sampled, not what it counts.
const SAMPLING_TERMS: [&str; 18] = [
    "period",
    "freq",
    "time",
    "call-graph",
    "stack-size",
    "max-stack",
    "nr",
    "inherit",
    "no-inherit",
    "overwrite",
    "no-overwrite",
    "percore",
    "branch_type",
    "aux-output",
    "aux-action",
    "aux-sample-size",
    "metric-id",
    "cpu",
];

/// Returns `name` without modifiers and sampling terms: `cycles/period=9/u` and `cycles:pp` become
/// `cycles`.
pub(super) fn normalize_event_name(name: &str) -> String {
    let Some((head, terms)) = split_terms(name) else {
        // A tracepoint has a colon too.
        return match name.rsplit_once(':') {
            Some((event, suffix))
                if suffix.chars().all(|character| MODIFIERS.contains(character)) =>
            {
                event.into()
            }
            _ => name.into(),
        };
    };
    if terms.is_empty() { head.into() } else { format!("{head}/{}/", terms.join(",")) }
}

/// Returns the event or PMU before the slashes, and the terms between them that select what is
/// counted.
fn split_terms(name: &str) -> Option<(&str, Vec<&str>)> {
    let (head, rest) = name.split_once('/')?;
    let (terms, _modifiers) = rest.rsplit_once('/')?;
    let selects_event = |term: &&str| {
        let key = term.split_once('=').map_or(*term, |(key, _)| key);
        !key.is_empty() && !SAMPLING_TERMS.contains(&key)
    };
    Some((head, terms.split(',').map(str::trim).filter(selects_event).collect()))
}

/// Returns the normalized name without its PMU: `cpu_core/cycles/P` becomes `cycles`.
fn strip_pmu(name: &str) -> String {
    match split_terms(name) {
        Some((_, terms)) if terms.len() == 1 => terms[0].into(),
        _ => normalize_event_name(name),
    }
}

/// Returns the index in `names` of the closest match for `requested`. Ties prefer `default_index`,
/// then the lowest index.
pub(super) fn find_event(names: &[&str], requested: &str, default_index: usize) -> Option<usize> {
    let matches = names.iter().enumerate().filter_map(|(index, &name)| {
        let aliases = [name.into(), normalize_event_name(name), strip_pmu(name)];
        let distance = aliases.iter().position(|alias| alias == requested)?;
        Some((distance, index != default_index, index))
    });
    matches.min().map(|(.., index)| index)
}

/// Returns whether `event` is proportional to time, unlike cache misses or instructions.
pub fn is_time_event(event: &str) -> bool {
    matches!(
        &*strip_pmu(event),
        "cpu-clock" | "task-clock" | "cycles" | "cpu-cycles" | "ref-cycles" | "cpu" | "wall"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strips_modifiers_and_sampling_terms() {
        for (name, expected, expected_is_time) in [
            ("cycles:ppu", "cycles", true),
            ("cpu-clock/call-graph=fp,freq=99/u", "cpu-clock", true),
            ("cpu_core/cycles,no-inherit/P", "cpu_core/cycles/", true),
            ("cpu/event=0xc0,period=7/", "cpu/event=0xc0/", false),
            ("page-faults/period=1/", "page-faults", false),
            ("sched:sched_switch", "sched:sched_switch", false),
        ] {
            assert_eq!(
                (&*normalize_event_name(name), is_time_event(name)),
                (expected, expected_is_time)
            );
        }
    }

    #[test]
    fn finds_closest_event_name() {
        let names = ["cpu_atom/cycles/P", "cpu_core/cycles/P", "faults:u", "faults"];
        assert_eq!(find_event(&names, "cycles", 1), Some(1));
        assert_eq!(find_event(&names, "cpu_atom/cycles/", 1), Some(0));
        assert_eq!(find_event(&names, "faults", 2), Some(3));
        assert_eq!(find_event(&names, "cpu_core", 1), None);
    }
}
