#include "api/errors.h"

#include <new>

#include "base/host.h"

namespace lanewise::api {
namespace {

/// Made beforehand, and never freed.
lanewise_error out_of_memory{LANEWISE_OUT_OF_MEMORY, "the host is out of memory"};

lanewise_error* make_current_error() {
  try {
    throw;
  } catch (const Failure& error) {
    return new lanewise_error{error.status, error.what()};
  } catch (const OutOfMemory& error) {
    return new lanewise_error{LANEWISE_OUT_OF_MEMORY, error.what()};
  } catch (const HostError& error) {
    return new lanewise_error{LANEWISE_INTERNAL, error.what()};
  } catch (const InputError& error) {
    return new lanewise_error{LANEWISE_BAD_INPUT, error.what()};
  } catch (const Unsupported& error) {
    return new lanewise_error{LANEWISE_UNSUPPORTED, error.what()};
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  } catch (const std::exception& error) {
    return new lanewise_error{LANEWISE_INTERNAL, cause_of(error)};
  }
}

}  // namespace

lanewise_error* current_error() noexcept {
  try {
    return make_current_error();
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  }
}

}  // namespace lanewise::api

lanewise_status lanewise_error_status(const lanewise_error* error) { return error ? error->status : LANEWISE_OK; }

const char* lanewise_error_message(const lanewise_error* error) { return error ? error->message.c_str() : ""; }

void lanewise_error_free(lanewise_error* error) {
  if (error != &lanewise::api::out_of_memory) delete error;
}
