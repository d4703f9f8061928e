// Splits a cell of text into the items of its list, as people and programs print lists: in [], ()
// or {} or without brackets, and with spaces, commas, semicolons or bars between the items.

#ifndef LARDER_FLOW_IO_BATCHES_COLUMNS_TEXT_LIST_H_
#define LARDER_FLOW_IO_BATCHES_COLUMNS_TEXT_LIST_H_

#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "device/tensor.h"

namespace larder {

// Collects the items of many cells. They point into the cells, or into this object. Not
// thread-safe.
class TextItems {
 public:
  // What a comma between two digits does. A comma with a space after it always separates items.
  enum class Commas : uint8_t { kSeparate, kAreDecimal, kUnknown };

  // Adds the items in row-major order, and sets shape(). Returns an empty string, or else a reason
  // in the style of NumberParser.
  std::string_view AddList(std::string_view cell, bool of_strings, Commas commas);
  // Adds the value of a string in JSON's or Python's quotes.
  std::string_view AddQuoted(std::string_view quoted);

  // The length of the latest lists at each depth, outermost first.
  const Shape& shape() const { return shape_; }

  std::vector<std::string_view> items;

 private:
  std::string_view AddLevel(size_t depth);
  std::string_view AddItem();

  std::deque<std::string> unescaped_;
  Shape shape_;
  // The state within one cell.
  std::string_view rest_;
  bool of_strings_ = false;
  bool is_nested_ = false;
  bool has_items_ = false;
  bool keeps_commas_ = false;  // Within numbers.
  std::string_view string_ends_;
};

// Whether `text` has [], () or {} around it.
bool IsBracketed(std::string_view text);

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_COLUMNS_TEXT_LIST_H_
