#include "launch.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <sstream>

#include "capture.h"
#include "counters.h"
#include "grid.h"
#include "memory.h"
#include "repeats.h"
#include "report.h"
#include "status.h"

namespace lanewise {

Device& device() {
  static auto* only = new Device;
  return *only;
}

void Device::enqueue(const void* stream, std::function<void()> work) {
  std::lock_guard hold(lock);
  if (auto graph = capturing.find(stream); graph != capturing.end()) graph->second->push_back(std::move(work));
  else if (!sticky_error) work();
}

std::string Launch::parameter_name(size_t position) const {
  std::istringstream names(kernel.parameter_names);
  std::string name;
  // The members of a parameter pack share its name.
  for (size_t i = 0; i <= position; i++) names >> name;
  return name;
}

static Buffer* buffer_named_at(const char* argument) {
  void* address;
  memcpy(&address, argument, sizeof address);
  Buffer* buffer = memory().find(address);
  return buffer && !buffer->is_free ? buffer : nullptr;
}

Buffer* Launch::buffer_of(const Parameter& parameter) const {
  return parameter.is_pointer ? buffer_named_at(&arguments[parameter.offset]) : nullptr;
}

std::vector<Buffer*> Launch::reach(uint64_t grid_serial) const {
  std::vector<Buffer*> named, reached, all;
  for (size_t at = 0; at + sizeof(void*) <= arguments.size(); at += sizeof(void*))
    named.push_back(buffer_named_at(&arguments[at]));
  bool is_indirect = false;
  for (auto [serial, buffer] : memory().live()) {
    bool is_named = buffer->kind == Kind::symbol || std::count(named.begin(), named.end(), buffer);
    is_indirect |= !is_named && (buffer->read_by == grid_serial || buffer->written_by == grid_serial);
    if (is_named) reached.push_back(buffer);
    all.push_back(buffer);
  }
  return is_indirect ? all : reached;
}

uint64_t Launch::key() const {
  uint64_t facts[] = {uint64_t(kernel.watched), shape.grid.x,  shape.grid.y,  shape.grid.z,
                      shape.shared_bytes,       shape.block.x, shape.block.y, shape.block.z};
  return digest_of(arguments.data(), arguments.size(), digest_of(facts, sizeof facts));
}

// Findings and comparisons speak of a buffer by the name and the type that kernels give it.
static void name_buffers(const Launch& launch) {
  std::vector<Buffer*> named;
  for (size_t i = 0; i < launch.parameters.size(); i++) {
    const Parameter& parameter = launch.parameters[i];
    Buffer* buffer = launch.buffer_of(parameter);
    if (!buffer || buffer->kind == Kind::symbol) continue;
    if (std::count(named.begin(), named.end(), buffer)) {
      if (buffer->element != parameter.element) buffer->element = Element::opaque;
    } else {
      buffer->name = launch.parameter_name(i);
      buffer->element = parameter.element;
      named.push_back(buffer);
    }
  }
}

// A kernel that has been watched for long enough gets only spot checks in its later launches.
static void execute(const Launch& launch) {
  static auto* seconds_spent = new std::map<const void*, double>;
  double& spent = (*seconds_spent)[launch.identity()];
  name_buffers(launch);
  LaunchCapture capture(launch);
  Repeat repeat(launch);
  if (capture.allows(repeat.earlier().sample) && repeat.recall()) {
    if (settings().counting) send_counts(launch, 0, repeat.earlier().sample);
    return capture.finish_repeat(repeat);
  }

  double started = seconds_running(), allowed = settings().watch_seconds;
  Grid grid(launch, capture.pace(spent > 2 * allowed ? allowed / 1000 : allowed));
  grid.is_counting = is_worth_counting(launch);
  // Counts are all that is wanted of such a run, so it need not finish a launch that would take long.
  if (settings().counting) grid.pace.sample_after_seconds = 4 * allowed;
  grid.run();
  double seconds = seconds_running() - started;
  spent += seconds;

  bool saw_all = grid.blocks_watched == grid.block_count;
  if (!saw_all)
    for (Buffer* buffer : launch.reach(grid.serial)) buffer->mark_all_written();
  device().sticky_error = grid.error;
  if (!saw_all && !grid.error && is_news("spot-checked", pc_of(launch.identity())))
    report(
        "spot-checked", Severity::info,
        format("To save time, only %zu of the %zu blocks of this launch of `%s` were watched for overruns and races.",
               size_t(grid.blocks_watched), size_t(grid.block_count), launch.kernel.name));
  if (settings().counting) send_counts(launch, grid.is_counting ? grid.blocks_watched : 0, grid.pace.sample);
  repeat.remember(grid, seconds);
  capture.finish(grid);
}

static std::optional<std::string> objection_to(const Launch& launch) {
  const Index &grid = launch.shape.grid, &block = launch.shape.block;
  const Settings& chip = settings();
  uint64_t threads = uint64_t(block.x) * block.y * block.z;
  unsigned max_threads = launch.kernel.max_threads ? std::min(launch.kernel.max_threads, 1024u) : 1024;
  if (!threads || threads > max_threads || (!chip.is_hip && block.z > 64))
    return format("its blocks are %u x %u x %u threads, and it allows 1 to %u", block.x, block.y, block.z, max_threads);
  bool is_too_large =
      chip.is_hip ? uint64_t(grid.x) * block.x > UINT32_MAX : grid.x > INT32_MAX || grid.y > 65535 || grid.z > 65535;
  if (!grid.x || !grid.y || !grid.z || is_too_large)
    return format("%s allows no grid of %u x %u x %u blocks", chip.chip.c_str(), grid.x, grid.y, grid.z);
  size_t opted = device().shared_opt_in[launch.identity()];
  size_t allowed = std::max(chip.shared_bytes_unasked, opted);
  if (launch.shape.shared_bytes > allowed)
    return format("it asks for %zu bytes of dynamic shared memory, and may have %zu on %s", launch.shape.shared_bytes,
                  allowed, chip.chip.c_str());
  return std::nullopt;
}

int submit(Launch launch) {
  std::lock_guard hold(device().lock);
  if (std::optional<std::string> objection = objection_to(launch)) {
    if (is_news("launch-failed", pc_of(launch.identity())))
      report("launch-failed", Severity::warning,
             format("`%s` did not run: %s.", launch.kernel.name, objection->c_str()));
    bool is_memory = launch.shape.shared_bytes > settings().shared_bytes_unasked;
    return last_error = is_memory ? status::invalid_value : status::invalid_configuration;
  }
  const void* stream = launch.shape.stream;
  device().enqueue(stream, [launch = std::move(launch)] { execute(launch); });
  return status::success;
}

namespace {

struct Binding {
  std::optional<Launch> launch;
  bool is_by_address = false;
  void** values = nullptr;
};

Binding& binding() {
  static thread_local Binding* own = new Binding;
  return *own;
}

Launch take_bound() {
  if (!binding().launch) lacks("a kernel whose definition it could not read, as when a macro hides its parameters");
  return *std::exchange(binding().launch, std::nullopt);
}

}  // namespace

int declare_kernel(const char* name, const char* type, const char* file, int line) {
  static int count = 0;
  char* demangled = type ? abi::__cxa_demangle(type, nullptr, nullptr, nullptr) : nullptr;
  Record record = Record("kernel").text("name", name).text("type", demangled ? demangled : type ? type : "");
  record.text("file", file).number("line", line).number("instance", count).send();
  free(demangled);
  return count++;
}

void bind(const Kernel& kernel, const Parameter* parameters, size_t count, const void* const* values) {
  if (running) lacks("launches from device code");
  if (binding().is_by_address) values = binding().values;
  Launch launch{kernel, {parameters, parameters + count}};
  if (count) launch.arguments.resize(parameters[count - 1].offset + parameters[count - 1].size);
  for (size_t i = 0; values && i < count; i++)
    memcpy(&launch.arguments[parameters[i].offset], values[i], parameters[i].size);
  binding().launch = std::move(launch);
}

// A rewritten kernel only hands `bind` the addresses of its parameters, which are ignored here. So it is safe to call
// with no arguments at all.
Launch bind_by_address(const void* kernel, void** values) {
  binding() = {std::nullopt, true, values};
  reinterpret_cast<void (*)()>(const_cast<void*>(kernel))();
  binding().is_by_address = false;
  return take_bound();
}

int launch(const Shape& shape) {
  Launch bound = take_bound();
  bound.shape = shape;
  return submit(std::move(bound));
}

int launch_by_address(const void* kernel, const Shape& shape, void** values) {
  binding().launch = bind_by_address(kernel, values);
  return launch(shape);
}

}  // namespace lanewise
