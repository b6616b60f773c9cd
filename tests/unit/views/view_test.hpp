// A fixture that records jobs, and helpers to check a view's output.
#pragma once

#include <gtest/gtest.h>

#include "memwarden/record_views.hpp"
#include "unit/record/support.hpp"
#include "views/record_source.hpp"

namespace memwarden::testing {

inline std::string capture_output(const std::function<void()>& view) {
  ::testing::internal::CaptureStdout();
  const std::string error = capture_error(view);
  return ::testing::internal::GetCapturedStdout() + error;
}

inline ::testing::AssertionResult contains_in_order(const std::string& text,
                                                    std::initializer_list<std::string_view> phrases) {
  std::size_t offset = 0;
  for (const std::string_view phrase : phrases) {
    offset = text.find(phrase, offset);
    if (offset == std::string::npos)
      return ::testing::AssertionFailure() << '"' << phrase << "\" is not next in:\n" << text;
  }
  return ::testing::AssertionSuccess();
}

class ViewTest : public ::testing::Test {
 protected:
  SimulatedJob start_job(const JobIdentity& job, const Policy& policy = {}, bool is_enforced = true) {
    if (!recorder_) recorder_ = make_recorder(temporary_record.get_settings());
    return {*recorder_, ++last_key_, job, policy, is_enforced};
  }

  void run_job(const JobIdentity& identity, Bytes anon, Duration duration) {
    SimulatedJob job = start_job(identity);
    job.use_memory(anon, duration);
    job.finish_run();
  }

  // Stops the recorder first, which flushes it.
  views::RecordSource open_source() {
    recorder_.reset();
    return views::RecordSource({temporary_record.get_path()});
  }

  TemporaryRecord temporary_record;

 private:
  std::unique_ptr<Recorder> recorder_;
  RunKey last_key_ = 60;  // above the fixtures' keys
};

}  // namespace memwarden::testing
