// The daemon's cost for each sample, and the cost of parsing a policy.
#include <benchmark/benchmark.h>

#include "record/write_buffer.hpp"
#include "workload.hpp"

namespace memwarden::bench {
namespace {

using namespace std::chrono_literals;

// One hour of one job, with a sample each second.
struct SampleSeries {
  SampleSeries() {
    Random random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp,bugprone-random-generator-seed): reproducible input
    SyntheticJob job(random, 0, 1h);
    job_policy = resolve_job_policy({}, job.get_identity());
    for (Duration age{}; age < 1h; age += 1s) samples.emplace_back(job.make_sample(random, age)).time = Time{age};
  }

  [[nodiscard]] record::ChunkEncoder encode_samples() const {
    record::ChunkEncoder chunk;
    for (const JobSample& sample : samples) chunk.append({.sample = sample});
    return chunk;
  }

  void run_benchmark(benchmark::State& state, const auto& operation) const {
    while (state.KeepRunningBatch(std::ssize(samples))) operation();
  }

  JobPolicy job_policy;
  std::vector<JobSample> samples;
};

void benchmark_evaluate_sample(benchmark::State& state) {
  const SampleSeries series;
  series.run_benchmark(state, [&] {
    EnforcementState job;
    for (const JobSample& sample : series.samples) job = evaluate_sample(series.job_policy, job, sample, {}).state;
    benchmark::DoNotOptimize(job);
  });
}

void benchmark_write_buffer(benchmark::State& state) {
  const SampleSeries series;
  const Decision decision;
  series.run_benchmark(state, [&] {
    record::WriteBuffer buffer((1_MiB).count);
    buffer.describe_run(1, {.job_policy = series.job_policy});
    for (const JobSample& sample : series.samples) buffer.add_sample(1, sample, decision.state, false, true);
    benchmark::DoNotOptimize(buffer.take_batch());
  });
}

void benchmark_encode(benchmark::State& state) {
  const SampleSeries series;
  series.run_benchmark(state, [&] { benchmark::DoNotOptimize(series.encode_samples()); });
  state.counters["bytes_per_sample"] =
      static_cast<double>(series.encode_samples().get_bytes().size()) / static_cast<double>(series.samples.size());
}

void benchmark_decode(benchmark::State& state) {
  const SampleSeries series;
  const record::ChunkEncoder chunk = series.encode_samples();
  std::vector<record::RecordedSample> samples;
  series.run_benchmark(state, [&] {
    samples.clear();
    benchmark::DoNotOptimize(record::decode_chunk(chunk.get_bytes(), samples));
  });
}

void benchmark_parse_size(benchmark::State& state) {
  while (state.KeepRunning()) benchmark::DoNotOptimize(parse_size("1.5 GiB"));
}

void benchmark_parse_policy(benchmark::State& state) {
  std::string text = "[default]\nsoft = \"110%\"\ngrace = \"1m30s\"\n";
  for (std::int64_t rule = 0; rule < state.range(); ++rule) {
    const std::string name = "\"group" + std::to_string(rule) + '"';
    text.append("[[rule]]\nname = ")
        .append(name)
        .append("\nmatch = { group = ")
        .append(name)
        .append(" }\nhard = \"200%\"\n");
  }
  if (const auto policy = parse_policy(text, "policy.toml"); !policy) state.SkipWithError(policy.error().c_str());
  while (state.KeepRunning()) benchmark::DoNotOptimize(parse_policy(text, "policy.toml"));
}

}  // namespace
}  // namespace memwarden::bench

int main(int argc, char** argv) {
  using namespace memwarden::bench;
  benchmark::RegisterBenchmark("decide", benchmark_evaluate_sample);
  benchmark::RegisterBenchmark("record/collect", benchmark_write_buffer);
  benchmark::RegisterBenchmark("record/encode", benchmark_encode);
  benchmark::RegisterBenchmark("record/decode", benchmark_decode);
  benchmark::RegisterBenchmark("parse_size", benchmark_parse_size);
  benchmark::RegisterBenchmark("parse_policy/rules", benchmark_parse_policy)->Arg(10)->Arg(100);
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
