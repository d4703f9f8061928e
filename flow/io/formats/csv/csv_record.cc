#include "flow/io/formats/csv/csv_record.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <algorithm>
#include <bit>

#include "flow/io/formats/record_reader.h"

namespace larder {
namespace {

constexpr size_t kNone = std::string_view::npos;

int64_t CountLineEndings(std::string_view text) {
  int64_t count = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\r' && text[at] != '\n') continue;
    ++count;
    at += LineEndingSize(text.substr(at)) - 1;
  }
  return count;
}

size_t SkipSpaces(std::string_view text, size_t at) {
  while (at < text.size() && text[at] == ' ') ++at;
  return at;
}

constexpr size_t kChunkBytes = 64;

// A bit for each of kChunkBytes bytes, set where the byte is `wanted`.
uint64_t Matches(const char* chunk, char wanted) {
  uint64_t bits = 0;
#ifdef __SSE2__
  for (size_t at = 0; at < kChunkBytes; at += sizeof(__m128i)) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(chunk + at));
    bits |= static_cast<uint64_t>(_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(wanted))))
            << at;
  }
#else
  for (size_t at = 0; at < kChunkBytes; ++at) bits |= uint64_t{chunk[at] == wanted} << at;
#endif
  return bits;
}

}  // namespace

CsvSplitter::CsvSplitter(char separator) : separator_(separator) {
  for (const char c : {separator, '\r', '\n'}) ends_cell_[static_cast<uint8_t>(c)] = true;
}

CsvSplitter::Result CsvSplitter::Split(std::string_view text, bool at_end) {
  line_count_ = 1;
  size_t at = 0;
  if (separator_ == ' ' || !SplitPlainCells(text, at)) {
    const Result result = SplitAnyCells(text, at_end, at);
    if (result != Result::kRecord) return result;
  }
  // The longest line ending has three bytes.
  if (!at_end && text.size() - at < 3) return Result::kNeedsMoreText;
  byte_count_ = at + LineEndingSize(text.substr(at));
  return Result::kRecord;
}

// Splits a record without quotes, which is the common case, without a branch for each byte. Returns
// false at a quote or near the end of the text, and the caller then takes the general path.
bool CsvSplitter::SplitPlainCells(std::string_view text, size_t& at) {
  cells_.clear();
  const char* cell = text.data();
  for (size_t done = 0; done + kChunkBytes <= text.size(); done += kChunkBytes) {
    const char* const chunk = text.data() + done;
    const uint64_t stops = Matches(chunk, '"') | Matches(chunk, '\r') | Matches(chunk, '\n');
    const uint64_t before_stop = (stops - 1) & ~stops;
    for (uint64_t ends = Matches(chunk, separator_) & before_stop; ends != 0; ends &= ends - 1) {
      const char* const end = chunk + std::countr_zero(ends);
      cells_.emplace_back(cell, end - cell);
      cell = end + 1;
    }
    if (cells_.size() >= kMaxColumns) return false;
    if (stops == 0) continue;
    at = done + std::countr_zero(stops);
    cells_.emplace_back(cell, text.data() + at - cell);
    return text[at] != '"';
  }
  return false;
}

CsvSplitter::Result CsvSplitter::SplitAnyCells(std::string_view text, bool at_end, size_t& at) {
  cells_.clear();
  unescaped_.clear();
  at = 0;
  while (true) {
    if (separator_ == ' ') at = SkipSpaces(text, at);
    if (const size_t first = SkipSpaces(text, at); first < text.size() && text[first] == '"') {
      if (const Result result = SplitQuotedCell(text, at_end, first, at);
          result != Result::kRecord) {
        return result;
      }
    } else {
      const size_t end = EndOfCell(text, first);
      cells_.emplace_back(text.data() + at, end - at);
      at = end;
    }
    if (at == text.size() || text[at] == '\n' || text[at] == '\r') return Result::kRecord;
    if (cells_.size() == kMaxColumns) return Result::kTooManyCells;
    ++at;
  }
}

size_t CsvSplitter::EndOfCell(std::string_view text, size_t from) const {
  while (from < text.size() && !ends_cell_[static_cast<uint8_t>(text[from])]) ++from;
  return from;
}

CsvSplitter::Result CsvSplitter::SplitQuotedCell(std::string_view text, bool at_end, size_t quote,
                                                 size_t& at) {
  bool escaped = false;
  size_t close = text.find('"', quote + 1);
  while (close != kNone && close + 1 < text.size() && text[close + 1] == '"') {
    escaped = true;
    close = text.find('"', close + 2);
  }
  if (close == kNone) return at_end ? Result::kUnclosedQuote : Result::kNeedsMoreText;

  const size_t after = separator_ == ' ' ? close + 1 : SkipSpaces(text, close + 1);
  if (after == text.size() || ends_cell_[static_cast<uint8_t>(text[after])]) {
    const std::string_view quoted = text.substr(quote + 1, close - quote - 1);
    cells_.push_back(escaped ? Unescape(quoted, text.size()) : quoted);
    line_count_ += CountLineEndings(quoted);
    at = after;
    return Result::kRecord;
  }
  // A cell such as `"Heat" (1995)` was never quoted.
  const size_t end = EndOfCell(text, quote);
  if (end < close) return Result::kUnclosedQuote;
  cells_.push_back(text.substr(at, end - at));
  at = end;
  return Result::kRecord;
}

std::string_view CsvSplitter::Unescape(std::string_view quoted, size_t text_size) {
  unescaped_.reserve(text_size);  // Earlier cells point into it, so it must not move.
  const size_t begin = unescaped_.size();
  for (size_t i = 0; i < quoted.size(); ++i) {
    unescaped_.push_back(quoted[i]);
    if (quoted[i] == '"') ++i;
  }
  return {unescaped_.data() + begin, unescaped_.size() - begin};
}

void AppendCsvCell(std::string_view cell, char separator, std::string& out) {
  const auto special = [&](char c) { return c == separator || c == '"' || c == '\r' || c == '\n'; };
  if (std::ranges::none_of(cell, special)) {
    out += cell;
    return;
  }
  out += '"';
  for (const char c : cell) out.append(c == '"' ? 2 : 1, c);
  out += '"';
}

size_t LineEndingSize(std::string_view text) {
  // Python's csv module writes CR CR LF on Windows unless told otherwise.
  if (text.starts_with("\r\r\n")) return 3;
  if (text.starts_with("\r\n")) return 2;
  return text.starts_with('\r') || text.starts_with('\n') ? 1 : 0;
}

}  // namespace larder
