// Shared by the C files of this package.
#ifndef BLASLT_GUEST_H
#define BLASLT_GUEST_H

#include "core.h"

extern struct core blaslt_core;

bool blaslt_adopt_thread(void);
void blaslt_release_thread(void* thread);
void blaslt_restore_file_limit(void);

#endif
