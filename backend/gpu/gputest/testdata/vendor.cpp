// A small libcublasLt that is as particular as NVIDIA's: column order and few epilogues, 8-bit types
// only in TN, and everything aligned for its fast algo. It splits k for deep products. It aborts on a call that it never offered.
//
// Its knobs: faulty gives it two of NVIDIA's faults, in which split-K drops terms and a leading dimension of 2 GiB
// wraps; version is what it reports; fail_heuristic and fail_matmul, which spoils D first, count down to a failure, and heuristics, splits
// and cluster tell of its work.
#include "knobs.h"
#include "threads.h"
// The number formats come after the names that they use.
#include "strip.cuh"

namespace {
// A descriptor is its attributes by number, and so is an algo.
using Attributes = i64*;
enum { TYPE, ORDER, ROWS, COLS, LD, BATCH, STRIDE, PLANE, BATCH_MODE };
enum { COMPUTE, SCALE_TYPE, POINTER_MODE, TRANSA, TRANSB, EPILOGUE = 7, BIAS_DATA = 8, BIAS_STRIDE = 10, SCALE_A = 17, SCALE_B, AUX_TYPE = 22, BIAS_TYPE = 26 };
enum { WORKSPACE = 1, REDUCTIONS = 3, ALIGN_A = 5, CAP_ALIGN_A = 16 };
enum { ID, TILE, SPLITS, REDUCTION, STAGES = 6, CLUSTER = 8 };
enum { IN_COMPUTE_TYPE = 2, IN_OUTPUT_TYPE = 4 };
constexpr int alloc_failed = 3, execution_failed = 13, not_supported = 15, plain = 1, with_bias = 4, unset = -1;
constexpr int slow_id = 24, fast_id = 66, tile_64x64 = 15, stages_of_64 = 35, cluster_of_4 = 4, magic = 0x5eed;

struct Algo {
  int config[15], mark;
};

struct Result {
  Algo algo;
  size_t workspace;
  int state, rest[5];
};

int bytes_of(i64 type) { return type == F64 ? 8 : type == F32 || type == I32 ? 4 : type == F16 || type == BF16 ? 2 : 1; }

// It keeps what it is told, and takes for the rest only a 0.
int set(Attributes descriptor, int attribute, const void* value, size_t size) {
  i64 number = 0;
  memcpy(&number, value, size);
  if (size == 4) number = int(number);
  if (attribute > SCALE_B && attribute != AUX_TYPE && attribute != BIAS_TYPE) return number ? not_supported : 0;
  descriptor[attribute] = number;
  return 0;
}

int init(Attributes descriptor, size_t size, std::initializer_list<i64> first) {
  memset(descriptor, 0, size);
  std::copy(first.begin(), first.end(), descriptor);
  return 0;
}

struct Problem {
  Attributes desc, a, b, c, d;

  i64 depth() const { return b[desc[TRANSB] ? COLS : ROWS]; }

  // best_id returns 0 for a refusal.
  int best_id(i64 pointer_bits) const {
    i64 in = a[TYPE], out = d[TYPE], steps = pointer_bits | desc[BIAS_DATA];
    for (Attributes l : {a, b, c, d}) {
      if (l[ORDER] || l[BATCH_MODE] || l[PLANE]) return 0;
      steps |= (l[LD] | l[STRIDE] | l[ROWS]) * bytes_of(l[TYPE]);
    }
    bool types = in == I8 ? out == I32 : in == E4M3 ? out == BF16 || out == F32 : (in <= F16 || in == BF16) && (out == in || (out == F32 && in != F64));
    bool sums = desc[SCALE_TYPE] == (in == I8 ? I32 : in == F64 ? F64 : F32);
    if (!types || !sums || b[TYPE] != in || c[TYPE] != out || desc[POINTER_MODE] || desc[TRANSA] > 1 || desc[TRANSB] > 1) return 0;
    if (desc[EPILOGUE] != plain && (desc[EPILOGUE] != with_bias || bytes_of(in) == 1)) return 0;
    if (desc[EPILOGUE] == with_bias && desc[BIAS_TYPE] != out) return 0;  // so a caller that leaves it to the default is refused
    if (bytes_of(in) == 1 && (steps % 16 || !desc[TRANSA] || desc[TRANSB])) return 0;
    return steps % 16 ? slow_id : fast_id;
  }

