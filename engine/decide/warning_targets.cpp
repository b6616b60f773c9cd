#include "decide/warning_targets.hpp"

#include <csignal>
#include <map>
#include <set>

namespace memwarden {
namespace {

// A shell with an EXIT trap catches every fatal signal and then dies of it. Init processes and container runtimes
// catch every signal to forward it. Hardly any other program catches these two.
bool catches_every_signal(const ProcessStatus& process) {
  return contains_signal(process.caught_signals, SIGVTALRM) && contains_signal(process.caught_signals, SIGXCPU);
}

bool is_known_to_survive(const ProcessStatus& process, int signal) {
  // The JVM catches SIGUSR2 for its own threads, and older versions crash on one from outside.
  return contains_signal(process.caught_signals, signal) && !catches_every_signal(process) &&
         (process.name != "java" || signal != SIGUSR2);
}

}  // namespace

std::vector<pid_t> select_warning_targets(std::span<const ProcessStatus> processes, int signal, bool is_requested) {
  std::map<pid_t, pid_t> parents;
  for (const ProcessStatus& process : processes) parents.emplace(process.id.pid, process.parent);
  // Bounded, since the processes are no snapshot and may form a cycle.
  const auto for_each_ancestor = [&](pid_t pid, auto visit) {
    for (int depth = 0; depth < 64 && parents.contains(pid); ++depth) visit(pid = parents.at(pid));
  };

  std::set<pid_t> survivors;
  std::set<pid_t> handlers;
  std::set<pid_t> ancestors_of_handlers;
  std::set<pid_t> pids_with_children;
  for (const ProcessStatus& process : processes) pids_with_children.insert(process.parent);
  for (const ProcessStatus& process : processes) {
    const pid_t pid = process.id.pid;
    if (is_known_to_survive(process, signal)) survivors.insert(pid);
    // An init that waits for blocked signals would forward this one to a child that does not handle it.
    const bool waits_for_signal = contains_signal(process.blocked_signals, signal) && !pids_with_children.contains(pid);
    if (is_requested && (waits_for_signal || contains_signal(process.caught_signals, signal))) {
      handlers.insert(pid);
      for_each_ancestor(pid, [&](pid_t ancestor) { ancestors_of_handlers.insert(ancestor); });
    }
  }

  std::vector<pid_t> targets;
  for (const pid_t pid : survivors.empty() ? handlers : survivors) {
    bool is_covered = survivors.empty() && ancestors_of_handlers.contains(pid);
    for_each_ancestor(pid, [&](pid_t ancestor) { is_covered = is_covered || survivors.contains(ancestor); });
    if (!is_covered) targets.push_back(pid);
  }
  return targets;
}

}  // namespace memwarden
