#include "support/failure.h"

#include <new>

#include "support/error.h"
#include "support/text.h"

namespace sureshot {
namespace {

Failure our_bug(std::string_view what) {
  return {Failure::Kind::Bug, "this is a bug in Sureshot, please report it: " + printable_lines(what)};
}

}  // namespace

Failure current_failure() {
  try {
    throw;
  } catch (const Failure& failure) {
    return failure;
  } catch (const UserError& error) {
    return {Failure::Kind::Refusal, printable_lines(error.what())};
  } catch (const std::bad_alloc&) {
    return {Failure::Kind::OutOfMemory, "out of memory"};
  } catch (const std::exception& error) {
    return our_bug(error.what());
  } catch (...) {
    return our_bug("an exception of an unknown type");
  }
}

}  // namespace sureshot
