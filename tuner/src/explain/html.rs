//! An explanation as one web page that needs nothing else.

use std::fmt::{self, Display, Formatter};

use super::report::{ChoiceReport, Explanation, StepReport};
use super::text::figure;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

/// The plotting area of a chart, in its own units.
const LEFT: f64 = 64.0;
const RIGHT: f64 = 464.0;
const TOP: f64 = 12.0;
const BOTTOM: f64 = 272.0;

/// Text that stays text in an element or an attribute.
struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|letter| match letter {
            '<' | '>' | '&' | '"' | '\'' => write!(f, "&#{};", u32::from(letter)),
            _ => write!(f, "{letter}"),
        })
    }
}

struct Page<'a>(&'a Explanation);

impl Explanation {
    /// A self-contained page: the plan, both sources, charts and a sortable table of variants.
    pub fn to_html(&self) -> String {
        Page(self).to_string()
    }
}

impl Display for Page<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
             <title>vcl explain</title><style>{STYLE}</style></head>\n<body><h1>vcl explain</h1>"
        )?;
        list(&self.0.summary(), f)?;
        for (number, step) in (1..).zip(&self.0.steps) {
            let statements = Escaped(&step.statements);
            writeln!(
                f,
                "<section><h2>Step {number}: <code>{statements}</code></h2>"
            )?;
            section(step, f)?;
            writeln!(f, "</section>")?;
        }
        writeln!(f, "<script>{SCRIPT}</script></body></html>")
    }
}

fn list(lines: &[String], f: &mut Formatter<'_>) -> fmt::Result {
    f.write_str("<ul>")?;
    lines
        .iter()
        .try_for_each(|line| write!(f, "<li>{}</li>", Escaped(line)))?;
    f.write_str("</ul>\n")
}

fn section(step: &StepReport, f: &mut Formatter<'_>) -> fmt::Result {
    list(&step.summary(), f)?;
    if let Some(pattern) = &step.pattern {
        pattern.picture(f)?;
    }
    if let Some(choice) = &step.choice {
        f.write_str("<h3>What decided</h3>")?;
        list(&choice.reasons, f)?;
        f.write_str("<div class=\"charts\">")?;
        roofline(step, choice).fmt(f)?;
        match accuracy(choice) {
            Some(chart) => chart.fmt(f)?,
            None => f.write_str(
                "<p>Run <code>vcl tune</code> to see predicted against measured time.</p>",
            )?,
        }
        f.write_str("</div>\n")?;
        table(choice, f)?;
    }
    for (name, source) in [("OpenCL C", &step.opencl), ("CUDA", &step.cuda)] {
        if let Some(source) = source {
            let source = Escaped(source);
            writeln!(
                f,
                "<details><summary>{name}</summary><pre>{source}</pre></details>"
            )?;
        }
    }
    Ok(())
}

fn table(choice: &ChoiceReport, f: &mut Formatter<'_>) -> fmt::Result {
    let (shown, columns) = (choice.variants.len(), choice.columns());
    write!(f, "<h3>Variants: {shown} of {}</h3>", choice.profiles)?;
    f.write_str("<div class=\"scroll\"><table><thead><tr>")?;
    let times = [("predicted µs", ""), ("measured µs", "")];
    for (heading, name) in times.iter().chain(&columns).chain(&[("profile", "")]) {
        write!(f, "<th title=\"{name}\"><button>{heading}</button></th>")?;
    }
    f.write_str("</tr></thead><tbody>\n")?;
    for variant in &choice.variants {
        let class = if variant.profile == choice.profile {
            "chosen"
        } else {
            ""
        };
        write!(f, "<tr class=\"{class}\">")?;
        for number in variant.numbers(&columns) {
            match number {
                Some(number) => write!(f, "<td data-value=\"{number}\">{}</td>", figure(number))?,
                None => f.write_str("<td></td>")?,
            }
        }
        write!(f, "<td><code>{}</code>", Escaped(&variant.profile))?;
        if let Some(failure) = &variant.failure {
            write!(f, " <em>{}</em>", Escaped(failure))?;
        }
        f.write_str("</td></tr>\n")?;
    }
    f.write_str("</tbody></table></div>\n")
}

/// A line and some points on logarithmic axes.
struct Chart<'a> {
    caption: &'static str,
    axes: [&'static str; 2],
    line: Vec<[f64; 2]>,
    /// Each with its label. The first is the chosen variant's.
    points: Vec<([f64; 2], &'a str)>,
}

fn roofline<'a>(step: &StepReport, choice: &'a ChoiceReport) -> Chart<'a> {
    let flops = step.flops.max(1.0);
    let intensity = flops / step.bytes.max(1.0);
    let ridge = choice.peak_flops / choice.peak_bytes;
    let roof = |intensity: f64| {
        [
            intensity,
            (intensity * choice.peak_bytes).min(choice.peak_flops) / 1e3,
        ]
    };
    let timed = choice.microseconds.is_some();
    let points = choice.variants.iter().filter_map(|variant| {
        let time = if timed {
            variant.microseconds?
        } else {
            variant.predicted_microseconds
        };
        Some(([intensity, flops / time / 1e3], variant.profile.as_str()))
    });
    Chart {
        caption: if timed {
            "Roofline, with measured speeds"
        } else {
            "Roofline, with predicted speeds"
        },
        axes: ["operations per byte", "GFLOP/s"],
        line: [
            intensity.min(ridge) / 4.0,
            ridge,
            intensity.max(ridge) * 4.0,
        ]
        .map(roof)
        .to_vec(),
        points: points.collect(),
    }
}

