// What the run tells the worker: a line of JSON for each record, in a file that the program's own output never enters.
#pragma once
#include <cstdint>
#include <string>
#include <vector>

namespace lanewise {

class Record {
 public:
  explicit Record(const char* kind);
  Record& text(const char* key, const std::string& value);
  Record& number(const char* key, uint64_t value);
  Record& numbers(const char* key, const std::vector<uint64_t>& values);
  Record& records(const char* key, const std::vector<Record>& values);
  // The payload follows the line, whose `payload` field says how long it is.
  void send(const void* payload = nullptr, size_t size = 0);

 private:
  Record& field(const char* key, const std::string& json);
  std::string json_;
};

std::string format(const char* pattern, ...) __attribute__((format(printf, 1, 2)));

// A place in the program's code: the offset of a return address in its executable.
using Pc = uint32_t;
Pc pc_of(const void* address);
bool is_in_executable(const void* address);

enum class Severity { info, warning, error };

// Whether this is the first time, so that a fault in a loop costs one message.
bool is_news(const char* code, Pc pc);
// A finding at `pc`, or else at the caller. "{other}" in the message stands for the line of `other`.
void report(const char* code, Severity severity, const std::string& message, Pc pc = 0, Pc other = 0);
[[noreturn]] void end_run(int status);

}  // namespace lanewise
