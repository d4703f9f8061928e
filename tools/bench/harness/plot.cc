#include "tools/bench/harness/plot.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

#include "absl/strings/str_format.h"

namespace larder {
namespace {

constexpr double kLeft = 60;
constexpr double kRight = 600;
constexpr double kTop = 20;
constexpr double kBottom = 300;
constexpr double kGridStep = 20;
constexpr std::array kColours = {"#0072b2", "#d55e00", "#009e73"};

std::string Text(double x, double y, std::string_view anchor, std::string_view colour,
                 std::string_view text) {
  return absl::StrFormat("<text x='%.0f' y='%.0f' text-anchor='%s' fill='%s'>%s</text>\n", x, y,
                         anchor, colour, text);
}

}  // namespace

std::string Plot::ToSvg() const {
  double highest = 100;
  for (const Line& line : lines) highest = std::max(highest, std::ranges::max(line.y));
  const auto across = [&](double value) {
    return std::lerp(kLeft, kRight, std::log(value / x.front()) / std::log(x.back() / x.front()));
  };
  const auto up = [&](double value) { return std::lerp(kBottom, kTop, value / highest); };

  std::string svg =
      "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 640 360' width='640' "
      "font-family='sans-serif' font-size='14'>\n<rect width='640' height='360' fill='white'/>\n";
  for (int step = 0; step * kGridStep <= highest; ++step) {
    const double y = up(step * kGridStep);
    absl::StrAppendFormat(&svg, "<path d='M%.0f %.0fH%.0f' stroke='#ddd'/>\n", kLeft, y, kRight);
    svg += Text(kLeft - 8, y + 5, "end", "black", absl::StrFormat("%g%%", step * kGridStep));
  }
  for (const double value : x)
    svg += Text(across(value), kBottom + 20, "middle", "black", absl::StrFormat("%g%%", value));
  svg += Text((kLeft + kRight) / 2, kBottom + 45, "middle", "black", x_title);
  for (size_t i = 0; i < lines.size(); ++i) {
    const char* const colour = kColours[i % kColours.size()];
    absl::StrAppendFormat(&svg, "<polyline fill='none' stroke='%s' stroke-width='2.5' points='",
                          colour);
    for (size_t j = 0; j < x.size(); ++j)
      absl::StrAppendFormat(&svg, "%.1f,%.1f ", across(x[j]), up(lines[i].y[j]));
    svg += "'/>\n";
    svg += Text(kRight - 8, kBottom + 8 - 18 * static_cast<double>(lines.size() - i), "end", colour,
                lines[i].name);
  }
  return svg + "</svg>\n";
}

}  // namespace larder
