//! SVG pictures, with a panel for each curve or pair of curves. They show what was measured, and no prediction.

use svg::Node;
use svg::node::element::{Element, Text, Title};
use unicode_width::UnicodeWidthStr;

use super::labels::{Area, Labels};
use super::{figure, tick_label, ticks, title};
use crate::base::source::printable;
use crate::results::frontier::{Position, is_gap};
use crate::results::point::Point;
use crate::results::{Comparison, Curve};

/// The plot within its panel.
const PLOT: Area = Area { left: 76.0, top: 52.0, right: 696.0, bottom: 412.0 };
const LEGEND_LEFT: f64 = PLOT.right + 28.0;
const LEGEND_STEP: f64 = 19.0;
const FONT_SIZE: f64 = 12.0;
const LABEL_SIZE: f64 = 11.0;
const TITLE_SIZE: f64 = 15.0;
/// The width of a character over the size of its font, in the widest of the usual fonts.
const CHARACTER_WIDTH: f64 = 0.64;
const MARK_RADIUS: f64 = 4.5;

/// Okabe and Ito's colours, which stay apart for colour-blind readers, with a violet for their faint yellow.
const COLOURS: [&str; 7] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5d3a9b"];
const INK: &str = "#24292f";
const FAINT_INK: &str = "#57606a";
const GAP_FILL: &str = "#fdf0d5";

pub(crate) fn curves_picture(curves: &[Curve]) -> String {
    document(curves.iter().map(|curve| Panel::new(&[curve])).collect())
}

pub(crate) fn comparison_picture(comparison: &Comparison) -> String {
    document(comparison.pairs.iter().map(|pair| Panel::new(&pair.curves)).collect())
}

fn document(panels: Vec<Panel>) -> String {
    let columns = if panels.len() > 2 { 2 } else { 1 };
    let column_width = panels.iter().map(|panel| panel.width).fold(0.0, f64::max).ceil();
    let (mut groups, mut top, mut bottom) = (Vec::new(), 0.0, 0.0);
    for (at, panel) in panels.into_iter().enumerate() {
        if at % columns == 0 {
            top = bottom;
        }
        bottom = f64::max(bottom, top + panel.height());
        let mut group = panel.group;
        group.assign("transform", format!("translate({} {top})", (at % columns) as f64 * column_width));
        groups.push(group);
    }
    let width = column_width * columns as f64;
    let mut document = svg::Document::new().set("width", width).set("height", bottom);
    document.assign("viewBox", format!("0 0 {width} {bottom}"));
    document.assign("font-family", "Helvetica, Arial, sans-serif");
    document.append(element("rect", &[("width", "100%"), ("height", "100%"), ("fill", "white")]));
    groups.into_iter().for_each(|group| document.append(group));
    document.to_string() + "\n"
}

struct Panel {
    group: Element,
    width: f64,
    legend_lines: usize,
    /// The tokens/s/user and the tokens/s/GPU at the far ends of the axes.
    most: Position,
}

/// How a point is drawn. Shapes tell layouts apart once the colours are used up.
#[derive(Clone, Copy)]
struct Mark {
    style: usize,
    is_filled: bool,
}

impl Panel {
    /// One curve has a colour for each layout. Of two, each has one colour.
    fn new(curves: &[&Curve]) -> Self {
        let points = || curves.iter().flat_map(|curve| &curve.points);
        let most = |axis: fn(&Point) -> f64| points().map(axis).fold(0.0, f64::max) * 1.04;
        let (across, up) = (ticks(most(|point| point.position().0), 10), ticks(most(|point| point.position().1), 8));
        let most = (across[across.len() - 1], up[up.len() - 1]);
        let mut panel = Self { group: Element::new("g"), width: LEGEND_LEFT, legend_lines: 0, most };

        let is_pair = curves.len() > 1;
        let mut labels = Labels::within(Area { top: PLOT.top - LABEL_SIZE, right: PLOT.right + 20.0, ..PLOT });
        if !is_pair {
            panel.shade_gaps(curves[0]);
        }
        panel.axes(&across, &up);
        let mut marks = Vec::new();
        for (side, curve) in curves.iter().enumerate() {
            panel.frontier(curve, if is_pair { COLOURS[side] } else { FAINT_INK }, &mut labels);
            let style = |point: &Point| if is_pair { side } else { point.layout_index };
            marks.extend(curve.points.iter().map(|it| (it, Mark { style: style(it), is_filled: it.is_on_frontier })));
        }
        marks.sort_by_key(|(_, mark)| mark.is_filled);
        panel.points(&marks, &mut labels);

        if is_pair {
            for (side, curve) in curves.iter().enumerate() {
                let text = format!("{}: {}", ["A", "B"][side], title(curve));
                panel.title(&text, 19.0 * side as f64 - 10.0, COLOURS[side]);
                panel.legend(Some(Mark { style: side, is_filled: true }.at(panel.legend_place())), ["A", "B"][side]);
            }
        } else {
            panel.title(&title(curves[0]), 0.0, INK);
            for layout in curves[0].layouts() {
                let mark = Mark { style: layout[0].layout_index, is_filled: true };
                panel.legend(Some(mark.at(panel.legend_place())), &layout[0].layout);
            }
        }
        panel.explain_signs(curves);
        panel
    }

