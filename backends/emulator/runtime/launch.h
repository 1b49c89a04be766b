// A kernel with its arguments and its shape, and the state of the device that runs it.
#pragma once
#include <lanewise/core.h>

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace lanewise {

struct Buffer;

struct Launch {
  Kernel kernel;
  std::vector<Parameter> parameters;
  std::vector<char> arguments;
  Shape shape;

  // The same for every launch of one kernel, or of one instance of a template.
  const void* identity() const { return reinterpret_cast<const void*>(kernel.watched); }
  std::string parameter_name(size_t position) const;
  // Null unless that parameter points into a live buffer.
  Buffer* buffer_of(const Parameter& parameter) const;
  // What the arguments point at, also from inside structs, and the symbols. If the grid with this serial was seen to
  // use anything else, that is every buffer.
  std::vector<Buffer*> reach(uint64_t grid_serial) const;
  // The same for launches that differ only in what memory holds.
  uint64_t key() const;
};

// Work runs when it is enqueued, which is one of the orders that streams allow.
struct Device {
  std::recursive_mutex lock;
  int sticky_error = 0;  // After a fault, every call fails.
  std::map<const void*, size_t> shared_opt_in;
  // While a stream is being captured, its work goes to a graph.
  std::map<const void*, std::vector<std::function<void()>>*> capturing;

  void enqueue(const void* stream, std::function<void()> work);
};

Device& device();
inline thread_local int last_error = 0;

// Learns a kernel's parameters from its address. Without `values`, the arguments are zeros.
Launch bind_by_address(const void* kernel, void** values);
int submit(Launch launch);

}  // namespace lanewise
