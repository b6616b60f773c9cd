memwarden_part(decide
  SOURCES accounting.cpp admission.cpp cgroup_limits.cpp enforcement_mode.cpp hold_reason.cpp job_state_machine.cpp
          limit_restore.cpp limit_order.cpp node_state_machine.cpp payload_selection.cpp phases.cpp sample_interval.cpp
          thresholds.cpp warning_targets.cpp
  USES memwarden_policy)
