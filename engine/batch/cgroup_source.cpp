#include <algorithm>
#include <stdexcept>

#include "batch/cgroup_watcher.hpp"
#include "batch/sources.hpp"
#include "memwarden/log.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;

class CgroupSource final : public JobSource {
 public:
  CgroupSource(Host& host, const std::string& root, SourceEventSink sink)
      : sink_(std::move(sink)),
        watcher_(host, root,
                 {.on_created =
                      [this](const CgroupHandle& cgroup, bool is_new_cgroup) {
                        sink_(source_event::JobAdded{.cgroup = cgroup,
                                                     .identity = {.id = std::string{get_base_name(cgroup->get_path())}},
                                                     .is_new_cgroup = is_new_cgroup,
                                                     .is_enforceable = true});
                      },
                  .on_removed = [this](JobKey key) { sink_(source_event::JobRemoved{.key = key}); }}) {}

  // memory.high events trigger a sample and the final sample finds the peak, so these only fill the record.
  [[nodiscard]] Duration get_max_sample_interval(std::size_t job_count) const override {
    return std::clamp<Duration>(125ms * job_count, 1s, 64s);
  }

 private:
  SourceEventSink sink_;
  CgroupWatcher watcher_;
};

}  // namespace

std::unique_ptr<JobSource> make_cgroup_source(Host& host, const std::string& root, SourceEventSink sink) {
  const std::string& mount = host.get_cgroup_mount();
  if (!root.starts_with(mount + '/')) {
    throw std::runtime_error{std::format("[jobs] root must be a cgroup below {}, and {} is not", mount, root)};
  }
  const auto controllers = host.read_file(root + "/cgroup.subtree_control", 512);
  if (!controllers) {
    log::info("waiting for {} to be created", root);
  } else if (!controllers->contains("memory")) {
    log::warning("jobs have no memory controller until +memory is written to {}/cgroup.subtree_control", root);
  }
  return std::make_unique<CgroupSource>(host, root, std::move(sink));
}

}  // namespace memwarden
