// libcudart.so for RELEASE. It keeps each thread's last error, and hands the work to package cudart in the
// core. The arguments that the core reads are all integers or pointers, so each travels as one word.

#include <stddef.h>
#include <stdint.h>

#include "cmd/libcublaslt/front/load.h"

typedef uintptr_t word;

enum { SUCCESS = 0, INVALID_VALUE = 1, INITIALIZATION_ERROR = 3, MAX_ARITY = 8 };

struct function core_functions[] = {{.core_name = "blaslt_cudart"}, {0}};

static __thread int last_error;

static int remember(int error) {
  if (error != SUCCESS) last_error = error;
  return error;
}

static int forward(const char* name, const word arguments[MAX_ARITY]) {
  if (!core_ready()) return remember(INITIALIZATION_ERROR);
  int (*core)(int, const char*, const word*) = core_functions[0].core;
  float_state caller = enter_default_float_state();
  int error = core(RELEASE, name, arguments);
  restore_float_state(caller);
  return remember(error);
}

#define CALL(name, ...) forward(#name, (word[MAX_ARITY]){__VA_ARGS__})

#define FORWARD0(name) int name(void) { return CALL(name, 0); }
#define FORWARD1(name) int name(word a) { return CALL(name, a); }
#define FORWARD2(name) int name(word a, word b) { return CALL(name, a, b); }
#define FORWARD3(name) int name(word a, word b, word c) { return CALL(name, a, b, c); }
#define FORWARD4(name) int name(word a, word b, word c, word d) { return CALL(name, a, b, c, d); }
#define FORWARD5(name) int name(word a, word b, word c, word d, word e) { return CALL(name, a, b, c, d, e); }
#define FORWARD6(name) \
  int name(word a, word b, word c, word d, word e, word f) { return CALL(name, a, b, c, d, e, f); }
#define FORWARD7(name) \
  int name(word a, word b, word c, word d, word e, word f, word g) { return CALL(name, a, b, c, d, e, f, g); }
#define FORWARD8(name) \
  int name(word a, word b, word c, word d, word e, word f, word g, word h) { return CALL(name, a, b, c, d, e, f, g, h); }

// All earlier work is done, so a function that is queued on a stream runs at once.
#define HOST_FUNCTION(name)                                 \
  int name(word stream, void (*run)(void*), void* data) {   \
    int error = CALL(name, stream, (word)run);              \
    if (error == SUCCESS) run(data);                        \
    return error;                                           \
  }
#define STREAM_CALLBACK(name)                                        \
  int name(word stream, void (*run)(word, int, void*), void* data) { \
    int error = CALL(name, stream, (word)run);                       \
    if (error == SUCCESS) run(stream, SUCCESS, data);                \
    return error;                                                    \
  }

struct error {
  int value;
  const char *name, *text;
};

static struct error describe(int value) {
  static const struct error errors[] = {
#include "errors_gen.h"
  };
  for (size_t i = 0; i < sizeof errors / sizeof *errors; i++) {
    if (errors[i].value == value) return errors[i];
  }
  return (struct error){value, "unrecognized error code", "unrecognized error code"};
}

#define ERROR_NAME(function) const char* function(int error) { return describe(error).name; }
#define ERROR_TEXT(function) const char* function(int error) { return describe(error).text; }
#define PEEK_ERROR(name) int name(void) { return last_error; }
#define TAKE_ERROR(name) int name(void) { return __atomic_exchange_n(&last_error, SUCCESS, __ATOMIC_RELAXED); }

// The one function whose result is a struct has no way to report an error.
struct channel {
  int x, y, z, w, kind;
};
#define CHANNEL(name) \
  struct channel name(int x, int y, int z, int w, int kind) { return (struct channel){x, y, z, w, kind}; }

// nvcc calls these from constructors and on the way to a launch. They succeed without the core, so that a
// program which holds kernels can start, and so that its launch is what fails.
#define NOTHING(name) int name(void) { return SUCCESS; }
#define REGISTER_MODULE(name) void* name(void* module) { return module; }
#define GET_KERNEL(name)                                        \
  int name(const void** kernel, const void* function) {         \
    if (!kernel) return remember(INVALID_VALUE);                \
    *kernel = function;                                         \
    return SUCCESS;                                             \
  }

#include "exports_gen.h"