    fn height(&self) -> f64 {
        f64::max(PLOT.bottom + 52.0, self.legend_place().1 + 8.0)
    }

    fn place(&self, (speed, throughput): Position) -> Position {
        let x = PLOT.left + speed / self.most.0 * (PLOT.right - PLOT.left);
        (x, PLOT.bottom - throughput / self.most.1 * (PLOT.bottom - PLOT.top))
    }

    fn title(&mut self, title: &str, shift: f64, colour: &str) {
        self.width = self.width.max(PLOT.left + text_width(title, TITLE_SIZE) + 16.0);
        self.group
            .append(text(title, (PLOT.left, 25.0 + shift), TITLE_SIZE, "start", colour).set("font-weight", "bold"));
    }

    fn axes(&mut self, across: &[f64], up: &[f64]) {
        let mut grid = String::new();
        for &tick in across {
            let (x, _) = self.place((tick, 0.0));
            grid += &format!("M{x:.1} {}V{}", PLOT.top, PLOT.bottom);
            self.group.append(text(&tick_label(tick), (x, PLOT.bottom + 14.0), FONT_SIZE, "middle", FAINT_INK));
        }
        for &tick in up {
            let (_, y) = self.place((0.0, tick));
            grid += &format!("M{} {y:.1}H{}", PLOT.left, PLOT.right);
            self.group.append(text(&tick_label(tick), (PLOT.left - 7.0, y), FONT_SIZE, "end", FAINT_INK));
        }
        self.group.append(line(&grid, "#e4e7eb", "1"));
        self.group.append(line(&format!("M{} {}V{}H{}", PLOT.left, PLOT.top, PLOT.bottom, PLOT.right), FAINT_INK, "1"));
        let (middle_x, middle_y) = ((PLOT.left + PLOT.right) / 2.0, (PLOT.top + PLOT.bottom) / 2.0);
        self.group.append(text("tokens/s/user", (middle_x, PLOT.bottom + 35.0), FONT_SIZE + 1.0, "middle", INK));
        let upright = text("tokens/s/GPU", (-middle_y, 16.0), FONT_SIZE + 1.0, "middle", INK);
        self.group.append(upright.set("transform", "rotate(-90)"));
    }

    fn shade_gaps(&mut self, curve: &Curve) {
        for ends in curve.gaps() {
            let [left, right] = ends.map(|point| self.place(point.position()).0);
            let outline = format!("M{:.1} {}H{:.1}V{}H{0:.1}Z", left + 1.0, PLOT.top, right - 1.0, PLOT.bottom);
            self.group.append(element("path", &[("d", &outline), ("fill", GAP_FILL)]));
        }
    }

    fn frontier(&mut self, curve: &Curve, colour: &str, labels: &mut Labels) {
        let spline = curve.spline();
        for piece in 0..spline.knots.len() - 1 {
            let [from, a, b, to] =
                spline.controls(piece).map(|it| self.place(it)).map(|(x, y)| format!("{x:.1} {y:.1}"));
            let mut path = line(&format!("M{from}C{a} {b} {to}"), colour, "1.5");
            let (slower, faster) = (spline.knots[piece], spline.knots[piece + 1]);
            if is_gap(slower, faster) {
                path.assign("stroke-dasharray", "4 4");
            }
            self.group.append(path);

            let ((left, top), (right, bottom)) = (self.place(slower), self.place(faster));
            let steps = ((right - left + bottom - top) / 4.0).ceil();
            for step in 0..steps as usize {
                let speed = slower.0 + (faster.0 - slower.0) * step as f64 / steps;
                labels.avoid(self.place((speed, spline.read(speed))), 0.5);
            }
        }
    }

    /// The last are drawn on top, and get their labels first.
    fn points(&mut self, marks: &[(&Point, Mark)], labels: &mut Labels) {
        for (point, mark) in marks {
            let (center, (speed, throughput)) = (self.place(point.position()), point.position());
            labels.avoid(center, MARK_RADIUS);
            let mut shape = mark.at(center);
            let mut details =
                format!("{}: {} tokens/s/user, {} tokens/s/GPU", point.name(), figure(speed), figure(throughput));
            details.extend(point.listed().map(|listed| format!("; {}", listed.label())));
            shape.append(Title::new(printable(&details)));
            self.group.append(shape);
            if point.queue.is_some() {
                self.group.append(ring(center));
            }
            if !point.is_sound() {
                self.group.append(cross(center));
            }
        }
        for (point, mark) in marks.iter().rev() {
            let label = point.conc().to_string();
            let radius = MARK_RADIUS + if point.queue.is_some() { 3.5 } else { 0.5 };
            let size = (text_width(&label, LABEL_SIZE) + 2.0, LABEL_SIZE);
            if let Some(center) = labels.place(self.place(point.position()), radius, size) {
                self.group.append(text(&label, center, LABEL_SIZE, "middle", mark.colour()));
            }
        }
    }

