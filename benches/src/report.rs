//! Markdown tables, and the verdict on each target.

/// Prints a heading and what the reader should know of the figures under it.
pub fn heading(title: &str, note: &str) {
    println!("\n## {title}\n\n{note}");
}

pub fn columns(names: &[&str]) {
    println!("\n| | {} |\n|---|{}", names.join(" | "), "---|".repeat(names.len()));
}

pub fn row(label: &str, cells: impl IntoIterator<Item = String>) {
    println!("| {label} | {} |", cells.into_iter().collect::<Vec<_>>().join(" | "));
}

pub fn time(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= *size).unwrap_or((1e-9, "ns"));
    let value = seconds / size;
    format!("{value:.*} {unit}", usize::from(value < 100.0) + usize::from(value < 10.0))
}

pub fn megabytes(bytes: f64) -> String {
    format!("{:.1} MB", bytes / 1e6)
}

pub fn least(figures: &[f64]) -> f64 {
    figures.iter().copied().fold(f64::INFINITY, f64::min)
}

/// What is measured, its figure, and the most that the figure may be.
pub struct Target(pub String, pub f64, pub f64);

pub fn targets(targets: impl IntoIterator<Item = Target>) {
    columns(&["Measured", "At most", "Target"]);
    for Target(what, measured, limit) in targets {
        let verdict = if measured <= limit { "met" } else { "MISSED" };
        row(&what, [((measured * 1e3).round() / 1e3).to_string(), limit.to_string(), verdict.into()]);
    }
}
