//! The report's plots, as SVG. Errors and losses are on logarithmic axes.

use plotters::coord::combinators::WithKeyPoints;
use plotters::coord::ranged1d::{AsRangedCoord, ValueFormatter};
use plotters::prelude::*;
use serde::Serialize;

const SIZE: (u32, u32) = (520, 320);
const COLOURS: [RGBColor; 2] = [RGBColor(0xd9, 0x82, 0x2b), RGBColor(0x2f, 0x6f, 0xb3)];

#[derive(Serialize)]
pub(super) struct Chart {
    svg: String,
    /// The pixels of the points, which the page draws itself so that each can have its text.
    pub points: Vec<(i32, i32)>,
}

/// What is plotted upward.
#[derive(Clone, Copy)]
pub(super) struct Quantity {
    pub title: &'static str,
    /// Where zero is drawn.
    pub floor: f64,
}

/// Up to two `lines` over generations or epochs, which count from 1.
pub(super) fn course(across: &str, quantity: Quantity, lines: [Vec<(u64, f64)>; 2]) -> Chart {
    let last = lines.iter().flatten().map(|point| point.0).fold(2, u64::max);
    plot((1..last, across), &|step| step.to_string(), quantity, lines, &[])
}

/// `points` of parameters and error, with a line along their `front`.
pub(super) fn trade_off(quantity: Quantity, points: &[(f64, f64)], front: Vec<(f64, f64)>) -> Chart {
    let sizes = logarithmic(points.iter().map(|point| point.0));
    let label = |size: &f64| match *size {
        1e6.. => format!("{}M", size / 1e6),
        1e3.. => format!("{}k", size / 1e3),
        _ => size.to_string(),
    };
    plot((sizes, "parameters"), &label, quantity, [front, Vec::new()], points)
}

/// An axis around `values`, with ticks at round numbers.
fn logarithmic(values: impl Iterator<Item = f64>) -> WithKeyPoints<LogCoord<f64>> {
    let (least, most) =
        values.fold((f64::MAX, 0.0), |(least, most), value| (value.min(least), value.max(most)));
    let (least, most) = (least / 1.15, most * 1.15);
    let digits: &[f64] = match most / least {
        300.0.. => &[10.0],
        8.0.. => &[10.0, 20.0, 50.0],
        _ => &[10.0, 12.0, 15.0, 20.0, 25.0, 30.0, 40.0, 50.0, 60.0, 80.0],
    };
    let ticks = (-8..12).flat_map(|power| digits.iter().map(move |digit| digit * 10_f64.powi(power)));
    (least..most).log_scale().with_key_points(ticks.filter(|tick| (least..most).contains(tick)).collect())
}

fn plot<X: AsRangedCoord<Value: Copy + 'static, CoordDescType: ValueFormatter<X::Value>>>(
    (axis, across): (X, &str),
    label: &dyn Fn(&X::Value) -> String,
    Quantity { title, floor }: Quantity,
    lines: [Vec<(X::Value, f64)>; 2],
    points: &[(X::Value, f64)],
) -> Chart {
    let (mut svg, raised) = (String::new(), |point: &(X::Value, f64)| (point.0, point.1.max(floor)));
    let draw = || -> Result<_, Box<dyn std::error::Error>> {
        let area = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
        let upward = logarithmic(lines.iter().flatten().chain(points).map(|point| raised(point).1));
        let mut builder = ChartBuilder::on(&area);
        let mut chart = builder
            .margin(14)
            .x_label_area_size(38)
            .y_label_area_size(52)
            .build_cartesian_2d(axis, upward)?;
        let mut mesh = chart.configure_mesh();
        mesh.x_desc(across).y_desc(title).x_label_formatter(label).label_style(("sans-serif", 15));
        mesh.light_line_style(TRANSPARENT).bold_line_style(BLACK.mix(0.08)).axis_style(BLACK.mix(0.4));
        mesh.y_label_formatter(&|value| (*value as f32).to_string()).draw()?;
        for (line, colour) in lines.iter().zip(COLOURS) {
            let dots = if line.len() < 3 { 3 } else { 0 };
            chart.draw_series(
                LineSeries::new(line.iter().map(raised), colour.filled().stroke_width(2)).point_size(dots),
            )?;
        }
        area.present()?;
        Ok(points.iter().map(|point| chart.backend_coord(&raised(point))).collect())
    };
    let points = draw().expect("drawing into a string");
    Chart { svg, points }
}
