//! Measures what a fleet of simulated clusters costs, and whether a cluster costs more in a larger one.

mod fleet;
mod report;
mod usage;

use std::error::Error;
use std::num::NonZeroUsize;
use std::process::{Command, ExitCode, Stdio};

use capra_sim::rig::block_on;
use clap::Parser;

use fleet::{Figures, Shape};

type Outcome<T> = Result<T, Box<dyn Error>>;

/// Builds simulated clusters of 25 machines in one account, leaves them idle, and restarts the manager.
///
/// Prints a Markdown table. Exits with 1 if a cost per cluster rises with the size of the fleet, or
/// if the manager of up to 1,000 clusters needs more than 512 MiB.
#[derive(Parser)]
struct Arguments {
    /// The sizes of fleet to run, each in a process of its own
    #[arg(
        long,
        value_name = "N",
        value_delimiter = ',',
        default_value = "20,200,1000"
    )]
    clusters: Vec<NonZeroUsize>,
    #[command(flatten)]
    shape: Shape,
    /// Run this many fleets of each size at once, sharing only their process, and report one
    /// fleet's share. This tells the cost of holding more data from the cost of a larger fleet
    #[arg(long, value_name = "N", default_value = "1")]
    copies: NonZeroUsize,
    /// Run one size in this process, and print its figures as JSON
    #[arg(long, hide = true)]
    measure: Option<usize>,
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Returns whether every limit holds.
fn run(mut arguments: Arguments) -> Outcome<bool> {
    if let Some(clusters) = arguments.measure {
        let measuring = fleet::measure(clusters, arguments.copies, arguments.shape);
        let figures = block_on(measuring)?;
        println!("{}", serde_json::to_string(&figures)?);
        return Ok(true);
    }
    arguments.clusters.sort();
    arguments.clusters.dedup();
    let runs = arguments
        .clusters
        .iter()
        .map(|&clusters| measure_apart(clusters, &arguments));
    let runs = runs.collect::<Outcome<Vec<_>>>()?;
    print!("{}", report::table(&runs, arguments.shape));
    if arguments.shape.rate_limits {
        return Ok(true);
    }
    let breaches = report::breaches(&runs, arguments.shape);
    for breach in &breaches {
        eprintln!("error: {breach}");
    }
    Ok(breaches.is_empty())
}

/// Peak memory is kept for a whole process, so no size may share one with another.
fn measure_apart(clusters: NonZeroUsize, arguments: &Arguments) -> Outcome<Figures> {
    eprintln!("running {clusters} clusters");
    let output = Command::new(std::env::current_exe()?)
        .arg(format!("--measure={clusters}"))
        .arg(format!("--copies={}", arguments.copies))
        .args(arguments.shape.rate_limits.then_some("--rate-limits"))
        .args(arguments.shape.tenants.then_some("--tenants"))
        .stderr(Stdio::inherit())
        .output()?;
    if !output.status.success() {
        return Err(format!("the run of {clusters} clusters failed ({})", output.status).into());
    }
    Ok(serde_json::from_slice(&output.stdout)?)
}
