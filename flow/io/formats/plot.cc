#include "flow/io/formats/plot.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace larder {
namespace {

constexpr int kGridSteps = 5;

// The chart's area in the SVG.
constexpr double kLeft = 60;
constexpr double kRight = 600;
constexpr double kTop = 20;
constexpr double kBottom = 300;
constexpr std::array kColours = {"#0072b2", "#d55e00", "#009e73"};

// The chart's area in text, and the width of the y axis to its left.
constexpr int kLastTextColumn = 63;
constexpr int kTextRowsPerGridStep = 3;
constexpr int kLastTextRow = kGridSteps * kTextRowsPerGridStep;
constexpr int kTextMargin = 7;
constexpr std::string_view kMarks = "*.o";

std::string PercentLabel(double value) { return absl::StrFormat("%.4g%%", value); }

double HighestY(const Plot& plot) {
  double highest = plot.y_end;
  for (const Plot::Line& line : plot.lines) highest = std::max(highest, std::ranges::max(line.y));
  return highest;
}

// Where `x` lies along the axis, from 0 to 1.
double PositionOfX(const Plot& plot, double x) {
  return std::log(x / plot.x.front()) / std::log(plot.x.back() / plot.x.front());
}

double YAtPosition(const Plot& plot, const Plot::Line& line, double position) {
  size_t next = 1;
  while (next + 1 < plot.x.size() && PositionOfX(plot, plot.x[next]) < position) ++next;
  const double from = PositionOfX(plot, plot.x[next - 1]);
  const double to = PositionOfX(plot, plot.x[next]);
  return std::lerp(line.y[next - 1], line.y[next], to > from ? (position - from) / (to - from) : 1);
}

// Chooses the values of x to label, so that the labels do not overlap. Powers of ten come first.
std::vector<double> LabelledX(const Plot& plot) {
  constexpr double kLeastGap = 0.11;
  std::vector<double> candidates = plot.x;
  std::ranges::stable_partition(
      candidates, [](double x) { return std::abs(std::remainder(std::log10(x), 1)) < 1e-9; });
  std::vector<double> chosen;
  for (const double x : candidates) {
    const auto is_near = [&](double other) {
      return std::abs(PositionOfX(plot, x) - PositionOfX(plot, other)) < kLeastGap;
    };
    if (std::ranges::none_of(chosen, is_near)) chosen.push_back(x);
  }
  std::ranges::sort(chosen);
  return chosen;
}

std::string SvgText(double x, double y, std::string_view anchor, std::string_view colour,
                    std::string_view text) {
  return absl::StrFormat("<text x='%.0f' y='%.0f' text-anchor='%s' fill='%s'>%s</text>\n", x, y,
                         anchor, colour, text);
}

}  // namespace

std::string Plot::ToSvg() const {
  const double highest = HighestY(*this);
  const auto across = [&](double value) {
    return std::lerp(kLeft, kRight, PositionOfX(*this, value));
  };
  const auto up = [&](double value) { return std::lerp(kBottom, kTop, value / highest); };

  std::string svg =
      "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 640 360' width='640' "
      "font-family='sans-serif' font-size='14'>\n<rect width='640' height='360' fill='white'/>\n";
  for (int step = 0; y_end * step / kGridSteps <= highest; ++step) {
    const double value = y_end * step / kGridSteps;
    absl::StrAppendFormat(&svg, "<path d='M%.0f %.0fH%.0f' stroke='#ddd'/>\n", kLeft, up(value),
                          kRight);
    svg += SvgText(kLeft - 8, up(value) + 5, "end", "black", PercentLabel(value));
  }
  for (const double value : LabelledX(*this))
    svg += SvgText(across(value), kBottom + 20, "middle", "black", PercentLabel(value));
  svg += SvgText((kLeft + kRight) / 2, kBottom + 45, "middle", "black", x_title);

  // The names go in the corner on the right that the lines leave free.
  const bool lines_end_low =
      std::ranges::all_of(lines, [&](const Line& line) { return line.y.back() < highest / 2; });
  const double first_name =
      lines_end_low ? kTop + 18 : kBottom + 8 - 18 * static_cast<double>(lines.size());
  for (size_t i = 0; i < lines.size(); ++i) {
    const char* const colour = kColours[i % kColours.size()];
    absl::StrAppendFormat(&svg, "<polyline fill='none' stroke='%s' stroke-width='2.5' points='",
                          colour);
    for (size_t j = 0; j < x.size(); ++j)
      absl::StrAppendFormat(&svg, "%.1f,%.1f ", across(x[j]), up(lines[i].y[j]));
    svg += "'/>\n";
    svg +=
        SvgText(kRight - 8, first_name + 18 * static_cast<double>(i), "end", colour, lines[i].name);
  }
  return svg + "</svg>\n";
}

std::string Plot::ToText() const {
  const double highest = HighestY(*this);
  const std::string margin(kTextMargin, ' ');
  std::string text;
  std::vector<std::string> rows(kLastTextRow + 1, std::string(kLastTextColumn + 1, ' '));
  for (size_t i = 0; i < lines.size(); ++i) {
    const char mark = kMarks[i % kMarks.size()];
    absl::StrAppendFormat(&text, "%s%c %s\n", margin, mark, lines[i].name);
    for (int column = 0; column <= kLastTextColumn; ++column) {
      const double y = YAtPosition(*this, lines[i], static_cast<double>(column) / kLastTextColumn);
      char& cell = rows[std::lround(y / highest * kLastTextRow)][column];
      if (cell == ' ') cell = mark;
    }
  }
  for (int row = kLastTextRow; row >= 0; --row) {
    const bool is_labelled = row % kTextRowsPerGridStep == 0;
    absl::StrAppendFormat(&text, "%*s |%s\n", kTextMargin - 2,
                          is_labelled ? PercentLabel(highest * row / kLastTextRow) : "",
                          absl::StripTrailingAsciiWhitespace(rows[row]));
  }

  std::string axis = margin + std::string(kLastTextColumn + 1, '-');
  std::string labels;
  for (const double value : LabelledX(*this)) {
    const size_t column = kTextMargin + std::lround(PositionOfX(*this, value) * kLastTextColumn);
    const std::string label = PercentLabel(value);
    axis[column] = '+';
    labels.resize(std::max(labels.size() + 1, column - label.size() / 2), ' ');
    labels += label;
  }
  return absl::StrCat(text, axis, "\n", labels, "\n", margin, x_title, "\n");
}

}  // namespace larder
