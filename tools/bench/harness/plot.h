// Draws a small line chart of benchmark results as SVG, for the docs.

#ifndef LARDER_TOOLS_BENCH_HARNESS_PLOT_H_
#define LARDER_TOOLS_BENCH_HARNESS_PLOT_H_

#include <string>
#include <vector>

namespace larder {

// Both axes are percentages: x on a logarithmic scale, y from 0 to 100 or a little more.
struct Plot {
  struct Line {
    std::string name;
    std::vector<double> y;  // One for each x.
  };

  // The title and the lines' names are not escaped, so they must hold no XML markup.
  std::string ToSvg() const;

  std::string x_title;
  std::vector<double> x;  // At least two, ascending and positive.
  std::vector<Line> lines;
};

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_HARNESS_PLOT_H_
