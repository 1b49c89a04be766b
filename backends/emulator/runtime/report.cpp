#include "report.h"

#include <dlfcn.h>
#include <unistd.h>
#include <unwind.h>

#include <cstdarg>
#include <cstdio>
#include <mutex>
#include <set>

#include "block.h"
#include "settings.h"

namespace lanewise {

static std::string quoted(const std::string& text) {
  std::string json = "\"";
  for (unsigned char c : text) json += c < ' ' || c == '"' || c == '\\' ? format("\\u%04x", c) : std::string(1, c);
  return json + '"';
}

static void write_all(const void* data, size_t size) {
  for (auto* next = static_cast<const char*>(data); size;) {
    ssize_t written = write(settings().report_fd, next, size);
    if (written <= 0) _exit(125);
    next += written, size -= written;
  }
}

static std::recursive_mutex& report_lock() {
  static auto* lock = new std::recursive_mutex;
  return *lock;
}

Record::Record(const char* kind) : json_("{\"kind\":" + quoted(kind)) {}

Record& Record::field(const char* key, const std::string& json) {
  json_ += "," + quoted(key) + ":" + json;
  return *this;
}

Record& Record::text(const char* key, const std::string& value) { return field(key, quoted(value)); }
Record& Record::number(const char* key, uint64_t value) { return field(key, std::to_string(value)); }

Record& Record::numbers(const char* key, const std::vector<uint64_t>& values) {
  std::string list;
  for (uint64_t value : values) list += (list.empty() ? "" : ",") + std::to_string(value);
  return field(key, "[" + list + "]");
}

Record& Record::records(const char* key, const std::vector<Record>& values) {
  std::string list;
  for (const Record& value : values) list += (list.empty() ? "" : ",") + value.json_ + "}";
  return field(key, "[" + list + "]");
}

void Record::send(const void* payload, size_t size) {
  if (payload) number("payload", size);
  std::string line = json_ + "}\n";
  std::lock_guard hold(report_lock());
  write_all(line.data(), line.size());
  write_all(payload, size);
}

std::string format(const char* pattern, ...) {
  char text[1024];
  va_list values;
  va_start(values, pattern);
  vsnprintf(text, sizeof text, pattern, values);
  va_end(values);
  return text;
}

static const char* image_base(const void* address) {
  Dl_info info;
  return dladdr(address, &info) ? static_cast<const char*>(info.dli_fbase) : nullptr;
}

static const char* executable_base() {
  static const char* base = image_base(reinterpret_cast<void*>(&executable_base));
  return base;
}

Pc pc_of(const void* address) { return static_cast<const char*>(address) - executable_base(); }
bool is_in_executable(const void* address) { return image_base(address) == executable_base(); }

static _Unwind_Reason_Code add_frame(_Unwind_Context* frame, void* list) {
  auto& stack = *static_cast<std::vector<uint64_t>*>(list);
  int was_interrupted = 0;
  // An interrupted frame points at its instruction, and all others point after their call.
  auto* address = reinterpret_cast<const char*>(_Unwind_GetIPInfo(frame, &was_interrupted));
  if (is_in_executable(address)) stack.push_back(pc_of(address + was_interrupted));
  return stack.size() < 32 ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static std::vector<uint64_t> call_stack(Pc innermost) {
  std::vector<uint64_t> stack;
  if (innermost) stack.push_back(innermost);
  _Unwind_Backtrace(add_frame, &stack);
  return stack;
}

bool is_news(const char* code, Pc pc) {
  static auto* told = new std::set<std::pair<const char*, Pc>>;
  std::lock_guard hold(report_lock());
  return told->size() < 500 && told->emplace(code, pc).second;
}

void report(const char* code, Severity severity, const std::string& message, Pc pc, Pc other) {
  static const char* const severities[] = {"info", "warning", "error"};
  Record("finding")
      .text("code", code)
      .text("severity", severities[int(severity)])
      .text("message", message)
      .text("kernel", running_kernel_name())
      .numbers("stack", call_stack(pc))
      .number("other", other)
      .send();
}

void end_run(int status) {
  fflush(nullptr);
  _exit(status);
}

void lacks(const char* feature) {
  Record("lacks").text("feature", feature).numbers("stack", call_stack(0)).send();
  end_run(125);
}

}  // namespace lanewise
