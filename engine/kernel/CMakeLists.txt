memwarden_part(kernel
  SOURCES cgroup.cpp connection.cpp event_loop.cpp hierarchy.cpp keyed_file.cpp linux_host.cpp meminfo.cpp procfs.cpp
          seccomp.cpp subprocess.cpp systemd.cpp thread_pool.cpp
  USES memwarden_policy PkgConfig::systemd PkgConfig::seccomp ${CGROUP_ARCHIVE})
