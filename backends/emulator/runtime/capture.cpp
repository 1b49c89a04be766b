#include "capture.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "fillings.h"
#include "probes.h"
#include "timeline.h"

namespace lanewise {

constexpr uint64_t max_captured_launches = 20'000;
constexpr unsigned launches_tried_a_kernel = 2, runs_before_thinning = 10;
constexpr double trial_watch_seconds = 0.1, trial_seconds = 0.2, trials_seconds_a_kernel = 3;
constexpr unsigned trial_seconds_at_most = 8, mutant_seconds_at_most = 2;
constexpr size_t max_trial_bytes = 128 << 20;

static const char* name_of(Element element) {
  static const char* const names[] = {"opaque", "i8",  "u8",  "i16",  "u16", "i32", "u32",
                                      "i64",    "u64", "f16", "bf16", "f32", "f64", "bool"};
  return names[int(element)];
}

// Equal digests settle most comparisons, so contents are sent only as far as the allowance goes.
static void keep(uint64_t digest, const void* data, size_t size) {
  static auto* kept = new std::set<uint64_t>;
  static size_t kept_bytes = 0;
  const Settings& asked = settings();
  bool is_wanted = asked.wanted.empty() ? size <= asked.keep_bytes / 8 : asked.wanted.count(digest);
  if (!is_wanted || kept_bytes + size > asked.keep_bytes || !kept->insert(digest).second) return;
  kept_bytes += size;
  Record("contents").number("digest", digest).send(data, size);
}

Record describe_buffer(const Buffer& buffer, size_t size, uint64_t digest, size_t offset) {
  Record record = Record("buffer")
                      .text("name", buffer.name)
                      .text("element", name_of(buffer.element))
                      .number("serial", buffer.serial)
                      .number("size", size)
                      .number("digest", digest);
  if (buffer.element == Element::opaque)
    record.text("fields", buffer.fields.pattern(offset, size)).text("field_element", name_of(buffer.fields.element()));
  return record;
}

static Record describe_contents(const Buffer& buffer, const void* data, size_t size, uint64_t digest,
                                size_t offset = 0) {
  auto* bytes = static_cast<const unsigned char*>(data);
  auto is_filler = [](unsigned char byte) { return byte == 0 || byte == poison; };
  keep(digest, data, size);
  bool is_trivial = !buffer.dirty_pages && std::all_of(bytes, bytes + size, is_filler);
  return describe_buffer(buffer, size, digest, offset).number("is_trivial", is_trivial);
}

// Host threads take their turns in any order, and so two runs may record the same work in different ones.
static void note_host_thread() {
  static const std::thread::id first = std::this_thread::get_id();
  if (std::this_thread::get_id() != first && is_news("threads", 0)) Record("threads").send();
}

void freshen(Buffer& input) {
  if (settings().whole.values.unit == Distribution::none || !std::exchange(input.is_from_host, false)) return;
  uint64_t given = input.digest();
  refill(input, input.size, settings().whole.values, false, given + settings().seed);
  if (input.digest() != given) Record("freshened").number("digest", input.digest()).send();
}

void note_library_work() {
  if (!settings().capturing) return;
  note_host_thread();
  if (is_news("library", 0)) Record("library").send();
}

void capture_copy_back(const Buffer& source, size_t offset, const void* data, size_t size) {
  if (!settings().capturing || !size) return;
  note_host_thread();
  Record contents = describe_contents(source, data, size, digest_of(data, size), offset);
  Record("copy").records("buffers", {contents}).numbers("stack", host_stack()).send();
}

void capture_last_contents(Buffer& buffer) {
  // The program's own memory may be gone by the time that it exits.
  if (buffer.is_host_visible() && buffer.kind != Kind::registered && !buffer.dirty_pages &&
      std::exchange(buffer.holds_results, false))
    capture_copy_back(buffer, 0, buffer.base, buffer.size);
}

static const int captures_at_exit = atexit([] {
  if (!settings().capturing) return;
  timeline().host_waits_for_all();
  for (auto [serial, buffer] : memory().live()) capture_last_contents(*buffer);
});

// Each stands for a launch's kernel, shape and arguments, and for all that memory held.
static std::set<uint64_t>& distinct_launches() {
  static auto* seen = new std::set<uint64_t>;
  return *seen;
}

LaunchCapture::LaunchCapture(const Launch& launch) : launch_(launch) {
  static uint64_t launches = 0;
  const Settings& asked = settings();
  if (!asked.capturing) return;
  note_host_thread();
  ordinal_ = launch_.is_library() ? launches : launches++;
  bool is_full = distinct_launches().size() == max_captured_launches;
  bool is_late = asked.budget_seconds && (seconds_running() > asked.budget_seconds || is_full);
  if (ordinal_ && !launch_.is_library() && (is_late || ordinal_ == asked.stop_at_launch)) {
    Record("stopped").number("ordinal", ordinal_).send();
    end_run(0);
  }
  for (Buffer* buffer : launch_.named_buffers())
    if (buffer) freshen(*buffer);
  if (!launch_.is_library()) run_trials();
  note_inputs();
  // Two vendors' libraries do the same work by other kernels, so only its effect on the rest is compared.
  if (launch_.is_library()) {
    note_library_work();
    return;
  }
  uint64_t state = launch_.key();
  for (auto [serial, buffer] : memory().live()) state = digest_of(&before_[buffer], sizeof(uint64_t), state);
  is_distinct_ = distinct_launches().insert(state).second;
}

void LaunchCapture::note_inputs() {
  for (auto [serial, buffer] : memory().live()) {
    before_[buffer] = buffer->digest();
    if (buffer->is_blank) blank_before_.insert(buffer);
    if (settings().wanted.count(before_[buffer])) keep(before_[buffer], buffer->base, buffer->size);
  }
  std::vector<Buffer*> named = launch_.named_buffers();
  for (size_t i = 0; i < named.size(); i++)
    if (Buffer* buffer = named[i]; buffer && !launch_.parameter(i).is_const && !buffer->is_blank)
      keep(before_[buffer], buffer->base, buffer->size);
}

static Sample planned_sample(uint64_t key) {
  auto planned = settings().samples.find(key);
  return planned == settings().samples.end() ? Sample{} : planned->second;
}

static void send_sample(uint64_t key, const Sample& sample) {
  if (sample.stride > 1) Record("sample").numbers("choice", {key, sample.lead, sample.stride}).send();
}

// Once half of the budget is gone, a kernel that has run often is cut to a few blocks, so that later ones get a turn.
Pace LaunchCapture::pace(double watch_seconds) const {
  static auto* runs = new std::map<const void*, unsigned>;
  if (settings().is_sparse) return {settings().limit_seconds, 0, {1, launch_.shape.blocks() / 3 + 1}};
  if (launch_.is_library()) return {watch_seconds};
  double half = settings().budget_seconds / 2;
  if (half && ++(*runs)[launch_.kernel] > runs_before_thinning && seconds_running() > half &&
      !launch_.shape.cooperative)
    return {watch_seconds, 0, {1, UINT32_MAX}};
  return {watch_seconds, half, planned_sample(ordinal_)};
}

static uint64_t bits_of(const Launch& launch, size_t position) {
  uint64_t bits = 0;
  memcpy(&bits, launch.values()[position], std::min(launch.parameter(position).size, sizeof bits));
  return bits;
}

// The buffers are those that the launch changed, and those that its parameters name.
Record LaunchCapture::describe(const char* kind, const Grid* grid, uint64_t blocks_run) const {
  std::vector<Record> buffers;
  bool has_read = false;
  unsigned unnamed = 0;
  std::vector<Buffer*> named = launch_.named_buffers();
  for (auto [serial, buffer] : memory().live()) {
    auto before = before_.find(buffer);
    if (before == before_.end()) continue;
    bool was_read = grid && buffer->read_by == grid->serial;
    has_read |= was_read;
    auto parameter = std::find(named.begin(), named.end(), buffer);
    bool is_named = parameter != named.end();
    uint64_t digest = buffer->digest();
    buffer->holds_results |= digest != before->second;
    if (!is_named && digest == before->second) continue;
    std::string role = is_named                       ? format("parameter %td", parameter - named.begin())
                       : buffer->kind == Kind::symbol ? "symbol " + buffer->name
                                                      : format("indirect %u", unnamed++);
    bool is_needed = digest != before->second || settings().wanted.count(digest);
    Record record = is_needed ? describe_contents(*buffer, buffer->base, buffer->size, digest)
                              : describe_buffer(*buffer, buffer->size, digest).number("is_blank", buffer->is_blank);
    record.text("role", role).number("before", before->second).number("was_read", was_read);
    buffers.push_back(record.number("was_blank", blank_before_.count(buffer)));
  }
  std::vector<std::string> lines = grid ? grid->printed : std::vector<std::string>();
  std::sort(lines.begin(), lines.end());
  std::string printed;
  for (const std::string& line : lines) printed += line;
  std::vector<Record> integers;
  for (size_t i = 0; i < named.size(); i++) {
    const Parameter& parameter = launch_.parameter(i);
    Element element = Element(parameter.element);
    if (!parameter.is_pointer && element >= Element::i32 && element <= Element::u64)
      integers.push_back(Record("integer").text("name", parameter.name).number("value", bits_of(launch_, i)));
  }
  const Shape& shape = launch_.shape;
  return Record(kind)
      .number("instance", launch_.kernel->instance)
      .number("ordinal", ordinal_)
      .numbers("grid", {shape.grid.x, shape.grid.y, shape.grid.z})
      .numbers("block", {shape.block.x, shape.block.y, shape.block.z})
      .number("blocks_run", blocks_run)
      .number("has_read", has_read)
      .text("printed", printed)
      .records("integers", integers)
      .records("buffers", buffers);
}

bool LaunchCapture::allows(const Sample& sample) const {
  Sample planned = launch_.is_library() ? Sample{} : planned_sample(ordinal_);
  return settings().budget_seconds || (sample.lead == planned.lead && sample.stride == planned.stride);
}

void LaunchCapture::finish(const Grid& grid) {
  if (!settings().capturing) return;
  send_sample(ordinal_, grid.pace.sample);
  if (is_distinct_) describe("launch", &grid, grid.blocks_run).send();
  else
    for (auto [buffer, digest] : before_) buffer->holds_results |= !buffer->is_free && buffer->digest() != digest;
}

void LaunchCapture::finish_repeat(const Repeat& repeat) {
  send_sample(ordinal_, repeat.earlier().sample);
  if (is_distinct_) describe("launch", nullptr, repeat.earlier().blocks_run).send();
}

// A program's own inputs may be all ones, on which many wrong kernels are right. So a kernel's first launches also run
// on others, each in a copy of the process, where they can fault or hang and leave no trace.
void LaunchCapture::run_trials() {
  struct Tried {
    std::set<uint64_t> keys;
    double seconds = 0;
  };
  static auto* by_kernel = new std::map<const void*, Tried>;
  const Settings& asked = settings();
  Tried& tried = (*by_kernel)[launch_.kernel];
  size_t bytes = 0;
  for (Buffer* buffer : launch_.named_buffers()) bytes += buffer ? buffer->size : 0;
  if (asked.trials.empty() || !bytes || bytes > max_trial_bytes) return;
  if (tried.keys.size() == launches_tried_a_kernel || !tried.keys.insert(launch_.key()).second) return;

  auto planned = asked.trial_counts.find(ordinal_);
  bool is_planned = planned != asked.trial_counts.end();
  unsigned number = 0;
  for (; number < asked.trials.size(); number++) {
    if (is_planned ? number >= planned->second : tried.seconds > trials_seconds_a_kernel) break;
    if (asked.trials[number].kernel != launch_.kernel->name) continue;
    fflush(nullptr);
    double started = seconds_running();
    pid_t child = fork();
    if (child == 0) run_trial(number);
    int status = 0;
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    Record("trial-end").send();
    tried.seconds += seconds_running() - started;
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM && !asked.trials[number].mutation) break;
  }
  Record("tried").numbers("choice", {ordinal_, number}).send();
}

