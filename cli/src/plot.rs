//! CPU against latency as an SVG picture, with a panel for each workload.

use std::time::Duration;

use anyhow::Result;
use gpunap_bench::{Figures, Strategy};
use gpunap_report::printable;
use plotters::coord::Shift;
use plotters::prelude::*;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

const PANEL: (u32, u32) = (320, 270);
const HEADER_HEIGHT: u32 = 84;
const FONT: &str = "sans-serif";

/// The axes are logarithmic, so latency below this is drawn at it.
const LEAST_LATENCY: f64 = 1.0;

const GPUNAP: RGBColor = RGBColor(213, 94, 0);

/// A letter and a colour for each strategy. The letters keep it readable in grey.
fn style(strategy: Strategy) -> (&'static str, RGBColor) {
    match strategy {
        Strategy::Spin => ("S", RGBColor(0, 0, 0)),
        Strategy::SpinDeep => ("D", RGBColor(90, 90, 90)),
        Strategy::GpunapThreads => ("T", RGBColor(190, 140, 0)),
        Strategy::GpunapSet => ("M", RGBColor(150, 60, 0)),
        Strategy::GpunapUnsized => ("U", RGBColor(200, 60, 90)),
        Strategy::Block => ("B", RGBColor(0, 114, 178)),
        Strategy::Poll100 => ("P", RGBColor(0, 138, 100)),
        Strategy::CudaMiner => ("C", RGBColor(170, 68, 153)),
        Strategy::John => ("J", RGBColor(136, 110, 30)),
        Strategy::Reactor => ("R", RGBColor(51, 34, 136)),
        Strategy::SilentArmy => ("A", RGBColor(60, 150, 190)),
        Strategy::Oracle => ("O", RGBColor(130, 130, 130)),
        Strategy::Gpunap | Strategy::GpunapAt(_) => ("G", GPUNAP),
    }
}

fn target(row: &Figures) -> Option<Duration> {
    if let Strategy::GpunapAt(target) = row.strategy { Some(target) } else { None }
}

/// A lettered disc, as a strategy is drawn in both the panels and the legend.
fn marker(area: &Area<'_>, at: (i32, i32), strategy: Strategy) -> Result<()> {
    use plotters::style::text_anchor::{HPos, Pos, VPos};
    let (letter, colour) = style(strategy);
    area.draw(&Circle::new(at, 7, colour.mix(0.9).filled()))?;
    let font = (FONT, 12).into_font().color(&WHITE).pos(Pos::new(HPos::Center, VPos::Center));
    Ok(area.draw(&Text::new(letter, (at.0, at.1 + 1), font))?)
}

pub fn draw(device: &str, results: &[Vec<Figures>]) -> Result<String> {
    let columns = results.len().clamp(3, 4);
    let rows = results.len().div_ceil(columns).max(1);
    let size = (PANEL.0 * columns as u32, HEADER_HEIGHT + PANEL.1 * rows as u32);
    let mut svg = String::new();
    {
        let root = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        root.fill(&WHITE)?;
        let (top, body) = root.split_vertically(HEADER_HEIGHT);
        header(&top, device, results.first().map_or(&[], Vec::as_slice))?;
        for (area, rows) in body.split_evenly((rows, columns)).iter().zip(results) {
            panel(&root, area, rows)?;
        }
        root.present()?;
    }
    Ok(svg)
}

fn header(area: &Area<'_>, device: &str, rows: &[Figures]) -> Result<()> {
    let title = format!("CPU against latency ({})", printable(device));
    area.draw(&Text::new(title, (12, 10), (FONT, 21)))?;
    let mut x = 20;
    for row in rows.iter().filter(|row| target(row).is_none()) {
        let name = row.strategy.to_string();
        marker(area, (x, 46), row.strategy)?;
        area.draw(&Text::new(name.as_str(), (x + 12, 41), (FONT, 15)))?;
        x += 44 + 7 * name.len() as i32;
    }
    let mut note = "Lower left is better. Latency under 1 µs is drawn at 1 µs.".to_owned();
    let targets: Vec<String> = curve(rows).iter().map(|point| format!("{:?}", point.0)).collect();
    if !targets.is_empty() {
        note += &format!(" The line is gpunap with targets of {}.", targets.join(", "));
    }
    Ok(area.draw(&Text::new(note, (12, 64), (FONT, 15)))?)
}

/// gpunap's rows with a target of their own, from the tightest on.
fn curve(rows: &[Figures]) -> Vec<(Duration, &Figures)> {
    let mut curve: Vec<_> = rows.iter().filter_map(|row| Some((target(row)?, row))).collect();
    curve.sort_by_key(|point| point.0);
    curve
}

fn panel(root: &Area<'_>, area: &Area<'_>, rows: &[Figures]) -> Result<()> {
    let Some(first) = rows.first() else { return Ok(()) };
    let place = |row: &Figures| (row.latency_us.max(LEAST_LATENCY), row.cpu_percent.max(0.01));
    let most_latency = rows.iter().map(|row| place(row).0).fold(100.0, f64::max);
    let least_cpu = rows.iter().map(|row| place(row).1).fold(10.0, f64::min);
    let mut chart = ChartBuilder::on(area)
        .caption(printable(&first.workload), (FONT, 17))
        .margin(10)
        .x_label_area_size(36)
        .y_label_area_size(44)
        .build_cartesian_2d(
            (0.7 * LEAST_LATENCY..1.6 * most_latency).log_scale(),
            (least_cpu / 1.5..150.0).log_scale().with_key_points(
                vec![0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0]
                    .into_iter()
                    .filter(|&tick| tick >= least_cpu / 1.5)
                    .collect(),
            ),
        )?;
    chart
        .configure_mesh()
        .x_desc("latency, µs")
        .y_desc("CPU, %")
        .x_labels(5)
        .x_label_formatter(&|value| format!("{value}"))
        .y_label_formatter(&|value| format!("{value}"))
        .label_style((FONT, 14))
        .light_line_style(TRANSPARENT)
        .bold_line_style(BLACK.mix(0.1))
        .draw()?;
    let line = curve(rows).into_iter().map(|point| place(point.1));
    chart.draw_series(LineSeries::new(line, GPUNAP.filled().stroke_width(2)).point_size(2))?;
    for row in rows.iter().filter(|row| target(row).is_none()) {
        marker(root, chart.backend_coord(&place(row)), row.strategy)?;
    }
    Ok(())
}
