// The lines that `doctor` prints.
#pragma once

#include <print>

#include "memwarden/policy.hpp"

namespace memwarden {

class DoctorReport {
 public:
  static void print_ok(std::string_view subject, std::string_view detail) { print_line("ok", subject, detail); }
  static void print_note(std::string_view subject, std::string_view detail) { print_line("note", subject, detail); }
  void print_fault(std::string_view subject, std::string_view cause_and_fix) {
    print_line("FAULT", subject, cause_and_fix);
    ++fault_count_;
  }
  [[nodiscard]] int get_fault_count() const { return fault_count_; }

 private:
  static void print_line(std::string_view mark, std::string_view subject, std::string_view detail) {
    std::println("{:<6}{:<14}{}", mark, subject, escape_text(detail));
  }

  int fault_count_ = 0;
};

// From DAEMON_LIST. A machine without HTCondor counts as an execute point.
struct CondorRoles {
  bool has_startd = true;
  bool has_schedd = false;
};

CondorRoles query_condor_roles();
void check_execute_point(DoctorReport& report, const Policy& policy);
void check_access_point(DoctorReport& report, const Policy& policy, const CondorRoles& roles);

}  // namespace memwarden
