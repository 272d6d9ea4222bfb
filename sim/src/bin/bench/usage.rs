//! What this process has used so far, as Linux reports it.

use std::alloc::System;

use stats_alloc::StatsAlloc;

use crate::Outcome;

/// The system's allocator, which the manager uses too, with a count of what it is asked for.
#[global_allocator]
static HEAP: StatsAlloc<System> = StatsAlloc::system();

/// `USER_HZ`, the unit of times in `/proc`, which does not follow the kernel's own tick.
const TICKS_PER_SECOND: f64 = 100.0;

fn read(path: &str, parse: fn(&str) -> Option<f64>) -> Outcome<f64> {
    let text = std::fs::read_to_string(path)
        .map_err(|error| format!("cannot read {path}, which needs Linux: {error}"))?;
    parse(&text).ok_or_else(|| format!("{path} is not in the format of proc(5)").into())
}

/// User and system time together.
pub fn cpu_seconds() -> Outcome<f64> {
    read("/proc/self/stat", cpu_seconds_in)
}

pub fn heap_mebibytes() -> f64 {
    let stats = HEAP.stats();
    (stats.bytes_allocated - stats.bytes_deallocated) as f64 / 1024.0 / 1024.0
}

/// A measure of work that, unlike time, does not depend on the machine or on what else it does.
pub fn allocations() -> usize {
    HEAP.stats().allocations
}

pub fn peak_mebibytes() -> Outcome<f64> {
    read("/proc/self/status", peak_mebibytes_in)
}

fn cpu_seconds_in(stat: &str) -> Option<f64> {
    // The second field is the program's name, which may hold spaces. The times are the 14th and 15th.
    let (_, from_third) = stat.rsplit_once(')')?;
    let mut times = from_third
        .split_whitespace()
        .skip(11)
        .map(|field| field.parse::<f64>().ok());
    Some((times.next()?? + times.next()??) / TICKS_PER_SECOND)
}

fn peak_mebibytes_in(status: &str) -> Option<f64> {
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_found_behind_any_name() {
        let stat = "7 (a) b) R 1 7 7 0 -1 4194304 90 0 0 0 225 25 3 4 20 0 1";
        assert_eq!(cpu_seconds_in(stat), Some(2.5));
    }

    #[test]
    fn the_peak_is_that_of_resident_memory() {
        let status = "VmPeak:\t 9000 kB\nVmHWM:\t 3072 kB\nVmRSS:\t 1024 kB\n";
        assert_eq!(peak_mebibytes_in(status), Some(3.0));
    }
}
