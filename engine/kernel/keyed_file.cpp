#include "kernel/keyed_file.hpp"

#include <algorithm>

#include "base/file.hpp"

namespace memwarden {
namespace {

// Sums of a few counters and their size in bytes must not overflow.
constexpr std::int64_t max_counter = Bytes::unlimited().count;

}  // namespace

void read_keys(std::string_view text, std::initializer_list<KeyBinding> bindings) {
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    const auto key_size = static_cast<std::size_t>(
        std::ranges::find_if(line, [](char character) { return character == ' ' || character == ':'; }) - line.begin());
    const auto* key = std::ranges::find(bindings, line.substr(0, key_size), &KeyBinding::name);
    if (key == bindings.end() || key_size == line.size()) continue;
    if (const auto value = parse_integer_prefix<std::int64_t>(line.substr(key_size + 1))) {
      *key->value = std::clamp<std::int64_t>(*value, 0, max_counter);
    }
  }
}

std::optional<std::int64_t> read_key(std::string_view text, std::string_view name) {
  std::int64_t value = -1;
  read_keys(text, {{name, &value}});
  return value < 0 ? std::nullopt : std::optional{value};
}

MemoryStat parse_memory_stat(std::string_view text) {
  MemoryStat stat;
  Bytes kernel_stack;
  Bytes pagetables;
  Bytes sec_pagetables;
  Bytes percpu;
  Bytes slab_unreclaimable;
  Bytes vmalloc;
  read_keys(text, {{"anon", &stat.anon.count},
                   {"file", &stat.file.count},
                   {"kernel", &stat.kernel.count},
                   {"sock", &stat.sock.count},
                   {"shmem", &stat.shmem.count},
                   {"zswap", &stat.zswap.count},
                   {"swapcached", &stat.swapcached.count},
                   {"inactive_anon", &stat.inactive_anon.count},
                   {"active_anon", &stat.active_anon.count},
                   {"inactive_file", &stat.inactive_file.count},
                   {"active_file", &stat.active_file.count},
                   {"unevictable", &stat.unevictable.count},
                   {"slab_reclaimable", &stat.slab_reclaimable.count},
                   {"hugetlb", &stat.hugetlb.count},
                   {"kernel_stack", &kernel_stack.count},
                   {"pagetables", &pagetables.count},
                   {"sec_pagetables", &sec_pagetables.count},
                   {"percpu", &percpu.count},
                   {"vmalloc", &vmalloc.count},
                   {"slab_unreclaimable", &slab_unreclaimable.count},
                   {"workingset_refault_anon", &stat.workingset_refault_anon},
                   {"workingset_refault_file", &stat.workingset_refault_file},
                   {"pgsteal", &stat.pgsteal},
                   {"pgfault", &stat.pgfault},
                   {"thp_fault_alloc", &stat.thp_fault_alloc}});
  stat.kernel_in_meminfo =
      kernel_stack + pagetables + sec_pagetables + percpu + stat.slab_reclaimable + slab_unreclaimable + stat.zswap;
  // Before Linux 5.18 there is no `kernel` key. Kernel stacks are in `vmalloc` too.
  if (stat.kernel == Bytes{}) stat.kernel = stat.kernel_in_meminfo + get_excess(vmalloc, kernel_stack);
  return stat;
}

std::optional<Bytes> parse_limit(std::string_view text) {
  if (text.starts_with("max")) return Bytes::unlimited();
  const auto count = parse_integer_prefix<std::int64_t>(text);
  if (!count || *count < 0) return std::nullopt;
  return Bytes{*count}.is_limited() ? Bytes{*count} : Bytes::unlimited();
}

std::optional<double> parse_full_pressure(std::string_view text) {
  constexpr std::string_view key = "full avg10=";
  const std::size_t start = text.find(key);
  if (start == std::string_view::npos) return std::nullopt;
  double percent = 0;
  const auto parsed = std::from_chars(text.data() + start + key.size(), text.data() + text.size(), percent);
  return parsed.ec == std::errc{} && percent >= 0 && percent <= 100 ? std::optional{percent} : std::nullopt;
}

}  // namespace memwarden
