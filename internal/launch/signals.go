package launch

/*
#include <errno.h>
#include <signal.h>
#include <stdint.h>

// This is C because os/signal tells neither who sent a signal nor which were ignored before Go started.

static uint64_t ignored, held;
static pid_t child;

static uint64_t bit(int number) { return (uint64_t)1 << (number - 1); }
static int was_ignored(int number) { return (ignored & bit(number)) != 0; }

__attribute__((constructor)) static void note_ignored(void) {
  struct sigaction action;
  for (int number = 1; number <= 64; number++) {
    if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN) ignored |= bit(number);
  }
}

static void relay_to(pid_t pid) {
  __atomic_store_n(&child, pid, __ATOMIC_SEQ_CST);
  uint64_t signals = __atomic_exchange_n(&held, 0, __ATOMIC_SEQ_CST);
  for (int number = 1; number <= 64; number++) {
    if (signals & bit(number)) kill(pid, number);
  }
}

static void relay(int number, siginfo_t* info, void* context) {
  // The terminal signals its whole foreground group, so the child has had these already.
  if (info->si_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT || number == SIGWINCH)) return;
  int before = errno;
  __atomic_or_fetch(&held, bit(number), __ATOMIC_SEQ_CST);
  pid_t pid = __atomic_load_n(&child, __ATOMIC_SEQ_CST);
  if (pid) relay_to(pid);
  errno = before;
}

static void hold(int number) {
  sigaction(number, &(struct sigaction){.sa_sigaction = relay, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART}, NULL);
}

static void release(int number) { signal(number, SIG_DFL); }
*/
import "C"

import (
	"os/signal"
	"syscall"
)

// relayed are the signals that one process sends another. Stopping and continuing act on the process group.
func relayed() (signals []syscall.Signal) {
	const firstRealTime, lastRealTime = 35, 64 // libc and Go keep those before
	signals = []syscall.Signal{
		syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGABRT, syscall.SIGUSR1, syscall.SIGUSR2,
		syscall.SIGALRM, syscall.SIGTERM, syscall.SIGWINCH, syscall.SIGXCPU, syscall.SIGPWR,
	}
	for number := firstRealTime; number <= lastRealTime; number++ {
		signals = append(signals, syscall.Signal(number))
	}
	return signals
}

func wasIgnored(s syscall.Signal) bool { return C.was_ignored(C.int(s)) != 0 }

// holdSignals keeps signals for a child that is about to start. It inherits those that were ignored, as under nohup.
func holdSignals() {
	for _, s := range relayed() {
		if wasIgnored(s) {
			signal.Ignore(s)
		} else {
			C.hold(C.int(s))
		}
	}
	if wasIgnored(syscall.SIGPIPE) {
		signal.Ignore(syscall.SIGPIPE)
	}
}

func relaySignals(pid int) { C.relay_to(C.pid_t(pid)) }

func releaseSignals() {
	for _, s := range relayed() {
		if !wasIgnored(s) {
			C.release(C.int(s))
		}
	}
}

func dieBy(s syscall.Signal) {
	C.release(C.int(s))
	C.raise(C.int(s))
}
