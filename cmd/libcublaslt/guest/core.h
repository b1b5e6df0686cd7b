// What a front sees of a loaded core.
#ifndef BLASLT_CORE_H
#define BLASLT_CORE_H

#include <pthread.h>
#include <stdbool.h>

// Each copy of libblaslt-core.so exports one of these as blaslt_core. All fronts open the same file and
// so meet in the same one, the first. A forked child adds a copy, because Go's threads do not survive fork.
struct core {
  bool forked;              // this copy's runtime was left behind in a parent process
  pthread_key_t thread_key; // has a value on the threads that adopt_thread has seen

  // Returns the dlopen handle of the copy that runs in this process, or NULL with a reason to free.
  // It is called on the first core, with that core's handle and file.
  void* (*running_copy)(void* first, const char* path, char** reason);

  // Makes the calling thread fit to run Go. It fails only for lack of memory.
  bool (*adopt_thread)(void);

  void* table_root; // 128 bytes that every copy shares with the first
};

#endif