fn accuracy(choice: &ChoiceReport) -> Option<Chart<'_>> {
    let points = choice.variants.iter().filter_map(|variant| {
        Some((
            [variant.predicted_microseconds, variant.microseconds?],
            variant.profile.as_str(),
        ))
    });
    let points: Vec<_> = points.collect();
    let times = || points.iter().flat_map(|(point, _)| *point);
    let ends = [times().reduce(f64::min)?, times().reduce(f64::max)?];
    choice.microseconds.map(|_| Chart {
        caption: "Predicted against measured time",
        axes: ["predicted µs", "measured µs"],
        line: ends.map(|time| [time; 2]).to_vec(),
        points,
    })
}

/// Maps values to positions along one side of a chart.
struct Scale {
    logarithms: [f64; 2],
    ends: [f64; 2],
}

impl Scale {
    fn of(values: impl Iterator<Item = f64> + Clone, ends: [f64; 2]) -> Self {
        let logarithms = values.map(f64::log10).filter(|value| value.is_finite());
        let low = logarithms.clone().reduce(f64::min).unwrap_or(0.0);
        let high = logarithms.reduce(f64::max).unwrap_or(0.0);
        Self {
            logarithms: [low - 0.2, high + 0.2],
            ends,
        }
    }

    fn at(&self, value: f64) -> f64 {
        let ([low, high], [start, end]) = (self.logarithms, self.ends);
        start + (value.log10() - low) / (high - low) * (end - start)
    }

    fn ticks(&self) -> impl Iterator<Item = f64> {
        let [low, high] = self.logarithms;
        let steps: &[f64] = match high - low {
            2.5.. => &[1.0],
            1.0.. => &[1.0, 2.0, 5.0],
            _ => &[1.0, 1.5, 2.0, 3.0, 5.0, 7.0],
        };
        let decades = (low.floor() as i32..=high.ceil() as i32).map(|power| 10f64.powi(power));
        let ticks = decades.flat_map(|decade| steps.iter().map(move |step| step * decade));
        ticks.filter(move |tick| (low..=high).contains(&tick.log10()))
    }
}

impl Display for Chart<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let all = self
            .line
            .iter()
            .chain(self.points.iter().map(|(point, _)| point));
        let across = Scale::of(all.clone().map(|point| point[0]), [LEFT, RIGHT]);
        let up = Scale::of(all.map(|point| point[1]), [BOTTOM, TOP]);
        let Self {
            caption,
            axes: [x_name, y_name],
            ..
        } = self;
        write!(f, "<figure><figcaption>{caption}</figcaption>")?;
        write!(
            f,
            "<svg viewBox=\"0 0 480 316\" role=\"img\" aria-label=\"{caption}\">"
        )?;
        for tick in across.ticks() {
            let (x, label) = (across.at(tick), figure(tick));
            write!(f, "<path class=\"grid\" d=\"M{x:.1} {TOP}V{BOTTOM}\"/>")?;
            write!(f, "<text x=\"{x:.1}\" y=\"288\">{label}</text>")?;
        }
        for tick in up.ticks() {
            let (y, label) = (up.at(tick), figure(tick));
            write!(f, "<path class=\"grid\" d=\"M{LEFT} {y:.1}H{RIGHT}\"/>")?;
            write!(
                f,
                "<text class=\"side\" x=\"58\" y=\"{y:.1}\">{label}</text>"
            )?;
        }
        write!(f, "<text x=\"264\" y=\"308\">{x_name}</text>")?;
        write!(
            f,
            "<text transform=\"translate(10 142) rotate(-90)\">{y_name}</text>"
        )?;
        f.write_str("<polyline points=\"")?;
        for &[x, y] in &self.line {
            write!(f, "{:.1},{:.1} ", across.at(x), up.at(y))?;
        }
        f.write_str("\"/>")?;
        for (index, &([x, y], label)) in self.points.iter().enumerate().rev() {
            let (class, radius) = if index == 0 { ("chosen", 5) } else { ("", 3) };
            let (x, y, label) = (across.at(x), up.at(y), Escaped(label));
            write!(
                f,
                "<circle class=\"{class}\" cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{radius}\">"
            )?;
            write!(f, "<title>{label}</title></circle>")?;
        }
        f.write_str("</svg></figure>\n")
    }
}
