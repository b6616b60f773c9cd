#include "kernel/seccomp.hpp"

#include <sched.h>
#include <seccomp.h>
#include <sys/socket.h>

#include <cerrno>
#include <memory>
#include <string>
#include <system_error>

#include "base/file.hpp"

namespace memwarden {
namespace {

// Names that this architecture lacks are skipped. clone3 is absent because its flags cannot be filtered.
constexpr std::string_view allowed_calls =
    // files
    "access chdir chmod close close_range dup dup2 dup3 faccessat faccessat2 fadvise64 fallocate fchdir fchmod "
    "fchmodat fchown fcntl fdatasync flock fstat fstatfs fsync ftruncate getcwd getdents64 getxattr ioctl lseek lstat "
    "memfd_create mkdir mkdirat newfstatat open openat pipe pipe2 pread64 pwrite64 read readlink readlinkat readv "
    "rename renameat renameat2 rmdir stat statfs statx umask unlink unlinkat write writev "
    // memory
    "brk madvise mincore mlock mmap mprotect mremap munlock munmap "
    // waiting
    "clock_getres clock_gettime clock_nanosleep epoll_create1 epoll_ctl epoll_pwait epoll_pwait2 epoll_wait eventfd2 "
    "futex gettimeofday inotify_add_watch inotify_init1 inotify_rm_watch nanosleep poll ppoll pselect6 restart_syscall "
    "sched_yield select signalfd4 time timerfd_create timerfd_settime "
    // processes and signals
    "alarm arch_prctl execve exit exit_group getpgid getpgrp getpid getppid getpriority getrandom getrlimit getrusage "
    "gettid kill pidfd_open pidfd_send_signal prctl prlimit64 rseq rt_sigaction rt_sigprocmask rt_sigreturn "
    "sched_getaffinity set_robust_list set_tid_address setpgid setpriority sigaltstack sysinfo tgkill times uname "
    "vfork wait4 waitid "
    // HTCondor's tools change to the condor user to prove who they are
    "capget getegid geteuid getgid getgroups getresgid getresuid getuid setgid setgroups setresgid setresuid setuid "
    // sockets
    "accept accept4 bind connect getpeername getsockname getsockopt listen recvfrom recvmsg sendmmsg sendmsg sendto "
    "setsockopt shutdown socketpair";

constexpr scmp_datum_t new_namespaces =
    CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;

void check_seccomp_result(int result) {
  if (result < 0) throw std::system_error{-result, std::generic_category(), "cannot set up the system call filter"};
}

}  // namespace

void restrict_system_calls() {
  // ENOSYS makes a newer C library fall back to the older call, where EPERM would make it fail.
  const std::unique_ptr<void, decltype(&seccomp_release)> filter{seccomp_init(SCMP_ACT_ERRNO(ENOSYS)),
                                                                 &seccomp_release};
  check_seccomp_result(filter ? 0 : -ENOMEM);
  check_seccomp_result(seccomp_attr_set(filter.get(), SCMP_FLTATR_CTL_TSYNC, 1));
  check_seccomp_result(seccomp_attr_set(filter.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS));
  check_seccomp_result(seccomp_attr_set(filter.get(), SCMP_FLTATR_CTL_OPTIMIZE, 2));

  for (const std::string_view name : split(allowed_calls, " ")) {
    const int number = seccomp_syscall_resolve_name(std::string{name}.c_str());
    if (number >= 0) check_seccomp_result(seccomp_rule_add_array(filter.get(), SCMP_ACT_ALLOW, number, 0, nullptr));
  }
  const auto allow_if = [&](int number, const scmp_arg_cmp& condition) {
    check_seccomp_result(seccomp_rule_add_array(filter.get(), SCMP_ACT_ALLOW, number, 1, &condition));
  };
  allow_if(SCMP_SYS(clone), {.arg = 0, .op = SCMP_CMP_MASKED_EQ, .datum_a = new_namespaces, .datum_b = 0});
  for (const scmp_datum_t family : {AF_UNIX, AF_INET, AF_INET6, AF_NETLINK}) {
    allow_if(SCMP_SYS(socket), {.arg = 0, .op = SCMP_CMP_EQ, .datum_a = family});
  }
  check_seccomp_result(seccomp_load(filter.get()));
}

}  // namespace memwarden
