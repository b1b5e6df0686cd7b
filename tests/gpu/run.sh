#!/bin/bash
# For `make test-gpu`: runs every test that needs a GPU, side by side. ONLY is a pattern for their names.
set -u
LOGS=${LOGS:-$BUILD/gpu-logs}
ours=$BUILD/lib/libcublasLt.so.13
cudart=$NVIDIA_LIBRARIES/libcudart.so.13
mkdir -p "$LOGS"

declare -A running
start() {
  local name=$1
  shift
  [[ $name =~ ${ONLY:-.} ]] || return
  env "$@" >"$LOGS/$name.log" 2>&1 &
  running[$name]=$!
}

passed=0 failed=0
collect() {
  for name in $(printf '%s\n' "${!running[@]}" | sort); do
    if wait "${running[$name]}"; then
      echo "ok   $name: $(tail -n 1 "$LOGS/$name.log")"
      passed=$((passed + 1))
    else
      echo "FAIL $name: see $LOGS/$name.log"
      failed=$((failed + 1))
    fi
  done
  running=()
}

# PyTorch's tests leave the search for NVIDIA's library to blaslt. The others have no libcublas to match.
vendor=BLASLT_VENDOR_LIBRARY=$NVIDIA_LIBRARIES
start clients BUILD="$BUILD" python3 tests/gpu/test_clients.py
for backend in auto cpu cuda ptx; do
  start "corpus-$backend" "$vendor" BLASLT_BACKEND=$backend "$BUILD/tests/corpus" "$ours" --cudart "$cudart"
done
go_test() { start "$1-$2" "$vendor" "$BUILD/tests/gpu-$1" -gpu -test.v -test.run "^$2\$"; }
alone=TestAMillionCallsLeaveMemoryFlat
for package in cuda ptx driver route blaslt fuzz; do
  for test in $("$BUILD/tests/gpu-$package" -test.list Test | grep -v $alone); do go_test $package "$test"; done
done
for backend in cuda ptx; do
  start "sanitizer-$backend" "$vendor" BLASLT_BACKEND=$backend \
    compute-sanitizer --error-exitcode 1 "$BUILD/tests/corpus" "$ours" --cudart "$cudart"
  start "sanitizer-suite-$backend" "$vendor" compute-sanitizer --error-exitcode 1 \
    "$BUILD/tests/gpu-$backend" -gpu -cases 150 -test.run '^Test(Suite|OnlyThe.*|RaggedGEMM)$'
done
start harness-ptx "$vendor" BLASLT_BACKEND=ptx HARNESS_CUDART="$cudart" "$BUILD/tests/harness13" 'cublas_*' '*/the_first_column*'
# The same card behind the model of ZLUDA, as one whose products take tensor cores and as one whose do not.
libcuda=$(LD_PRELOAD=libcuda.so.1 ldd /bin/true | awk '$1 == "libcuda.so.1" { print $3 }')
zluda=("$vendor" ZLUDA_MODEL_DRIVER="$libcuda" LD_LIBRARY_PATH="$BUILD/zluda:${LD_LIBRARY_PATH:-}")
for card in 7900 6800; do
  start "zluda-corpus-$card" "${zluda[@]}" ZLUDA_MODEL_CARD="AMD Radeon RX $card" "$BUILD/tests/corpus" "$ours" --cudart "$cudart"
done
start zluda-suite "${zluda[@]}" "$BUILD/tests/gpu-zluda" -gpu -test.v -test.skip PTX
start zluda-harness "${zluda[@]}" ZLUDA_MODEL_NO_OPT_IN=1 HARNESS_CUDART="$cudart" "$BUILD/tests/harness13" 'repeats/*' 'optional/*' 'cublas_*'
start harness-ours "$vendor" HARNESS_CUDART="$cudart" "$BUILD/tests/harness13"
start harness-nvidia LD_LIBRARY_PATH="$NVIDIA_LIBRARIES" HARNESS_CUDART="$cudart" "$BUILD/tests/harness13"
safety() {
  start "$1-ours" "$vendor" HARNESS_CUDART="$cudart" "$BUILD/tests/gpu-harness" "$1/*"
  [ "$1" = whole_card ] && collect
  start "$1-nvidia" LD_LIBRARY_PATH="$NVIDIA_LIBRARIES:${LD_LIBRARY_PATH:-}" HARNESS_CUDART="$cudart" "$BUILD/tests/gpu-harness" "$1/*"
}
safety graphs
safety promises
collect
# These watch or fill the whole card's memory.
safety whole_card
collect
go_test blaslt $alone
collect
echo "$passed passed, $failed failed"
[ "$failed" = 0 ]
