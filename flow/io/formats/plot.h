// Draws a small line chart, as SVG or as text for a terminal. A Plot is a plain value, which may be
// read from any thread. Drawing cannot fail.

#ifndef LARDER_FLOW_IO_FORMATS_PLOT_H_
#define LARDER_FLOW_IO_FORMATS_PLOT_H_

#include <string>
#include <vector>

namespace larder {

// Both axes are percentages: x on a logarithmic scale, y from 0.
struct Plot {
  struct Line {
    std::string name;
    std::vector<double> y;  // One for each x, and not negative.
  };

  // The title and the lines' names are not escaped, so they must hold no XML markup.
  std::string ToSvg() const;
  // ASCII, in lines of under 80 characters. Where lines of the chart meet, the earlier one shows.
  std::string ToText() const;

  std::string x_title;
  std::vector<double> x;  // At least two, ascending and positive.
  std::vector<Line> lines;
  // The y axis ends here, or at the highest value if that is higher.
  double y_end = 100;
};

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_PLOT_H_