  size_t workspace(const Algo& algo) const {
    i64 splits = algo.config[SPLITS];
    return splits > 1 ? splits * d[ROWS] * d[COLS] * d[BATCH] * (algo.config[REDUCTION] == IN_COMPUTE_TYPE ? 4 : 2) : 0;
  }

  bool takes(const Algo& algo, i64 pointer_bits) const {
    int best = best_id(pointer_bits), id = algo.config[ID];
    return best && algo.mark == magic && (id == slow_id || id == best) && algo.config[SPLITS] >= 1 && (algo.config[SPLITS] == 1 || algo.config[REDUCTION]);
  }

  // A deep 16-bit product with a small D gets a part for every 512 steps, if the workspace holds them.
  Result offer(int id, Attributes preference) const {
    Result r = {{{id, tile_64x64, 1}, magic}, 0, 0, {}};
    if (id == fast_id) r.algo.config[STAGES] = stages_of_64, r.algo.config[CLUSTER] = cluster_of_4;
    Algo split = r.algo;
    split.config[SPLITS] = bytes_of(a[TYPE]) == 2 && d[ROWS] * d[COLS] <= 64 * 64 ? depth() / 512 : 1;
    split.config[REDUCTION] = id == slow_id && preference[REDUCTIONS] & IN_OUTPUT_TYPE ? IN_OUTPUT_TYPE : IN_COMPUTE_TYPE;
    if (split.config[SPLITS] > 1 && preference[REDUCTIONS] & split.config[REDUCTION] && workspace(split) <= size_t(preference[WORKSPACE])) r.algo = split;
    r.workspace = workspace(r.algo);
    return r;
  }
};
}  // namespace

