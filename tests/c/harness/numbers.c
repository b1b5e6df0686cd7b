#include <math.h>

#include "product.h"

// minifloat gives the bits of the exponent and of the fraction, for the float types narrower than f32.
static bool minifloat(cudaDataType_t type, int* exponent, int* fraction) {
  static const int formats[][3] = {
      {CUDA_R_16F, 5, 10}, {CUDA_R_16BF, 8, 7}, {CUDA_R_8F_E4M3, 4, 3}, {CUDA_R_8F_E5M2, 5, 2}, {CUDA_R_4F_E2M1, 2, 1},
  };
  EACH(format, formats) {
    *exponent = (*format)[1], *fraction = (*format)[2];
    if ((*format)[0] == (int)type) return true;
  }
  return false;
}

int bits_of(cudaDataType_t type) {
  int exponent, fraction;
  return minifloat(type, &exponent, &fraction) ? 1 + exponent + fraction : type == CUDA_R_8I ? 8 : 32;
}

double load(cudaDataType_t type, const void* array, int64_t i) {
  int exponent_bits, fraction_bits;
  if (type == CUDA_R_32I) return ((const int32_t*)array)[i];
  if (type == CUDA_R_32F) return ((const float*)array)[i];
  CHECK(minifloat(type, &exponent_bits, &fraction_bits) && bits_of(type) == 16);
  int code = ((const uint16_t*)array)[i], exponent = (code & 0x7fff) >> fraction_bits, one = 1 << fraction_bits;
  if (exponent == (1 << exponent_bits) - 1) return NAN;
  int bias = (1 << (exponent_bits - 1)) - 1;
  return ldexp(code % one + (exponent ? one : 0), (exponent ?: 1) - bias - fraction_bits) * (code >> 15 ? -1 : 1);
}

void store(cudaDataType_t type, void* array, int64_t i, float value) {
  int exponent_bits, fraction_bits, bits = bits_of(type);
  uint32_t code = (uint32_t)(int32_t)value;
  if (type == CUDA_R_32F) memcpy(&code, &value, sizeof code);
  if (minifloat(type, &exponent_bits, &fraction_bits) && value != 0) {
    int lowest = 2 - (1 << (exponent_bits - 1)), exponent = ilogbf(value) > lowest ? ilogbf(value) : lowest;
    code = ((uint32_t)(exponent - lowest) << fraction_bits) + (uint32_t)ldexpf(fabsf(value), fraction_bits - exponent);
    code |= (uint32_t)(value < 0) << (bits - 1);
  }
  uint8_t* at = (uint8_t*)array + i * bits / 8;
  if (bits == 4) {
    *at = (uint8_t)(i % 2 ? (*at & 0x0f) | code << 4 : (*at & 0xf0) | code);
  } else {
    memcpy(at, &code, (size_t)bits / 8);
  }
}

uint32_t next_random(uint64_t* state) {
  *state = *state * 6364136223846793005u + 1442695040888963407u;
  return (uint32_t)(*state >> 33);
}
