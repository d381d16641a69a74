#include "support/json.h"

#include "support/error.h"

namespace sureshot {
namespace {

using nlohmann::json;
using Parser = nlohmann::detail::json_sax_dom_parser<json>;

class ShallowParser : public Parser {
 public:
  using Parser::Parser;

  bool start_object(size_t size) { return descend() && Parser::start_object(size); }
  bool start_array(size_t size) { return descend() && Parser::start_array(size); }
  bool end_object() { return ascend() && Parser::end_object(); }
  bool end_array() { return ascend() && Parser::end_array(); }

 private:
  bool descend() {
    constexpr int kMostDepth = 256;
    if (++depth_ > kMostDepth) refuse("it is nested more than {} deep", kMostDepth);
    return true;
  }
  bool ascend() { return depth_-- > 0; }

  int depth_ = 0;
};

}  // namespace

json parse_json(std::span<const std::byte> bytes, json::input_format_t format) {
  const auto* begin = reinterpret_cast<const uint8_t*>(bytes.data());
  json result;
  ShallowParser parser(result);
  json::sax_parse(begin, begin + bytes.size(), &parser, format);
  return result;
}

}  // namespace sureshot