extern "C" {
size_t cublasLtGetVersion() { return knob("version") ? knob("version") : 130042; }
size_t cublasLtGetCudartVersion() { return 13042; }
int cublasLtCreate() { return 0; }
int cublasLtMatrixLayoutInit_internal(Attributes l, size_t size, int type, i64 rows, i64 cols, i64 ld) { return init(l, size, {type, 0, rows, cols, ld, 1}); }
int cublasLtMatmulDescInit_internal(Attributes d, size_t size, int compute, int scale) {
  init(d, size, {compute, scale, 0, 0, 0, 0, 0, plain});
  d[AUX_TYPE] = d[BIAS_TYPE] = unset;
  return 0;
}
int cublasLtMatmulPreferenceInit_internal(Attributes p, size_t size) { return init(p, size, {}); }
int cublasLtMatrixLayoutCreate(Attributes* l, int type, i64 rows, i64 cols, i64 ld) { return cublasLtMatrixLayoutInit_internal(*l = new i64[32], 256, type, rows, cols, ld); }
int cublasLtMatmulDescCreate(Attributes* d, int compute, int scale) { return cublasLtMatmulDescInit_internal(*d = new i64[32], 256, compute, scale); }
int cublasLtMatmulPreferenceCreate(Attributes* p) { return cublasLtMatmulPreferenceInit_internal(*p = new i64[32], 256); }
int cublasLtMatrixLayoutDestroy(Attributes l) { return delete[] l, 0; }
int cublasLtMatmulDescDestroy(Attributes d) { return delete[] d, 0; }
int cublasLtMatmulPreferenceDestroy(Attributes p) { return delete[] p, 0; }
int cublasLtMatrixLayoutSetAttribute(Attributes l, int a, const void* value, size_t size) { return set(l, a, value, size); }
int cublasLtMatmulDescSetAttribute(Attributes d, int a, const void* value, size_t size) { return set(d, a, value, size); }
int cublasLtMatmulPreferenceSetAttribute(Attributes p, int a, const void* value, size_t size) { return set(p, a, value, size); }

int cublasLtMatmulAlgoCapGetAttribute(const Algo* algo, int attribute, int* value) {
  *value = attribute >= CAP_ALIGN_A && algo->config[ID] == fast_id ? 16 : 1;
  return 0;
}

int cublasLtMatmulAlgoConfigGetAttribute(const Algo* algo, int attribute, void* value, size_t size) { return !memcpy(value, &algo->config[attribute], size); }
int cublasLtMatmulAlgoConfigSetAttribute(Algo* algo, int attribute, const void* value, size_t size) { return !memcpy(&algo->config[attribute], value, size); }

int cublasLtMatmulAlgoGetHeuristic(void*, Attributes desc, Attributes a, Attributes b, Attributes c, Attributes d, Attributes preference, int count, Result* results, int* found) {
  Problem p = {desc, a, b, c, d};
  const i64* align = preference + ALIGN_A;
  int best = p.best_id(align[0] | align[1] | align[2] | align[3]);
  *found = 0, knob("heuristics")++;
  if (is_due("fail_heuristic")) return alloc_failed;
  if (best) results[(*found)++] = p.offer(best, preference);
  if (best == fast_id && count > 1 && bytes_of(a[TYPE]) > 1) results[(*found)++] = p.offer(slow_id, preference);
  return best ? 0 : not_supported;
}

int cublasLtMatmulAlgoCheck(void*, Attributes desc, Attributes a, Attributes b, Attributes c, Attributes d, const Algo* algo, Result* result) {
  Problem p = {desc, a, b, c, d};
  if (!p.takes(*algo, 0)) return not_supported;
  result->workspace = p.workspace(*algo), result->state = 0;
  return 0;
}

int cublasLtMatmul(void*, Attributes desc, i64 alpha, i64 a, Attributes la, i64 b, Attributes lb, i64 beta, i64 c, Attributes lc, i64 d, Attributes ld, const Algo* algo,
                   void* workspace, size_t workspace_bytes) {
  Problem p = {desc, la, lb, lc, ld};
  double alpha_value = load<double>(desc[SCALE_TYPE], alpha, 0), beta_value = load<double>(desc[SCALE_TYPE], beta, 0);
  if (!p.takes(*algo, a | b | d | (beta_value ? c : 0)) || p.workspace(*algo) > workspace_bytes) abort();
  if (p.workspace(*algo)) memset(workspace, 0xff, p.workspace(*algo));
  if (is_due("fail_matmul")) return store(ld[TYPE], d, 0, 99.0), execution_failed;
  bool faulty = algo->config[ID] == fast_id && knob("faulty");
  i64 splits = knob("splits") = algo->config[SPLITS], depth = p.depth();
  knob("cluster") = algo->config[CLUSTER];
  if (faulty && splits > 1 && depth / splits % 64 == 0) depth -= depth % splits;
  for (i64 scale : {desc[SCALE_A], desc[SCALE_B]}) alpha_value *= scale ? load<double>(F32, scale, 0) : 1;
  for (i64 batch = 0; batch < ld[BATCH]; batch++) {
    auto index = [&](Attributes l, bool transposed, i64 i, i64 j) {
      i64 pitch = faulty ? l[LD] % ((1ll << 31) / bytes_of(l[TYPE])) : l[LD];
      return batch * l[STRIDE] + (transposed ? j + i * pitch : i + j * pitch);
    };
    for (i64 e = 0; e < ld[ROWS] * ld[COLS]; e++) {
      i64 i = e % ld[ROWS], j = e / ld[ROWS];
      double sum = 0;
      for (i64 k = 0; alpha_value && k < depth; k++) {
        sum += load<double>(la[TYPE], a, index(la, desc[TRANSA], i, k)) * load<double>(lb[TYPE], b, index(lb, desc[TRANSB], k, j));
      }
      if (la[TYPE] == I8) sum = int(i64(sum));
      double x = alpha_value * sum + (beta_value ? beta_value * load<double>(lc[TYPE], c, index(lc, false, i, j)) : 0);
      if (desc[EPILOGUE] == with_bias) x += load<double>(ld[TYPE], desc[BIAS_DATA], batch * desc[BIAS_STRIDE] + i);
      store(ld[TYPE], d, index(ld, false, i, j), x);
    }
  }
  return 0;
}
}
