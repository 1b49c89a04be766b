// The C library's functions that mean something else in device code, or in a run that must repeat.
#include <sys/time.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "grid.h"
#include "memory.h"
#include "report.h"
#include "status.h"
#include "waiting.h"

namespace lanewise {

static int print_on_device(const char* pattern, va_list values) {
  constexpr size_t max_compared_lines = 100'000;
  char* text = nullptr;
  int length = vasprintf(&text, pattern, values);
  if (length < 0) return length;
  Grid& grid = *running->grid;
  std::lock_guard hold(grid.lock);
  grid.has_side_effects = grid.needs_order = true;
  fputs(text, stdout);
  if (settings().capturing && grid.printed.size() < max_compared_lines) grid.printed.push_back(text);
  free(text);
  return length;
}

[[noreturn]] static void fail_assertion(const char* condition, const char* file, int line) {
  if (!running) {
    fprintf(stderr, "%s:%d: Assertion `%s' failed.\n", file, line, condition);
    abort();
  }
  fprintf(stderr, "%s:%d: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n", file, line,
          running_kernel_name(), blockIdx.x, blockIdx.y, blockIdx.z, threadIdx.x, threadIdx.y, threadIdx.z, condition);
  report("device-assert", Severity::error,
         format("%s fails the assertion `%s`.", running->describe_thread().c_str(), condition));
  running->abandon(status::assertion);
}

}  // namespace lanewise

extern "C" {

int printf(const char* pattern, ...) {
  va_list values;
  va_start(values, pattern);
  int length = lanewise::running ? lanewise::print_on_device(pattern, values) : vprintf(pattern, values);
  va_end(values);
  return length;
}

#ifdef __APPLE__
void __assert_rtn(const char*, const char* file, int line, const char* condition) {
  lanewise::fail_assertion(condition, file, line);
}
#else
void __assert_fail(const char* condition, const char* file, unsigned line, const char*) {
  lanewise::fail_assertion(condition, file, line);
}
#endif

// Programs seed their inputs with the time, and two that are compared must get the same ones.
time_t time(time_t* result) {
  timeval now;
  gettimeofday(&now, nullptr);
  if (lanewise::settings().capturing) {
    static const double first_asked = lanewise::seconds_running();
    now.tv_sec = 1'700'000'000 + lanewise::settings().seed % 100'000'000 + (lanewise::seconds_running() - first_asked);
  }
  return result ? *result = now.tv_sec : now.tv_sec;
}
}

// `new` in device code is rewritten to take from the device's heap, and `delete` comes here from either side.
__attribute__((weak)) void operator delete(void* address) noexcept {
  if (lanewise::running && lanewise::memory().is_in_arena(address)) lanewise::device_free(address);
  else free(address);
}

__attribute__((weak)) void operator delete(void* address, size_t) noexcept { operator delete(address); }
