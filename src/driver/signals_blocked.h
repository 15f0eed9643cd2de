#pragma once

#include <pthread.h>

#include <csignal>
#include <initializer_list>

namespace lanewise::driver {

/// Hold one while starting threads, which inherit it: a card runs none of the program's signal handlers.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int synchronous : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP}) sigdelset(&blocked, synchronous);
    pthread_sigmask(SIG_SETMASK, &blocked, &signals_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &signals_, nullptr); }

 private:
  sigset_t signals_;
};

}  // namespace lanewise::driver
