#include "cli/npy.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "support/arithmetic.h"
#include "support/dtype.h"
#include "support/error.h"
#include "support/text.h"

// The format: a magic, two bytes of version, the header's length, a header such as
//
//     {'descr': '<f4', 'fortran_order': False, 'shape': (1, 3), }
//
// and the elements.
namespace sureshot::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::string_view kBfloat =
    "V2";  // NumPy has no such type, and saves that of ml_dtypes as raw bytes

/// NumPy's letter for a kind of number, and how the names of its types begin.
struct Kind {
  char letter;
  std::string_view stem;
};
constexpr std::array<Kind, 5> kKinds{
    {{'b', "bool"}, {'i', "int"}, {'u', "uint"}, {'f', "float"}, {'c', "complex"}}};

struct ElementType {
  std::string name;
  int64_t size = 0;
  bool big_endian = false;
};

[[noreturn]] void refuse_malformed() { refuse("it is not in NumPy's .npy format"); }

std::string_view skip_spaces(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(' '), text.size()));
}

/// Removes `count` characters from the front of `text`, and returns them.
std::string_view take(std::string_view& text, size_t count) {
  if (count > text.size()) refuse_malformed();
  return std::exchange(text, text.substr(count)).substr(0, count);
}

int64_t take_size(std::string_view& text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || value < 0) refuse_malformed();
  text = {end, text.end()};
  return value;
}

std::string_view take_header(std::string_view& file) {
  if (take(file, kMagic.size()) != kMagic) refuse_malformed();
  const size_t length_bytes = take(file, 2)[0] == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, take(file, length_bytes).data(), length_bytes);
  return take(file, length);
}

/// The header from the value of `key` onwards.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::string label = fmt::format("'{}':", key);
  const size_t position = header.find(label);
  if (position == std::string_view::npos) refuse_malformed();
  return skip_spaces(header.substr(position + label.size()));
}

ElementType parse_type(std::string_view text) {
  if (take(text, 1) != "'") refuse("its elements are records, not numbers");
  const std::string_view descr = text.substr(0, text.find('\''));
  const bool big_endian = take(text, 1) == ">";
  if (descr.ends_with(kBfloat)) return {"bfloat16", 2, big_endian};
  const auto* kind = std::ranges::find(kKinds, take(text, 1)[0], &Kind::letter);
  if (kind == kKinds.end()) refuse("its elements are of the type {}, not numbers", in_quotes(descr));
  const int64_t size = take_size(text);
  if (size < 1 || size > 32 || (kind->letter == 'b' && size != 1)) refuse_malformed();
  return {kind->letter == 'b' ? "bool" : fmt::format("{}{}", kind->stem, size * 8), size, big_endian};
}

std::vector<int64_t> parse_shape(std::string_view text) {
  if (take(text, 1) != "(") refuse_malformed();
  std::vector<int64_t> shape;
  for (text = skip_spaces(text); !text.starts_with(')'); text = skip_spaces(text)) {
    shape.push_back(take_size(text));
    if (text.starts_with(',')) text.remove_prefix(1);
  }
  return shape;
}

std::vector<std::byte> to_row_major(std::span<const std::byte> columns, const std::vector<int64_t>& shape,
                                    int64_t element_size) {
  std::vector<std::byte> rows(columns.size());
  for (int64_t source = 0; source * element_size < std::ssize(rows); ++source) {
    // The source's first axis varies fastest, and is the destination's slowest.
    int64_t destination = 0;
    int64_t rest = source;
    for (const int64_t extent : shape) {
      destination = destination * extent + rest % extent;
      rest /= extent;
    }
    std::memcpy(&rows[destination * element_size], &columns[source * element_size], element_size);
  }
  return rows;
}

void swap_bytes(std::vector<std::byte>& data, int64_t element_size) {
  for (auto at = data.begin(); at != data.end(); at += element_size) std::reverse(at, at + element_size);
}

}  // namespace

Array decode_npy(std::span<const std::byte> bytes) {
  std::string_view rest(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  const std::string_view header = take_header(rest);
  const std::span<const std::byte> elements = std::as_bytes(std::span(rest));
  const ElementType type = parse_type(value_of(header, "descr"));
  Array array{.dtype = type.name, .shape = parse_shape(value_of(header, "shape"))};

  int64_t size = type.size;
  for (const int64_t extent : array.shape) size = checked_mul(size, extent);
  if (size != std::ssize(elements)) {
    refuse("{} takes {} bytes, but it has {}", describe_type(array.dtype, array.shape), size,
           elements.size());
  }

  if (value_of(header, "fortran_order").starts_with("True")) {
    array.data = to_row_major(elements, array.shape, type.size);
  } else {
    array.data.assign(elements.begin(), elements.end());
  }
  if (type.big_endian) swap_bytes(array.data, type.size);
  return array;
}

std::vector<std::byte> encode_npy(const Array& array) {
  const std::optional<DType> dtype = dtype_named(array.dtype);
  if (!dtype) bug("a result has the type {}", array.dtype);
  // Each name begins with its kind's letter.
  const char kind = (dtype == DType::BF16 ? kBfloat : array.dtype).front();
  std::string header =
      fmt::format("{{'descr': '<{}{}', 'fortran_order': False, 'shape': ({}{}), }}", kind, size_of(*dtype),
                  fmt::join(array.shape, ", "), array.shape.size() == 1 ? "," : "");

  // Spaces and a newline end the header, so that the elements begin on a multiple of 64.
  constexpr int64_t kPreamble = kMagic.size() + 4;
  header.resize(round_up(kPreamble + std::ssize(header) + 1, 64) - kPreamble, ' ');
  header.back() = '\n';
  std::string text(kMagic);
  text += {1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  text += header;

  std::vector<std::byte> bytes(text.size() + array.data.size());
  std::ranges::copy(array.data, std::ranges::copy(std::as_bytes(std::span(text)), bytes.begin()).out);
  return bytes;
}

}  // namespace sureshot::cli
