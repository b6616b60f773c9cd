#include "kernel/thread_pool.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "base/file.hpp"

namespace memwarden {
namespace {

// Each caller queues at most one task of a kind for each job, which bounds the queue.
class ThreadPool final : public TaskQueue {
 public:
  ThreadPool(const SdEventLoop& loop, std::size_t thread_count)
      : completion_count_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE)) {
    auto watch = loop.watch_descriptor(completion_count_.get(), EPOLLIN, [this] { run_completion(); });
    if (!watch) throw std::system_error{std::make_error_code(watch.error()), "cannot create a thread pool"};
    completion_watch_ = std::move(*watch);
    while (threads_.size() < thread_count)
      threads_.emplace_back([this](const std::stop_token& stop) { run_tasks(stop); });
  }

  ~ThreadPool() override {
    for (std::jthread& thread : threads_) thread.request_stop();
  }

 protected:
  void enqueue(Task task) override {
    const std::scoped_lock lock{mutex_};
    tasks_.push_back(std::move(task));
    has_tasks_.notify_one();
  }

 private:
  void run_tasks(const std::stop_token& stop) {
    std::unique_lock lock{mutex_};
    while (has_tasks_.wait(lock, stop, [this] { return !tasks_.empty(); }) && !stop.stop_requested()) {
      Task task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      Completion completion = task(stop);
      lock.lock();
      completions_.push_back(std::move(completion));
      eventfd_write(completion_count_.get(), 1);
    }
  }

  void run_completion() {
    eventfd_t count = 0;
    if (eventfd_read(completion_count_.get(), &count) != 0) return;
    std::unique_lock lock{mutex_};
    Completion completion = std::move(completions_.front());
    completions_.pop_front();
    lock.unlock();
    completion();
  }

  std::mutex mutex_;
  std::condition_variable_any has_tasks_;
  std::deque<Task> tasks_;
  std::deque<Completion> completions_;
  Fd completion_count_;
  SubscriptionHandle completion_watch_;
  std::vector<std::jthread> threads_;
};

}  // namespace

std::unique_ptr<TaskQueue> make_thread_pool(const SdEventLoop& loop, std::size_t thread_count) {
  return std::make_unique<ThreadPool>(loop, thread_count);
}

}  // namespace memwarden