    fn explain_signs(&mut self, curves: &[&Curve]) {
        let any = |test: &dyn Fn(&Point) -> bool| curves.iter().flat_map(|curve| &curve.points).any(test);
        self.legend_lines += 1;
        if any(&|point| !point.is_on_frontier) {
            let mut hollow = Mark { style: 0, is_filled: false }.at(self.legend_place());
            hollow.assign("stroke", FAINT_INK);
            self.legend(Some(hollow), "dominated");
        }
        if any(&|point| point.queue.is_some()) {
            self.legend(Some(ring(self.legend_place())), "only queues");
        }
        if any(&|point| !point.is_sound()) {
            self.legend(Some(cross(self.legend_place())), "faulty result");
        }
        if curves.iter().any(|curve| curve.gaps().next().is_some()) {
            let (x, y) = self.legend_place();
            let mut dashes = line(&format!("M{} {y}h20", x - 10.0), FAINT_INK, "1.5");
            dashes.assign("stroke-dasharray", "4 4");
            self.legend(Some(dashes), "gap: not measured");
        }
        let sample = text("64", self.legend_place(), LABEL_SIZE, "middle", FAINT_INK);
        self.group.append(sample);
        self.legend(None, "concurrency");
    }

    /// The center of the next sign in the legend.
    fn legend_place(&self) -> Position {
        (LEGEND_LEFT + 8.0, PLOT.top + 8.0 + self.legend_lines as f64 * LEGEND_STEP)
    }

    fn legend(&mut self, sign: Option<Element>, meaning: &str) {
        let (x, y) = self.legend_place();
        sign.into_iter().for_each(|sign| self.group.append(sign));
        self.group.append(text(meaning, (x + 16.0, y), FONT_SIZE, "start", INK));
        self.width = self.width.max(x + 16.0 + text_width(meaning, FONT_SIZE) + 8.0);
        self.legend_lines += 1;
    }
}

impl Mark {
    fn colour(self) -> &'static str {
        COLOURS[self.style % COLOURS.len()]
    }

    fn at(self, (x, y): Position) -> Element {
        let outline = match self.style / COLOURS.len() % 5 {
            0 => circle(MARK_RADIUS),
            1 => "m-4 -4h8v8h-8z".into(),
            2 => "m0 -5.5l5 9.5h-10z".into(),
            3 => "m0 -5.5l5.5 5.5l-5.5 5.5l-5.5 -5.5z".into(),
            _ => "m0 5.5l5 -9.5h-10z".into(),
        };
        let mut shape = line(&format!("M{x:.1} {y:.1}{outline}"), self.colour(), "1.5");
        shape.assign("fill", if self.is_filled { self.colour() } else { "white" });
        shape
    }
}

/// A path around the current point.
fn circle(radius: f64) -> String {
    format!("m-{radius} 0a{radius} {radius} 0 1 0 {0} 0a{radius} {radius} 0 1 0 -{0} 0z", 2.0 * radius)
}

fn ring((x, y): Position) -> Element {
    line(&format!("M{x:.1} {y:.1}{}", circle(MARK_RADIUS + 3.5)), INK, "1")
}

fn cross((x, y): Position) -> Element {
    line(&format!("M{x:.1} {y:.1}m-6 -6l12 12m0 -12l-12 12"), "#cf222e", "1.5")
}

fn line(outline: &str, colour: &str, width: &str) -> Element {
    element("path", &[("d", outline), ("fill", "none"), ("stroke", colour), ("stroke-width", width)])
}

fn element(name: &str, attributes: &[(&str, &str)]) -> Element {
    let mut element = Element::new(name);
    attributes.iter().for_each(|(name, value)| element.assign(*name, *value));
    element
}

/// `y` is the height of the text's middle.
fn text(content: &str, (x, y): Position, size: f64, anchor: &str, colour: &str) -> Text {
    let placed = Text::new(printable(content)).set("x", format!("{x:.1}")).set("y", format!("{:.1}", y + 0.35 * size));
    placed.set("font-size", size).set("text-anchor", anchor).set("fill", colour)
}

fn text_width(content: &str, size: f64) -> f64 {
    printable(content).width() as f64 * size * CHARACTER_WIDTH
}