void LaunchCapture::run_trial(unsigned number) {
  const Alteration& trial = settings().trials[number];
  int nowhere = open("/dev/null", O_WRONLY);
  dup2(nowhere, STDOUT_FILENO), dup2(nowhere, STDERR_FILENO);
  signal(SIGALRM, SIG_DFL);
  alarm(trial.mutation ? mutant_seconds_at_most : trial_seconds_at_most);
  std::set<Buffer*> filled;
  std::vector<uint64_t> replaced;
  std::vector<Buffer*> named = launch_.named_buffers();
  for (size_t i = 0; i < named.size(); i++) {
    const Parameter& parameter = launch_.parameter(i);
    if (auto scalar = trial.scalars.find(parameter.name); scalar != trial.scalars.end() && !parameter.is_pointer) {
      replaced.push_back(bits_of(launch_, i));
      store_number(launch_.values()[i], parameter.size, Element(parameter.element), scalar->second);
    }
    if (Buffer* buffer = named[i]; buffer && filled.insert(buffer).second)
      refill(*buffer, buffer->size, trial.values, parameter.is_const, settings().seed * 101 + i);
  }
  Record start("trial-start");
  start.text("kernel", launch_.kernel->name).number("ordinal", ordinal_).number("trial", number);
  start.numbers("replaced", replaced).send();
  restart_probes(trial);
  note_inputs();

  uint64_t key = ordinal_ + (uint64_t(number + 1) << 32);
  Pace pace{trial_watch_seconds, settings().budget_seconds ? trial_seconds : 0, planned_sample(key)};
  // A mutant is held against the same blocks of a trial that has none.
  if (trial.probe && !launch_.shape.cooperative) pace = {settings().limit_seconds, 0, {8, UINT32_MAX}};
  Grid grid(launch_, pace);
  grid.run();
  for (Buffer* buffer : launch_.reach(grid.serial)) buffer->known_digest.reset();
  alarm(0);
  send_sample(key, grid.pace.sample);
  if (!grid.error) describe("trial", &grid, grid.blocks_run).send();
  _exit(0);
}

}  // namespace lanewise
