//! The gate's results as text. Times are microseconds an iteration.

use std::collections::HashMap;

use comfy_table::{CellAlignment, Table, presets};

use super::cell::Cell;
use super::rule::Rule;

/// The most that a cell may cost, as a multiple of its cost in a saved run.
const WORST_RATIO: f64 = 1.1;

/// A titled table. Its first `names` columns are text, and the others figures.
fn table(title: &str, names: usize, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((2, 0));
        if index >= names {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    format!("{title}\n{}", table.trim_fmt())
}

fn header(columns: &str) -> Vec<String> {
    ["host", "workload", "form"].into_iter().chain(columns.split(", ")).map(String::from).collect()
}

fn row(cell: &Cell, figures: &[f64], rest: impl IntoIterator<Item = String>) -> Vec<String> {
    let names = [&cell.host, &cell.workload, &cell.form.to_string()]
        .map(|name| name.replace(char::is_control, " "));
    names
        .into_iter()
        .chain(figures.iter().map(|figure| format!("{figure:.1}")))
        .chain(rest)
        .collect()
}

fn listing<'a>(title: &str, cells: impl IntoIterator<Item = &'a Cell>) -> String {
    let columns = "latency, worst, CPU, cost, block: latency, worst, CPU, cost, estimate, bound, blocked, fails";
    let rows = cells.into_iter().map(|cell| {
        let own = [cell.latency, cell.worst_wait, cell.cpu, cell.cost()];
        let block = [cell.block_latency, cell.block_worst_wait, cell.block_cpu, cell.block_cost()];
        let fails: Vec<String> = Rule::broken_by(cell).iter().map(Rule::to_string).collect();
        let rest = [format!("{:.0}%", 100.0 * cell.blocked_share), fails.join(",")];
        row(cell, &[&own[..], &block, &[cell.estimate, cell.bound]].concat(), rest)
    });
    table(title, 3, [header(columns)].into_iter().chain(rows))
}

/// The so many items with the highest score, highest first.
fn highest<T>(items: &[T], count: usize, score: impl Fn(&T) -> f64) -> impl Iterator<Item = &T> {
    let mut items: Vec<&T> = items.iter().collect();
    items.sort_by(|one, other| score(other).total_cmp(&score(one)));
    items.into_iter().take(count)
}

/// The different values, in order of first appearance.
fn distinct<T: PartialEq>(values: impl Iterator<Item = T>) -> Vec<T> {
    values.fold(Vec::new(), |mut seen, value| {
        if !seen.contains(&value) {
            seen.push(value);
        }
        seen
    })
}

/// The geometric mean of some cells' ratios, for each host and form.
fn by_host_and_form(title: &str, ratios: &[(&Cell, f64)]) -> String {
    let mean = |is_counted: &dyn Fn(&Cell) -> bool| {
        let logs: Vec<f64> = ratios
            .iter()
            .filter(|(cell, _)| is_counted(cell))
            .map(|(_, ratio)| ratio.ln())
            .collect();
        match logs.len() {
            0 => "-".to_owned(),
            count => format!("{:.3}", (logs.iter().sum::<f64>() / count as f64).exp()),
        }
    };
    let forms = distinct(ratios.iter().map(|(cell, _)| cell.form));
    let header = ["host".to_owned()].into_iter().chain(forms.iter().map(ToString::to_string));
    let rows = distinct(ratios.iter().map(|(cell, _)| &cell.host)).into_iter().map(|host| {
        let means = forms.iter().map(|&form| mean(&|cell| cell.host == *host && cell.form == form));
        [host.clone()].into_iter().chain(means).collect()
    });
    let title = format!("{title}, geometric mean: {}", mean(&|_| true));
    table(&title, 1, [header.collect()].into_iter().chain(rows))
}

pub(super) fn every_cell(cells: &[Cell]) -> String {
    listing("Every cell", cells)
}

/// The `worst` cells under each rule, the cost against blocking's, and the counts of failures.
pub fn report(cells: &[Cell], worst: usize) -> String {
    let worst_under = |rule: Rule| {
        let title = format!("Worst by {rule}: furthest past, or nearest to, {}", rule.condition());
        listing(&title, highest(cells, worst, |cell| rule.excess(cell)))
    };
    let mut sections: Vec<String> =
        Rule::ALL.into_iter().filter(|_| worst > 0).map(worst_under).collect();
    let ratios: Vec<_> = cells.iter().map(|cell| (cell, cell.cost() / cell.block_cost())).collect();
    sections.push(by_host_and_form("Cost ÷ blocking's", &ratios));
    let failed = cells.iter().filter(|cell| !Rule::broken_by(cell).is_empty()).count();
    let counts = Rule::ALL.map(|rule| {
        let count = cells.iter().filter(|cell| rule.is_broken_by(cell)).count();
        vec![rule.to_string(), rule.condition(), count.to_string()]
    });
    sections.push(table(&format!("{failed} of {} cells fail", cells.len()), 2, counts));
    sections.join("\n\n")
}

/// How the cost of each cell has changed since an earlier run, and the number that have become too much worse.
pub(super) fn changes(cells: &[Cell], earlier: &[Cell], count: usize) -> (String, usize) {
    let earlier: HashMap<_, _> = earlier.iter().map(|cell| (cell.identity(), cell)).collect();
    let pairs: Vec<(&Cell, &Cell)> =
        cells.iter().filter_map(|cell| Some((cell, *earlier.get(&cell.identity())?))).collect();
    let ratio = |(now, was): &(&Cell, &Cell)| now.cost() / was.cost();
    let list = |(title, sign): (&str, f64)| {
        let rows = highest(&pairs, count, |pair| sign * ratio(pair)).map(|pair @ (now, was)| {
            let figures = [
                now.latency,
                was.latency,
                now.worst_wait,
                was.worst_wait,
                now.cpu,
                was.cpu,
                now.cost(),
                was.cost(),
            ];
            row(now, &figures, [format!("{:.3}", ratio(pair))])
        });
        let header = header("latency, was, worst, was, CPU, was, cost, was, ratio");
        table(title, 3, [header].into_iter().chain(rows))
    };
    let lists = [("Worst against the saved run", 1.0), ("Best against the saved run", -1.0)];
    let mut sections: Vec<String> = lists.into_iter().filter(|_| count > 0).map(list).collect();
    let ratios: Vec<_> = pairs.iter().map(|pair| (pair.0, ratio(pair))).collect();
    let title = format!(
        "Cost ÷ the saved run's, for the {} cells that it has at the same length",
        pairs.len()
    );
    sections.push(by_host_and_form(&title, &ratios));
    let worse = ratios.iter().filter(|(_, ratio)| *ratio > WORST_RATIO).count();
    sections.push(format!("{worse} cells fail by costing over {WORST_RATIO} × the saved run's"));
    (sections.join("\n\n"), worse)
}
